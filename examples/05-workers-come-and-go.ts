/** Workers join and leave a group under load. No order is handled twice, and none out of turn. */
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { start, type Worker } from 'spillway';

const CUSTOMERS = 50;

async function run(directory: string): Promise<void> {
  await using sw = await start({ data_dir: directory, queues: ['orders'] });
  const orders = sw.queue<number>('orders');
  const lastOrderOf = new Map<string | undefined, number>();
  let [published, handled, outOfTurn] = [0, 0, 0];

  function hire(name: string): Worker {
    return orders.consume(
      'billing',
      async ({ payload, shardingKey }) => {
        await sleep(1);
        if (payload <= (lastOrderOf.get(shardingKey) ?? -1)) outOfTurn += 1;
        lastOrderOf.set(shardingKey, payload);
        handled += 1;
      },
      {
        concurrency: 8,
        onAssigned: (partitions) => console.log(`${name} takes ${partitions.join(', ')}`),
        onRevoked: (partitions) => console.log(`${name} gives up ${partitions.join(', ')}`),
      },
    );
  }

  async function publishFor(durationMs: number): Promise<void> {
    for (const endMs = Date.now() + durationMs; Date.now() < endMs; await sleep(1)) {
      await orders.publish({
        payload: published,
        shardingKey: `customer-${published++ % CUSTOMERS}`,
      });
    }
  }

  const first = hire('first');
  await publishFor(300);
  const second = hire('second');
  hire('third');
  await publishFor(300);
  await Promise.all([first.close(), second.close(), publishFor(300)]);

  while ((await orders.stats()).groups.billing?.lag !== 0) await sleep(10);
  assert.deepEqual({ handled, outOfTurn }, { handled: published, outOfTurn: 0 });
  console.log(`${handled} orders were handled once each, in order for every customer.`);
}

const directory = await mkdtemp(join(tmpdir(), 'spillway-example-'));
await run(directory).finally(() => rm(directory, { recursive: true }));
