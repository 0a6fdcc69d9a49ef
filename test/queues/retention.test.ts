import assert from 'node:assert/strict';
import { cpSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { drain } from '../groups/support.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { fill, items, KEY_ON, KiB, MiB, numbered, numbersOf, range } from '../support/queues.js';
import { removeIndex, segmentsOf, startQueue, THREE_SHARDS, totalSize } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, nodesOf, until, useSandbox } from '../support/sandbox.js';

const SHARDED = { sharding: THREE_SHARDS };

const read = async (queue, options) => numbersOf(await readAll(queue, options));
const endOf = async (queue) => (await queue.subscribe({ from: 'end' }).poll()).cursor;

describe('retention', () => {
  const sandbox = useSandbox();
  let clock;
  beforeEach(() => void (clock = new ManualClock()));
  const startWith = (retention, options = {}, config = {}) =>
    startQueue(sandbox(), { retention, ...options }, config, { clock });

  describe('by age', () => {
    it('drops a message at max_age, and expires the cursors that had not passed it', async () => {
      const { queue } = await startWith({ max_age: 10 });
      const before = await endOf(queue);
      await fill(queue, [0], 4);
      const after = await endOf(queue);
      clock.block(5000);
      await fill(queue, [1], 4);
      clock.block(4999);
      assert.deepEqual(await read(queue, { from: before }), [0, 1]);
      clock.block(1);
      assert.deepEqual(await read(queue), [1]);
      assert.deepEqual(await read(queue, { from: after }), [1]);
      await assert.rejects(read(queue, { from: before }), failure('CURSOR_EXPIRED'));
    });

    for (const from of ['start', new Date(0)]) {
      it(`reports a later message of a shard that a reader from ${from.constructor.name} had not come to`, async () => {
        const { queue, restart } = await startWith({ max_age: 10 }, {}, SHARDED);
        const publish = (payload, shard) => queue.publish({ payload, shardingKey: KEY_ON[shard] });
        await publish('first', 'a');
        await publish('older', 'c');
        const { cursor } = await queue.subscribe({ from, maxBatch: 1 }).poll();
        clock.block(5000);
        await publish('later', 'c');
        clock.block(5000);
        assert.deepEqual(await readPayloads(queue, { from: cursor }), ['later']);
        const restarted = await restart({ between: () => clock.block(5000) });
        await assert.rejects(read(restarted.queue, { from: cursor }), failure('CURSOR_EXPIRED'));
      });
    }

    it('frees the disk of a queue that nobody uses', async () => {
      const { queue } = await startWith({ max_age: 10 });
      await fill(queue, range(300), 10 * KiB);
      await clock.advance(10_000);
      await until(() => totalSize(segmentsOf(sandbox())) < KiB);
    });

    it('neither delivers nor deduplicates against what expired while it was closed', async () => {
      const first = await startWith({ max_age: 10 }, { poll_yield_every: 1 });
      const old = range(200).map((payload) => ({ payload, deduplicationKey: `k${payload}` }));
      await first.queue.publishBatch(old);
      clock.block(5000);
      await first.queue.publish({ payload: 'young' });
      const { queue } = await first.restart({ between: () => clock.block(5000) });
      const [{ messages }] = await Promise.all([queue.subscribe().poll(), queue.publish(old[199])]);
      assert.equal(messages[0].payload, 'young');
    });

    it('expires no cursor for messages that were only superseded', async () => {
      const { queue } = await startWith({ max_age: 10 }, { deduplication_mode: 'keep_latest' });
      const from = await endOf(queue);
      for (const number of range(8)) {
        await queue.publish({ payload: numbered(number, 600 * KiB), deduplicationKey: 'k' });
      }
      assert.equal((await queue.stats()).messages, 1);
      assert.deepEqual(await read(queue, { from }), [7]);
    });

    it('keeps a cursor expired when its messages are compacted away and the index is lost', async () => {
      const first = await startWith({ max_age: 10 }, { deduplication_mode: 'keep_latest' });
      const from = await endOf(first.queue);
      await fill(first.queue, [0], 4);
      clock.block(10_000);
      await fill(first.queue, [1], 4);
      for (const number of range(4, 2)) {
        await first.queue.publish({ payload: numbered(number, 600 * KiB), deduplicationKey: 'k' });
      }
      const { queue } = await first.restart({ between: () => removeIndex(sandbox()) });
      assert.deepEqual(await read(queue), [1, 5]);
      await assert.rejects(read(queue, { from }), failure('CURSOR_EXPIRED'));
    });

    it('counts nothing as consumed while there is no group', async () => {
      const { queue } = await startWith({ consumed: true, min_age: 0 });
      await fill(queue, range(3), 4);
      await read(queue);
      await clock.advance(3_600_000);
      assert.deepEqual(await read(queue), range(3));
    });
  });

  describe('by size', () => {
    it('refuses what does not fit, over all shards together', async () => {
      const { queue, restart } = await startWith({ max_bytes: 1000 }, {}, SHARDED);
      const outcomes = await Promise.allSettled(
        range(30).map((number) => queue.publish({ payload: numbered(number, 100) })),
      );
      const refusals = outcomes.filter(({ reason }) => reason && failure('QUEUE_FULL')(reason));
      assert.equal(refusals.length, 20);
      await assert.rejects(fill(queue, range(11), 100), failure('TOO_LARGE', /max_bytes/));

      const restarted = (await restart()).queue;
      assert.deepEqual(await restarted.stats(), { messages: 10, bytes: 1000, groups: {} });
      await assert.rejects(fill(restarted, [0], 4), failure('QUEUE_FULL'));
      await restarted.purge();
      await fill(restarted, range(10), 100);
    });

    it('counts no duplicate towards the size of a batch', async () => {
      const { queue } = await startWith({ max_bytes: 250 }, { deduplication_mode: 'keep_first' });
      const repeats = range(5).map((number) => ({
        payload: numbered(number, 100),
        deduplicationKey: 'k',
      }));
      await queue.publishBatch(repeats);
      assert.deepEqual(await read(queue), [0]);
    });

    it('lets a full keep_latest queue take updates', async () => {
      const { queue } = await startWith({ max_bytes: 101 }, { deduplication_mode: 'keep_latest' });
      for (const number of range(3)) {
        await queue.publish({ payload: numbered(number, 100), deduplicationKey: 'k' });
      }
      assert.deepEqual(await read(queue), [2]);
    });

    it('drops just enough of the oldest, and frees their disk', async () => {
      const first = await startWith({ max_bytes: MiB, overflow: 'drop_oldest' });
      await fill(first.queue, range(1000), 8 * KiB);
      const { queue } = await first.restart({ retention: {} });
      assert.deepEqual(await read(queue), range(128, 872));
      assert(totalSize(segmentsOf(sandbox())) < 3 * MiB);
    });

    it('drops the oldest of any shard, not the newest of the largest', async () => {
      const { queue } = await startWith({ max_bytes: 1000, overflow: 'drop_oldest' }, {}, SHARDED);
      const sizes = [100, 100, 100, 100, 100, 100, 100, 100, 100, 600];
      for (const [number, size] of sizes.entries()) {
        const shardingKey = Object.values(KEY_ON)[number % 3];
        await queue.publish({ payload: numbered(number, size - shardingKey.length), shardingKey });
        clock.block(1);
      }
      assert.deepEqual((await read(queue)).sort(), [5, 6, 7, 8, 9]);
    });

    it('drops committed messages once for an excess that two shards find (in one process)', async () => {
      const faulty = new FaultyDisk();
      const retention = { max_bytes: 100_000, overflow: 'drop_oldest' };
      let running = await startQueue(sandbox(), { retention }, SHARDED, { disk: faulty.disk });
      const publish = (count, shardingKey) =>
        running.queue.publishBatch(items(Array(count).fill(Buffer.alloc(998))), { shardingKey });
      await publish(95, KEY_ON.a);
      await drain(running.queue);
      running = await running.restart();
      const slow = faulty.hold('read', /\.seg$/);
      const published = [publish(10, KEY_ON.b), publish(10, KEY_ON.c)];
      const waitsForShed = ({ waiting }) => waiting?.what.includes('shed');
      await until(() => nodesOf(running.system, 'QueueShard').filter(waitsForShed).length === 2);
      slow.release();
      await Promise.all(published);
      assert.equal((await running.queue.stats()).messages, 100);
    });

    it('drops an excess once when several shards see it', async () => {
      const { queue } = await startWith({ max_bytes: 5000, overflow: 'drop_oldest' }, {}, SHARDED);
      for (const round of range(20)) {
        await Promise.all(range(10).map(() => queue.publish({ payload: numbered(round, 100) })));
        assert.equal((await queue.stats()).bytes, Math.min(5000, 1000 * (round + 1)));
        clock.block(1);
      }
      assert.deepEqual(new Set(await read(queue)), new Set(range(5, 15)));
    });
  });

  it('counts payloads, keys and metadata in stats', async () => {
    const { queue } = await startWith({}, {}, SHARDED);
    await queue.publish({ payload: 'é', routingKey: 'r', shardingKey: '1', metadata: { a: 'b' } });
    await queue.publish({ payload: Buffer.alloc(10), shardingKey: 'test', deduplicationKey: 'dd' });
    assert.deepEqual(await queue.stats(), { messages: 2, bytes: 13 + 16, groups: {} });
  });

  describe('purge', () => {
    it('drops messages, keys and files for good, and ids go on rising', async () => {
      const first = await startWith({});
      const [start, message] = [await endOf(first.queue), { payload: 1, deduplicationKey: 'k' }];
      await first.queue.publish(message);
      await fill(first.queue, range(300), 10 * KiB);
      const end = await endOf(first.queue);
      await first.queue.purge();
      assert(totalSize(segmentsOf(sandbox())) < KiB);

      const { queue } = await first.restart({ between: () => removeIndex(sandbox()) });
      await queue.purge();
      assert.equal((await queue.publish(message)).id, 302);
      assert.deepEqual(await readPayloads(queue, { from: end }), [1]);
      await assert.rejects(readAll(queue, { from: start }), failure('CURSOR_EXPIRED'));
    });

    it('is finished by the next start, once the journal says that a group has missed them', async () => {
      const first = await startQueue(sandbox());
      await fill(first.queue, range(5), 10);
      await using member = first.queue.joinGroup('g', { minBatch: 1 });
      await member[Symbol.asyncIterator]().next();
      const copy = join(sandbox().directory, 'copy');
      const { system, queue } = await first.restart({
        between: () => cpSync(sandbox().dataDir, copy, { recursive: true }),
      });
      await queue.purge();
      await system.close();
      // The new segment has been written, and nothing else.
      const filter = (path) => path.endsWith('.seg') || statSync(path).isDirectory();
      cpSync(sandbox().dataDir, copy, { recursive: true, filter });
      const crashed = await startQueue(sandbox(), {}, { data_dir: copy });
      const { messages, groups } = await crashed.queue.stats();
      assert.deepEqual([messages, groups.g.lag, groups.g.missed], [0, 0, 5]);
    });

    it('takes what was published before the call, and nothing after it', async () => {
      const faulty = new FaultyDisk();
      const { queue } = await startQueue(sandbox(), {}, {}, { disk: faulty.disk });
      const write = faulty.hold('write', /\.seg$/);
      const calls = [queue.publish({ payload: 'under way' })];
      await write.reached;
      calls.push(
        ...range(3).map(() => queue.publishBatch(items(range(3000)))),
        queue.publish({ payload: 'before', deduplicationKey: 'k' }),
        queue.purge(),
        queue.publish({ payload: 'after', deduplicationKey: 'k' }),
      );
      write.release();
      await Promise.all(calls);
      assert.deepEqual(await readPayloads(queue), ['after']);
    });
  });
});
