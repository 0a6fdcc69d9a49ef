import assert from 'node:assert/strict';
import { bucketOf } from '../../system/index.js';
import { items, KEY_ON, range, startQueue, THREE_SHARDS } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, useSandbox } from '../support/sandbox.js';

describe('sharding', () => {
  const sandbox = useSandbox();
  const startSharded = (options) => startQueue(sandbox(), options, { sharding: THREE_SHARDS });

  it("puts a key in vshard's bucket, on the shard that has it", async () => {
    const { queue } = await startSharded();
    for (const key of ['1', 'test', 'other']) await queue.publish({ payload: 0, shardingKey: key });
    assert.deepEqual(
      (await readAll(queue)).map((one) => [one.shard, one.bucket, bucketOf(one.shardingKey)]),
      [
        ['a', 477, 477],
        ['b', 1216, 1216],
        ['c', 2284, 2284],
      ],
    );
  });

  it('follows a routing map of single buckets and broken runs', async () => {
    const routing = { odd: { buckets: [1, [5, 6], 3] }, even: { buckets: [2, 4] } };
    const { queue } = await startQueue(sandbox(), {}, { sharding: { routing } });
    for (const shardingKey of range(40).map(String)) {
      const { shard } = await queue.publish({ payload: 0, shardingKey });
      assert.equal(shard, [2, 4].includes(bucketOf(shardingKey, 6)) ? 'even' : 'odd');
    }
  });

  it('keeps each key in order, through cursors and a restart', async () => {
    const first = await startSharded();
    const publish = (payload) => first.queue.publish({ payload, shardingKey: `k${payload % 20}` });
    await Promise.all(range(1000).map(publish));
    const { messages, cursor } = await first.queue.subscribe({ maxBatch: 70 }).poll();
    const all = [...messages, ...(await readAll((await first.restart()).queue, { from: cursor }))];
    assert.equal(all.length, 1000);
    for (const key of range(20)) {
      assert.deepEqual(
        all.filter(({ shardingKey }) => shardingKey === `k${key}`).map(({ payload }) => payload),
        range(50).map((round) => 20 * round + key),
      );
    }
  });

  it('spreads messages without a key, and keeps a batch together', async () => {
    const { queue } = await startSharded();
    const shardsOf = (results) => [...new Set(results.map(({ shard }) => shard))].sort();
    const singles = await Promise.all(range(30).map((payload) => queue.publish({ payload })));
    assert.deepEqual(shardsOf(singles), ['a', 'b', 'c']);
    assert.equal(shardsOf(await queue.publishBatch(items(range(30)))).length, 1);
  });

  it('deduplicates within a shard, and on the home shard without a sharding key', async () => {
    const first = await startSharded();
    for (const shardingKey of [KEY_ON.a, KEY_ON.b]) {
      await first.queue.publish({ payload: 0, shardingKey, deduplicationKey: 'sharded' });
    }
    const message = { payload: 0, deduplicationKey: 'unsharded' };
    await first.queue.publish(message);
    const { queue } = await first.restart();
    await Promise.all(
      range(12).map(() => assert.rejects(queue.publish(message), failure('DUPLICATE'))),
    );
  });

  it('lets no shard with a backlog starve another', async () => {
    const { queue } = await startSharded({ poll_max_batch: 10 });
    await queue.publishBatch(items(range(100)), { shardingKey: KEY_ON.a });
    await queue.publish({ payload: 'rare', shardingKey: KEY_ON.c });
    assert.equal((await readPayloads(queue)).indexOf('rare'), 10);
  });

  it('wakes a waiting poll from any shard', async () => {
    const { queue } = await startSharded({ poll_batch_timeout: 3600, poll_min_batch: 3 });
    const poll = queue.subscribe({ from: 'end' }).poll();
    for (const shardingKey of Object.values(KEY_ON))
      await queue.publish({ payload: 0, shardingKey });
    assert.deepEqual((await poll).messages.map(({ shard }) => shard).sort(), ['a', 'b', 'c']);
  });
});
