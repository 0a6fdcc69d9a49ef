/** A user's test under Jest, with no configuration. scripts/check-package.sh runs it beside an installed copy. */
/* global afterEach, beforeEach, expect, fetch, jest, require, structuredClone, test */
/* eslint-disable @typescript-eslint/no-require-imports */
const { mkdtempSync, statSync } = require('node:fs');
const { inspect } = require('node:util');
const { formatDump, start } = require('spillway');
const { connect } = require('spillway/client');

let sw;
beforeEach(async () => {
  sw = await start({ data_dir: mkdtempSync('jest-data-'), queues: ['q', '队列'], listen: 0 });
});
afterEach(() => sw.close().finally(() => jest.useRealTimers()));

const firstPayload = (queue) =>
  new Promise((resolve) => queue.consume('g', ({ payload }) => resolve(payload)));

test("queues take Node's own objects, here and over the network", async () => {
  const listed = await (await fetch(`${sw.url}/v1/queues`)).json();
  const numbers = [Float32Array.of(1.5), BigInt64Array.of(2n), structuredClone(Int16Array.of(3))];
  const payload = { listed, changed: statSync('.').mtime, numbers };
  const remote = await connect(sw.url);
  await remote.queue('q').publish({ payload });
  await remote.close();
  expect(inspect(await firstPayload(sw.queue('q')), { depth: 9 })).toBe(
    inspect(payload, { depth: 9 }),
  );
});

test('what is loaded at its first use loads', async () => {
  const sorted = [];
  for await (const item of sw.spill.sort([2, 1], { key: (one) => one })) sorted.push(item);
  expect(sorted).toEqual([1, 2]);
  expect(await sw.metrics()).toContain('spillway_');
  expect(formatDump(sw.dump())).toContain('队列');
  expect((await fetch(sw.url)).status).toBe(200);
});

test('a system runs with a faked Date', async () => {
  const timers = ['Immediate', 'Interval', 'Timeout'].flatMap((kind) => [
    `set${kind}`,
    `clear${kind}`,
  ]);
  const real = new Date();
  jest.useFakeTimers({ doNotFake: [...timers, 'nextTick', 'queueMicrotask', 'performance'] });
  jest.setSystemTime(new Date('2040-01-01'));
  await sw.queue('q').publish({ payload: [real, new Date(), statSync('.').mtime] });
  const { messages } = await sw.queue('q').subscribe({ minBatch: 1 }).poll();
  expect(messages[0].timestamp).toBe(Date.parse('2040-01-01'));
  expect(messages[0].payload.map(Number)).toEqual([+real, Date.now(), +statSync('.').mtime]);
});
