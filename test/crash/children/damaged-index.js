/** Starts on each damaged index in turn, and reports what the queue has. LMDB may kill it. */
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { start } from '../../../dist/system/index.js';
import { input, say } from './talk.js';

const { config, healthy, damages, keys } = input;
const path = join(config.data_dir, 'index', 'data.mdb');

function damage(bytes, { kind, offset, bit }) {
  if (kind === 'truncate') return bytes.subarray(0, offset);
  if (kind === 'flip') bytes[offset] ^= 1 << bit;
  else bytes.fill(kind === 'zeros' ? 0 : 'garbage', offset, Math.min(bytes.length, offset + 4096));
  return bytes;
}

async function sumOf(queue) {
  const subscription = queue.subscribe();
  for (let sum = 0; ;) {
    const { messages } = await subscription.poll();
    if (messages.length === 0) return sum;
    for (const { payload } of messages) sum += payload;
  }
}

for (const one of damages) {
  rmSync(config.data_dir, { recursive: true, force: true });
  cpSync(healthy, config.data_dir, { recursive: true });
  writeFileSync(path, damage(readFileSync(path), one));
  const system = await start(config);
  const queue = system.queue('q');
  const sum = await sumOf(queue);
  const results = await queue.publishBatch(
    Array.from({ length: keys }, (_, key) => ({ payload: 0, deduplicationKey: `k${key}` })),
  );
  await queue.publish({ payload: 0, deduplicationKey: 'new' });
  const { messages } = await queue.stats();
  await system.close();
  say({ sum, messages, duplicates: results.filter(({ duplicate }) => duplicate).length });
}
