import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { request } from 'node:http';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';

/** The path of the first of these programs on PATH. Without one the suite is skipped, or in CI fails. */
export function requireProgram(context, ...names) {
  const folders = process.env.PATH.split(delimiter);
  const path = names.flatMap((name) => folders.map((one) => join(one, name))).find(existsSync);
  if (path) return path;
  assert.notEqual(process.env.CI, 'true', `${names[0]} is not on PATH`);
  console.log(`    Skipped: these tests need ${names[0]} on PATH.`);
  context.skip();
}

/** Unlike `fetch`, it sends the Host and the path as they are given, and follows no redirect. */
export function get(url, path, options = {}) {
  return new Promise((resolve, reject) => {
    request(url, { path, agent: false, ...options }, async (response) => {
      const { statusCode: status, headers } = response;
      resolve({ status, headers, body: await text(response) });
    })
      .on('error', reject)
      .end();
  });
}

/** Equal shards, named `s0` and up. `count` divides 3000. */
export function shards(count) {
  const size = 3000 / count;
  const share = (_, index) => [`s${index}`, { buckets: [[index * size + 1, (index + 1) * size]] }];
  return { routing: Object.fromEntries(Array.from({ length: count }, share)) };
}
