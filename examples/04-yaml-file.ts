/** Starts from a YAML file, whose queue stores each payment once. */
import assert from 'node:assert/strict';
import { copyFile, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { start } from 'spillway';

// The data goes beside the file, so the example works on a copy.
const directory = await mkdtemp(join(tmpdir(), 'spillway-example-'));
const file = join(directory, 'spillway.yml');
await copyFile(new URL('04-yaml-file.yml', import.meta.url), file);

try {
  await using sw = await start(file);
  const payments = sw.queue('payments');
  const payment = { payload: { cents: 1250 }, deduplicationKey: 'invoice-42' };
  const first = await payments.publish(payment);
  const second = await payments.publish(payment);

  assert.deepEqual(second, { ...first, duplicate: true });
  assert.equal((await payments.stats()).messages, 1);
  assert.equal(sw.memory.limitBytes, 32 * 1024 * 1024);
  console.log(`The payment was sent twice and stored once, as message ${first.id}.`);
} finally {
  await rm(directory, { recursive: true });
}
