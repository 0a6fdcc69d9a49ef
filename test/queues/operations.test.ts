import assert from 'node:assert/strict';
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { contentsOf, items, oneQueue, range, startQueue, THREE_SHARDS } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, nodesOf, until, useSandbox } from '../support/sandbox.js';

const { a, b, c } = THREE_SHARDS.routing;
const OTHER_LAYOUTS = {
  'bucket count': { sharding: { routing: { a, b, c: { buckets: [[2001, 4000]] } } } },
  'routing map': { sharding: { routing: { a: b, b: a, c } } },
  'name of a shard': { sharding: { routing: { a, b, d: c } } },
  'partition count': { sharding: THREE_SHARDS, orchestrator: { partitions: 4 } },
};

describe('operating queues', () => {
  const sandbox = useSandbox();
  const reload = (system, config) => system.reload(sandbox().config(config));

  describe('reload', () => {
    it('adds queues and changes options, for the handles that exist', async () => {
      const { system, queue } = await startQueue(sandbox());
      const message = { payload: 'first', deduplicationKey: 'k' };
      await queue.publishBatch([...items(['dropped']), message]);
      const retention = { max_bytes: 6, overflow: 'drop_oldest' };
      const changed = oneQueue({ deduplication_mode: 'keep_first', retention, storage: 'disk' });
      await reload(system, { queues: [...changed.queues, 'added'], wal: { mode: 'fsync' } });
      assert.equal((await system.queue('added').publish(message)).id, 1);
      assert.deepEqual(await queue.publish(message), { id: 2, shard: 'core-1', duplicate: true });
      assert.deepEqual(await readPayloads(queue), ['first']);
    });

    it('reads its file again', async () => {
      const path = join(sandbox().directory, 'config.yml');
      writeFileSync(path, 'data_dir: data');
      const system = await sandbox().start(path);
      assert(!existsSync(sandbox().dataDir));
      writeFileSync(path, 'data_dir: data\nqueues: [q]');
      await system.reload();
      assert.equal((await system.queue('q').publish({ payload: 1 })).id, 1);
    });

    it('stops a queue that is left out, and keeps its data', async () => {
      const { system, queue } = await startQueue(sandbox());
      await queue.publish({ payload: 'kept' });
      await reload(system, { queues: [] });
      await assert.rejects(queue.publish({ payload: 1 }), failure('UNKNOWN_QUEUE'));
      await reload(system, oneQueue());
      assert.deepEqual(await readPayloads(queue), ['kept']);
    });

    it('applies nothing of a configuration that it refuses', async () => {
      const { system, queue } = await startQueue(sandbox());
      const before = contentsOf(sandbox());
      for (const [code, options, config] of [
        ['CONFIG_INVALID', { latency: -1 }],
        ['CONFIG_INVALID', { disabled_filters_by: ['routing_key'] }],
        ['CONFIG_INVALID', { wal: { mode: 'none' } }],
        ['CONFIG_INVALID', {}, { data_dir: `${sandbox().dataDir}-2` }],
        ['LAYOUT_CHANGED', {}, { sharding: THREE_SHARDS }],
      ]) {
        const queues = ['added', { name: 'q', max_message_size: 1, ...options }];
        await assert.rejects(reload(system, { queues, ...config }), failure(code));
        assert.throws(() => system.queue('added'), failure('UNKNOWN_QUEUE'));
      }
      assert.deepEqual(contentsOf(sandbox()), before);
      await queue.publish({ payload: 'more than a byte' });
    });
  });

  describe('the layout', () => {
    for (const [what, config] of Object.entries(OTHER_LAYOUTS)) {
      for (const catalog of ['kept', 'lost']) {
        it(`refuses another ${what} with the catalog ${catalog}, and touches nothing`, async () => {
          const first = await startQueue(sandbox(), {}, { sharding: THREE_SHARDS });
          await Promise.all(range(10).map((payload) => first.queue.publish({ payload })));
          await first.system.close();
          if (catalog === 'lost') rmSync(join(sandbox().dataDir, 'catalog.json'));
          const before = contentsOf(sandbox());
          await assert.rejects(startQueue(sandbox(), {}, config), failure('LAYOUT_CHANGED'));
          assert.deepEqual(contentsOf(sandbox()), before);

          const { queue } = await startQueue(sandbox(), {}, { sharding: { routing: { c, b, a } } });
          assert.deepEqual((await readPayloads(queue)).sort(), range(10));
          assert(existsSync(join(sandbox().dataDir, 'catalog.json')));
        });
      }
    }

    it('is free again once every queue is deleted', async () => {
      const { system, queue } = await startQueue(sandbox());
      await queue.publish({ payload: 1 });
      await system.deleteQueue('q');
      await reload(system, oneQueue({}, { sharding: THREE_SHARDS }));
      assert.equal((await queue.publish({ payload: 2, shardingKey: 'other' })).shard, 'c');
      assert.deepEqual(await readPayloads(queue), [2]);
    });
  });

  describe('deleteQueue', () => {
    it('ends its readers and removes its files, and the name starts afresh', async () => {
      const { system, queue } = await startQueue(sandbox(), { poll_batch_timeout: 3600 });
      const message = { payload: 1, deduplicationKey: 'k' };
      await queue.publish(message);
      const { cursor } = await queue.subscribe({ minBatch: 1 }).poll();
      const waiting = queue.subscribe({ from: cursor })[Symbol.asyncIterator]().next();
      const ended = assert.rejects(waiting, failure('UNKNOWN_QUEUE'));
      await system.deleteQueue('q');
      await ended;
      assert.deepEqual(readdirSync(join(sandbox().dataDir, 'queues')), []);
      await assert.rejects(system.deleteQueue('q'), failure('UNKNOWN_QUEUE'));

      await reload(system, oneQueue({ disabled_filters_by: ['routing_key'] }));
      assert.equal((await queue.publish(message)).id, 1);
      await assert.rejects(readAll(queue, { from: cursor }), failure('CURSOR_INVALID'));
    });

    it('holds the directory no longer than it takes, where no queue is configured', async () => {
      await (await sandbox().start({ queues: ['q', 'old'] })).close();
      const bare = await sandbox().start();
      await assert.rejects(bare.deleteQueue('typo'), failure('UNKNOWN_QUEUE', /"q", "old"/));
      await bare.deleteQueue('old');
      await (await sandbox().start({ queues: ['q'] })).close();
      await reload(bare, { queues: ['q'] });
      assert.deepEqual(readdirSync(join(sandbox().dataDir, 'queues')), ['q']);
    });

    it('is finished by the next start, if it ends between the files and the name', async () => {
      const faulty = new FaultyDisk();
      const first = await sandbox().start(
        { queues: ['q', 'old'] },
        { ports: { disk: faulty.disk } },
      );
      faulty.fail('syncDirectory', /queues$/, 'EIO');
      await assert.rejects(first.deleteQueue('old'), failure('IO_ERROR'));
      await first.close();
      const { system } = await startQueue(sandbox());
      await assert.rejects(system.deleteQueue('old'), failure('UNKNOWN_QUEUE', /data of "q"\.$/));
    });

    it('deletes a queue that is not configured, and no other', async () => {
      const first = await sandbox().start({ queues: ['q', 'q-old'] });
      for (const name of ['q', 'q-old']) await first.queue(name).publish({ payload: name });
      await first.close();
      const { system, restart } = await startQueue(sandbox());
      await system.deleteQueue('q-old');
      assert.deepEqual(readdirSync(join(sandbox().dataDir, 'queues')), ['q']);
      assert.deepEqual(await readPayloads((await restart()).queue), ['q']);
    });
  });

  it('stores what was published before close, and refuses what comes after', async () => {
    const { system, queue, restart } = await startQueue(sandbox());
    const sent = range(5000).map((payload) => queue.publish({ payload }));
    const closing = system.close();
    await assert.rejects(queue.publish({ payload: 'late' }), failure('CLOSED'));
    await assert.rejects(queue.stats(), failure('CLOSED'));
    await Promise.all([closing, ...sent]);
    assert.deepEqual(await readPayloads((await restart()).queue), range(5000));
  });

  it('restarts a crashed shard, and doubts only the write that was under way', async () => {
    const faulty = new FaultyDisk();
    const { system, queue } = await startQueue(sandbox(), {}, {}, { disk: faulty.disk });
    const shard = () => nodesOf(system, 'QueueShard')[0];
    await queue.publish({ payload: 'stored' });
    const write = faulty.hold('write', /\.seg$/);
    const doubted = assert.rejects(
      queue.publish({ payload: 'doubted' }),
      failure('OUTCOME_UNKNOWN'),
    );
    await write.reached;
    const waiting = queue.publish({ payload: 'waiting' });
    await until(() => shard().open === 2);
    crashActor(system, shard().path);
    await until(() => shard().status === 'restarting');
    write.release();
    await Promise.all([doubted, waiting]);
    assert.deepEqual(await readPayloads(queue), ['stored', 'doubted', 'waiting']);
  });
});
