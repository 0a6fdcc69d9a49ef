import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { FaultyDisk, systemError } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { fill, KiB, MiB, numbersOf, range, removeIndex } from '../support/queues.js';
import { segmentsOf, startQueue, totalSize, watch } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { failure, filesUnder, until, useSandbox } from '../support/sandbox.js';

const SEGMENT = /\.seg$/;
const FSYNC = { wal: { mode: 'fsync' } };

const read = async (queue, options) => numbersOf(await readAll(queue, options));

describe('a faulty disk', () => {
  const sandbox = useSandbox();
  let faulty, clock;
  beforeEach(() => {
    faulty = new FaultyDisk();
    clock = new ManualClock();
  });
  const startFaulty = (options) => startQueue(sandbox(), options, {}, { disk: faulty.disk, clock });

  async function assertHolds({ queue, restart }, numbers) {
    assert.deepEqual(await read(queue), numbers);
    const rebuilt = await restart({ between: () => removeIndex(sandbox()) });
    assert.deepEqual(await read(rebuilt.queue), numbers);
  }

  function countSyncs() {
    const counter = { syncs: 0 };
    faulty.on('sync', SEGMENT, (real, ...args) => (counter.syncs++, real(...args)));
    return counter;
  }

  /** Makes the journals and the reserve share `capacityBytes`. A write stores what still fits. */
  function limitSpace(capacityBytes) {
    const counted = ({ path }) => /\.seg|reserve$/.test(path);
    const freeBytes = () =>
      capacityBytes - totalSize(filesUnder(sandbox().dataDir).filter(counted));
    const full = () => Promise.reject(systemError('ENOSPC'));
    faulty.on('write', /\.seg/, (real, file, [bytes], position) =>
      freeBytes() > 0 ? real(file, [bytes.subarray(0, freeBytes())], position) : full(),
    );
    faulty.on('create', /\.seg|reserve$/, (real, path, content) =>
      content.length <= freeBytes() ? real(path, content) : full(),
    );
  }

  it('neither acknowledges nor delivers before a sync in fsync mode, or if it fails', async () => {
    const running = await startFaulty(FSYNC);
    await fill(running.queue, [0], 4);
    const sync = faulty.hold('sync', SEGMENT);
    const publish = fill(running.queue, [1], 4);
    const watched = watch(publish);
    await sync.reached;
    assert.deepEqual(await read(running.queue), [0]);
    assert.equal(watched.state, 'pending');
    sync.release(systemError('EIO'));
    await assert.rejects(publish, failure('IO_ERROR'));

    const [{ size }] = segmentsOf(sandbox());
    await fill(running.queue, [2], 4);
    assert.equal(segmentsOf(sandbox())[0].size, size);
    await assertHolds(running, [0, 2]);
  });

  it('shares one sync among concurrent publishes in fsync mode', async () => {
    const { queue } = await startFaulty(FSYNC);
    const counter = countSyncs();
    await Promise.all(range(100).map((number) => fill(queue, [number], 4)));
    assert.equal(counter.syncs, 1);
  });

  it('syncs within a second in write mode, and at close', async () => {
    const { system, queue } = await startFaulty();
    const counter = countSyncs();
    await fill(queue, [0], 4);
    assert.equal(counter.syncs, 0);
    await clock.advance(1000);
    await until(() => counter.syncs === 1);
    await fill(queue, [1], 4);
    await system.close();
    assert.equal(counter.syncs, 2);
  });

  it('acknowledges nothing while syncs fail in write mode, and then goes on', async () => {
    const running = await startFaulty();
    await fill(running.queue, [0], 4);
    const mend = faulty.fail('sync', SEGMENT);
    await clock.advance(1000);
    await until(() => sandbox().logs.some(({ code }) => code === 'IO_ERROR'));
    await assert.rejects(fill(running.queue, [1], 4), failure('IO_ERROR'));
    mend();
    await fill(running.queue, [2], 4);
    assert.equal(segmentsOf(sandbox()).length, 2);
    await assertHolds(running, [0, 2]);
  });

  it('rejects close when the last sync fails, and frees the directory', async () => {
    const { system, queue } = await startFaulty();
    await fill(queue, [0], 4);
    faulty.fail('sync', SEGMENT);
    await assert.rejects(system.close(), failure('IO_ERROR'));
    assert.deepEqual(await read((await startQueue(sandbox())).queue), [0]);
  });

  it('says OUTCOME_UNKNOWN when a failed write cannot be undone', async () => {
    const running = await startFaulty(FSYNC);
    await fill(running.queue, [0], 4);
    const mends = [faulty.fail('sync', SEGMENT), faulty.fail('truncate', SEGMENT)];
    await assert.rejects(fill(running.queue, [1], 4), failure('OUTCOME_UNKNOWN'));
    for (const mend of mends) mend();
    await fill(running.queue, [2], 4);
    await assertHolds(running, [0, 2]);
  });

  for (const [operation, pattern] of [
    ['write', SEGMENT],
    ['create', SEGMENT],
    ['write', /head$/],
    ['syncDirectory', /core-1$/],
  ]) {
    it(`keeps no message and no key when ${operation} fails for ${pattern}`, async () => {
      const running = await startFaulty(FSYNC);
      const message = { payload: Buffer.alloc(4), deduplicationKey: 'k' };
      const mend = faulty.fail(operation, pattern);
      await assert.rejects(running.queue.publish(message), ({ code }) =>
        ['IO_ERROR', 'OUTCOME_UNKNOWN'].includes(code),
      );
      mend();
      await running.queue.publish(message);
      await assertHolds(running, [0]);
    });
  }

  it('reports a failed read, and reads on from the same place', async () => {
    const first = await startFaulty();
    await fill(first.queue, range(50), 10 * KiB);
    const subscription = (await first.restart()).queue.subscribe();
    const mend = faulty.fail('read', SEGMENT);
    await assert.rejects(subscription.poll(), failure('IO_ERROR'));
    mend();
    assert.deepEqual(numbersOf((await subscription.poll()).messages), range(50));
  });

  for (const operation of ['create', 'write', 'sync', 'rename']) {
    it(`loses nothing when ${operation} fails in a compaction`, async () => {
      const running = await startFaulty({ deduplication_mode: 'keep_latest' });
      const mend = faulty.fail(operation, /\.seg\.tmp$/);
      await fill(running.queue, [7], 4);
      for (let round = 0; round < 4; round++) {
        await running.queue.publish({ payload: Buffer.alloc(600 * KiB), deduplicationKey: 'k' });
      }
      await clock.advance(1000);
      await until(() => sandbox().logs.some(({ code }) => code === 'IO_ERROR'));
      mend();
      await assertHolds(running, [7, 0]);
      assert(totalSize(filesUnder(join(sandbox().dataDir, 'queues'))) < 1.5 * MiB);
    });
  }

  it('is not misled by the output or the descriptor of a compaction that failed after its rename', async () => {
    const running = await startFaulty({ deduplication_mode: 'keep_latest' });
    const update = async () => {
      await running.queue.publish({ payload: Buffer.alloc(MiB), deduplicationKey: 'k' });
      await clock.advance(1000);
    };
    const mend = faulty.on('rename', /\.tmp$/, async (real, from, to) => {
      await real(from, to);
      throw systemError('EIO');
    });
    faulty.fail('remove', /\.tmp$/);
    for (const failures of range(3)) {
      await update();
      await until(() => sandbox().logs.length >= failures);
    }
    await until(() => segmentsOf(sandbox()).some(({ path }) => path.endsWith('2-1.seg')));
    mend();
    await assertHolds(running, [0]);
  });

  for (const [what, next] of Object.entries({
    purge: ({ queue }) => queue.purge(),
    publish: ({ queue }) => fill(queue, [1], 10),
    start: ({ restart }) => restart(),
  })) {
    it(`frees at the next ${what} what a purge had no room to free`, async () => {
      const running = await startFaulty();
      await fill(running.queue, [0], 100 * KiB);
      const mend = faulty.fail('write', SEGMENT, 'ENOSPC');
      await running.queue.purge();
      mend();
      assert(totalSize(segmentsOf(sandbox())) > 100 * KiB);
      await next(running);
      await until(() => totalSize(segmentsOf(sandbox())) < 10 * KiB);
    });
  }

  it('holds a publish to a max_bytes that is set while it waits for the disk', async () => {
    const { system, queue } = await startFaulty();
    await fill(queue, [0], 10 * KiB);
    const mend = faulty.fail('write', SEGMENT, 'ENOSPC');
    await assert.rejects(fill(queue, [1], 10 * KiB), failure('NO_SPACE'));
    mend();
    const reserve = faulty.hold('create', /reserve$/);
    const refused = assert.rejects(fill(queue, [2], 10 * KiB), failure('QUEUE_FULL'));
    await reserve.reached;
    const queues = [{ name: queue.name, retention: { max_bytes: 15 * KiB } }];
    const reloaded = system.reload(sandbox().config({ queues }));
    await until(() => system.system.topology.queues.get('q').settings.retention.maxBytes < MiB);
    reserve.release();
    await Promise.all([refused, reloaded]);
  });

  describe('when it is full of messages that a worker fails on', () => {
    async function startFull(fails, again = false) {
      const queues = [{ name: 'q', retention: { consumed: true, min_age: 0 } }, 'dead'];
      const system = await sandbox().start({ queues }, { ports: { disk: faulty.disk } });
      const [queue, dead] = [system.queue('q'), system.queue('dead')];
      if (!again) limitSpace(4 * MiB);
      await assert.rejects(fill(queue, range(1000), 10 * KiB), failure('NO_SPACE'));
      const handle = ({ payload }) => assert(!fails(payload.readUInt32LE()));
      const backoff = { initial: 1, max: 5 };
      queue.consume('g', handle, { retries: 0, backoff, deadLetter: 'dead' });
      const messagesOf = async (one) => (await one.stats()).messages;
      const empties = () => until(async () => (await messagesOf(queue)) === 0, { pauseMs: 5 });
      return { system, dead, messagesOf, empties };
    }

    it('stores a dead letter all the same, so that retention can free it', async () => {
      const { dead, messagesOf, empties } = await startFull((number) => number === 5);
      await empties();
      assert.equal(await messagesOf(dead), 1);
    });

    it('leaves half of the reserve to commits, also over a restart', async () => {
      let failing = true;
      const refused = (system) =>
        /queue refuses it with NO_SPACE/.test(system.dump().diagnosis.join());
      const first = await startFull(() => failing);
      await until(async () => (await first.messagesOf(first.dead)) >= 40, { pauseMs: 5 });
      await first.system.close();
      const { system, dead, messagesOf, empties } = await startFull(() => failing, true);
      await until(() => refused(system), { pauseMs: 5 });
      await assert.rejects(dead.publish({ payload: 0 }), failure('NO_SPACE'));
      assert((await messagesOf(dead)) <= 51);
      failing = false;
      await empties();
    });
  });

  for (const [how, freeSpace] of Object.entries({
    purge: (queue) => queue.purge(),
    retention: () => clock.advance(60_000),
  })) {
    it(`refuses publishes when it is full, reads on, and resumes after ${how}`, async () => {
      const running = await startFaulty({ retention: { max_age: 60 } });
      const { queue } = running;
      limitSpace(4 * MiB);
      await assert.rejects(fill(queue, range(1000), 10 * KiB), failure('NO_SPACE'));
      await assert.rejects(fill(queue, range(16), 10 * KiB), failure('NO_SPACE'));
      assert.deepEqual(await read(queue), range(304));

      await freeSpace(queue);
      await until(() => totalSize(segmentsOf(sandbox())) < KiB);
      await fill(queue, range(200), 10 * KiB);
      assert(existsSync(join(sandbox().dataDir, 'reserve')));
      await assertHolds(running, range(200));
    });
  }
});
