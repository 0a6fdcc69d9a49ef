import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { FaultyDisk, systemError } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { fill, KiB, removeIndex, segmentsOf } from '../support/queues.js';
import { Random } from '../support/random.js';
import { nodesOf, until, useSandbox } from '../support/sandbox.js';
import { drain, groupConfig, lagOf, nextBatch, range } from './support.js';

describe("a group's lag", () => {
  const sandbox = useSandbox();

  for (const filter of [{}, { routingKey: 'even' }]) {
    it(`is exact at every call, as commits and replacements cut a segment, with ${JSON.stringify(filter)}`, async () => {
      const config = groupConfig({ queue: { deduplication_mode: 'keep_latest' } });
      const queue = (await sandbox().start(config)).queue('jobs');
      const random = new Random(1);
      const owed = new Set();
      const publish = async (key, routingKey) => {
        const keys = { deduplicationKey: `${key}`, shardingKey: `${key % 50}`, routingKey };
        await queue.publish({ payload: key, ...keys });
        if (routingKey === (filter.routingKey ?? routingKey)) owed.add(key);
        else owed.delete(key);
      };
      await Promise.all(range(3000).map((key) => publish(key, key % 2 ? 'odd' : 'even')));
      await using member = queue.joinGroup('g', { ...filter, maxBatch: 30 });
      for (let step = 0; step < 40; step++) {
        if (step > 0 && random.chance(0.5)) await publish(random.int(0, 2999), 'odd');
        else {
          const batch = await nextBatch(member);
          await batch.commit();
          for (const { payload } of batch.messages) owed.delete(payload);
        }
        assert.deepEqual([await lagOf(queue), await lagOf(queue)], [owed.size, owed.size]);
      }
    });
  }

  it('still knows what a group has missed after a crash, once its cursor is past that (in one process)', async () => {
    const queue = { retention: { max_bytes: 3000, overflow: 'drop_oldest' } };
    const system = await sandbox().start(groupConfig({ queue }));
    const jobs = system.queue('jobs');
    const member = jobs.joinGroup('g');
    await until(() => member.partitions.length > 0);
    await member.close();
    await fill(jobs, range(60), 100, 30);
    await (await nextBatch(jobs.joinGroup('g'))).commit();
    const copy = join(sandbox().directory, 'crashed');
    execFileSync('cp', ['-a', sandbox().dataDir, copy]);
    const crashed = await sandbox().start(groupConfig({ queue, data_dir: copy }));
    assert.equal((await crashed.queue('jobs').stats()).groups.g.missed, 30);
  });

  it('still knows what an idle group has missed after a crash, once that segment is deleted (in one process)', async () => {
    const queue = { retention: { max_bytes: 2560 * KiB, overflow: 'drop_oldest' } };
    const jobs = (await sandbox().start(groupConfig({ queue }))).queue('jobs');
    await drain(jobs);
    // The last segment begins before the first one's last messages are dropped.
    await fill(jobs, range(120), 32 * KiB, 1);
    await until(() => segmentsOf(sandbox()).length === 3);
    const copy = join(sandbox().directory, 'crashed');
    execFileSync('cp', ['-a', sandbox().dataDir, copy]);
    const crashed = await sandbox().start(groupConfig({ queue, data_dir: copy }));
    const { lag, missed } = (await crashed.queue('jobs').stats()).groups.g;
    assert.deepEqual([lag, missed], [80, 40]);
  });

  /** An idle group, and nine messages that fill a segment and expire in a second. */
  async function openExpiring() {
    const clock = new ManualClock();
    const faulty = new FaultyDisk();
    const config = groupConfig({ queue: { retention: { max_age: 10 } } });
    const system = await sandbox().start(config, { ports: { clock, disk: faulty.disk } });
    const jobs = system.queue('jobs');
    const member = jobs.joinGroup('g');
    await until(async () => (await clock.advance(0), member.partitions.length > 0));
    await member.close();
    await fill(jobs, range(9), 128 * KiB, 9);
    clock.block(9000);
    return { clock, faulty, system, jobs };
  }

  it('keeps what a group misses while a segment is begun (in one process)', async () => {
    const { clock, faulty, jobs } = await openExpiring();
    const opening = faulty.hold('write', /\.seg$/);
    const published = jobs.publish({ payload: 'kept' });
    await opening.reached;
    clock.block(1000);
    assert.equal((await jobs.stats()).groups.g.missed, 9);
    opening.release();
    await published;
    assert.equal((await jobs.stats()).groups.g.missed, 9);
  });

  it('deletes a segment only once the journal has what was missed in it (in one process)', async () => {
    const { clock, faulty, system, jobs } = await openExpiring();
    await jobs.publish({ payload: 'kept' });
    const slow = faulty.hold('write', /\.seg$/);
    const published = jobs.publish({ payload: 'slow' });
    await slow.reached;
    const copy = join(sandbox().directory, 'crashed');
    faulty.on('remove', /\.seg$/, (real, path) => {
      execFileSync('cp', ['-a', sandbox().dataDir, copy]);
      return real(path);
    });
    clock.block(1000);
    await jobs.stats();
    // These take more syncs than a deletion does.
    for (let count = 0; count < 5; count++) await system.queue('dead').purge();
    slow.release();
    await published;
    await until(() => segmentsOf(sandbox()).length === 1);
    const crashed = await sandbox().start(groupConfig({ data_dir: copy }));
    assert.equal((await crashed.queue('jobs').stats()).groups.g.missed, 9);
  });

  it('stores what was missed on a full disk with the first write that fits (in one process)', async () => {
    const { clock, faulty, jobs } = await openExpiring();
    await jobs.publish({ payload: 'kept' });
    let refusals = 0;
    const makeRoom = faulty.on('write', /\.seg$/, () => {
      refusals += 1;
      return Promise.reject(systemError('ENOSPC'));
    });
    clock.block(1000);
    await jobs.stats();
    await until(() => refusals === 2);
    makeRoom();
    await until(() => jobs.publish({ payload: 'fits' }).catch(() => false));
    const copy = join(sandbox().directory, 'crashed');
    execFileSync('cp', ['-a', sandbox().dataDir, copy]);
    removeIndex({ dataDir: copy });
    const crashed = await sandbox().start(groupConfig({ data_dir: copy }));
    assert.equal((await crashed.queue('jobs').stats()).groups.g.missed, 9);
  });

  it('has what was missed in the journal after a close that deletes the segment (in one process)', async () => {
    const { clock, faulty, system, jobs } = await openExpiring();
    await fill(jobs, range(9), 128 * KiB, 9);
    const first = faulty.hold('remove', /\.seg$/);
    clock.block(8000);
    await jobs.publish({ payload: 'kept' });
    await first.reached;
    clock.block(2000);
    await jobs.stats();
    const closing = system.close();
    await until(() => nodesOf(system, 'QueueShard').some(({ status }) => status === 'stopping'));
    first.release();
    await closing;
    assert.equal(segmentsOf(sandbox()).length, 1);
    removeIndex(sandbox());
    const again = await sandbox().start(groupConfig());
    assert.equal((await again.queue('jobs').stats()).groups.g.missed, 18);
  });

  it('takes no replaced message for missed, though it was counted before', async () => {
    const clock = new ManualClock();
    const queue = { deduplication_mode: 'keep_latest', retention: { max_age: 10 } };
    const jobs = (await sandbox().start(groupConfig({ queue }), { ports: { clock } })).queue(
      'jobs',
    );
    const publish = (count) =>
      jobs.publishBatch(
        range(count).map((key) => ({ payload: key, deduplicationKey: `${key}`, routingKey: 'r' })),
      );
    const member = jobs.joinGroup('g', { routingKey: 'r' });
    await until(async () => (await clock.advance(0), member.partitions.length > 0));
    await member.close();
    await publish(400);
    assert.equal(await lagOf(jobs), 400);
    clock.block(6000);
    await publish(300);
    clock.block(6000);
    const { lag, missed } = (await jobs.stats()).groups.g;
    assert.deepEqual({ lag, missed }, { lag: 300, missed: 100 });
  });
});
