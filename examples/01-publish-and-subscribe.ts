/** Publishes, reads a part, restarts, and goes on from the saved cursor. */
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { start } from 'spillway';

interface Order {
  number: number;
  placedAt: Date;
}

const directory = await mkdtemp(join(tmpdir(), 'spillway-example-'));
const config = { data_dir: directory, queues: [{ name: 'orders', poll_min_batch: 1 }] };

async function publishFiveAndReadTwo(): Promise<string> {
  await using sw = await start(config);
  const orders = sw.queue<Order>('orders');
  for (let number = 1; number <= 5; number++) {
    await orders.publish({ payload: { number, placedAt: new Date() }, shardingKey: 'customer-7' });
  }
  const { messages, cursor } = await orders.subscribe({ maxBatch: 2 }).poll();
  assert.equal(messages.length, 2);
  // A cursor is a string. Store it with the work that it covers.
  return cursor;
}

async function readTheRest(cursor: string): Promise<number[]> {
  await using sw = await start(config);
  const numbers: number[] = [];
  for await (const { messages } of sw.queue<Order>('orders').subscribe({ from: cursor })) {
    numbers.push(...messages.map(({ payload }) => payload.number));
    // A subscription waits for more messages until it is left or closed.
    if (numbers.includes(5)) break;
  }
  return numbers;
}

try {
  const numbers = await readTheRest(await publishFiveAndReadTwo());
  assert.deepEqual(numbers, [3, 4, 5]);
  console.log(`After the restart, the cursor gave orders ${numbers.join(', ')}.`);
} finally {
  await rm(directory, { recursive: true });
}
