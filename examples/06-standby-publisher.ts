/** A main and a standby publisher both send everything. `extended` deduplication stores it once. */
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { start } from 'spillway';

const TRADES = 1000;

async function run(directory: string): Promise<void> {
  const queues = [{ name: 'trades', deduplication_mode: 'extended' as const }];
  await using sw = await start({ data_dir: directory, queues });
  const trades = sw.queue<{ number: number; price: number }>('trades');
  const trade = (number: number, price = 100 + number): Parameters<typeof trades.publish>[0] => ({
    payload: { number, price },
    shardingKey: 'ACME',
    deduplicationKey: `trade-${number}`,
  });

  /** Returns how many of its trades were the first to arrive. */
  async function feed(count: number): Promise<number> {
    let stored = 0;
    for (let number = 0; number < count; number++) {
      if (!(await trades.publish(trade(number))).duplicate) stored += 1;
    }
    return stored;
  }

  // The main one dies partway. The standby needs no signal to take over.
  const [main, standby] = await Promise.all([feed(400), feed(TRADES)]);
  console.log(`The main publisher stored ${main} trades, and the standby the other ${standby}.`);
  // The same key with other content is no duplicate: one of the two is wrong.
  await assert.rejects(trades.publish(trade(7, 0)), { code: 'PAYLOAD_MISMATCH' });

  let expected = 0;
  for await (const batch of trades.joinGroup('ledger')) {
    for (const { payload } of batch.messages) assert.equal(payload.number, expected++);
    await batch.commit();
    if (expected === TRADES) break;
  }
  assert.equal((await trades.stats()).messages, TRADES);
  console.log(`The ledger read ${expected} trades, in order.`);
}

const directory = await mkdtemp(join(tmpdir(), 'spillway-example-'));
await run(directory).finally(() => rm(directory, { recursive: true }));
