import assert from 'node:assert/strict';
import { KiB, READ_AHEAD_MS, RETRY_SIFT_MS } from '../../protocols/limits.js';
import { ManualClock } from '../support/manual-clock.js';
import { items } from '../support/queues.js';
import { filesUnder, until, useSandbox } from '../support/sandbox.js';
import { groupConfig, groupDetails, lagOf, publishNumbers, range } from './support.js';
import { sorted, TWO_SHARDS } from './support.js';

describe('a worker whose messages the queue has dropped', () => {
  const sandbox = useSandbox();
  let clock, system, jobs, handled;

  async function begin(config, handler = ({ payload }) => handled.push(payload), options = {}) {
    clock = new ManualClock();
    handled = [];
    system = await sandbox().start(groupConfig(config), { ports: { clock } });
    jobs = system.queue('jobs');
    const worker = jobs.consume('g', handler, options);
    await soon(() => worker.partitions.length === 4);
    return worker;
  }

  const soon = (condition) => until(() => clock.advance(0).then(condition));
  const hasRead = (count) => soon(() => groupDetails(system).members[0].uncommitted === count);
  const caughtUp = () => soon(async () => (await lagOf(jobs)) === 0);

  for (const concurrency of [undefined, 5]) {
    it(`handles none after its own purge, with concurrency ${concurrency}`, async () => {
      const worker = await begin({ sharding: TWO_SHARDS }, undefined, { concurrency });
      worker.pause();
      await publishNumbers(jobs, 150);
      await hasRead(150);
      await jobs.purge();
      await publishNumbers(jobs, 20, { first: 150 });
      worker.resume();
      await caughtUp();
      assert.deepEqual(sorted(handled), range(20, 150));
      assert.equal((await jobs.stats()).groups.g.missed, 150);
    });
  }

  it('does not keep a key waiting for the retry of one', async () => {
    const handler = ({ payload }) => handled.push(payload) && assert.notEqual(payload, 'poison');
    await begin({}, handler, { backoff: { initial: 30_000 } });
    await jobs.publish({ payload: 'poison', shardingKey: 'k' });
    await soon(() => groupDetails(system).members[0].troubles);
    await clock.advance(2 * RETRY_SIFT_MS);
    await jobs.purge();
    await jobs.publish({ payload: 'next', shardingKey: 'k' });
    await hasRead(2);
    await clock.advance(2 * RETRY_SIFT_MS);
    await caughtUp();
    assert.deepEqual(handled, ['poison', 'next']);
    assert.equal(groupDetails(system).members[0].troubles, undefined);
  });

  it('handles exactly those that max_age has kept, however many wait', async () => {
    const queue = { retention: { max_age: 5 } };
    const worker = await begin({ queue, sharding: TWO_SHARDS }, undefined, { concurrency: 2000 });
    worker.pause();
    await publishNumbers(jobs, 1500);
    await hasRead(1500);
    clock.block(3000);
    await publishNumbers(jobs, 1500, { first: 1500 });
    await hasRead(3000);
    clock.block(3000);
    worker.resume();
    await caughtUp();
    assert.deepEqual(sorted(handled), range(1500, 1500));
  });

  it('skips the versions that keep_latest has replaced, compacted away or not', async () => {
    const worker = await begin({ queue: { deduplication_mode: 'keep_latest' } });
    worker.pause();
    await jobs.publish({ payload: 'other', shardingKey: 'k', deduplicationKey: 'other' });
    for (const version of range(8)) {
      const payload = String(version).padEnd(400 * KiB);
      await jobs.publish({ payload, shardingKey: 'k', deduplicationKey: 'k' });
      await hasRead(version + 2);
    }
    // The inputs of a compaction are deleted only after the shard has switched to its output.
    const segments = () =>
      filesUnder(sandbox().dataDir).filter(({ path }) => path.endsWith('.seg'));
    const compacted = () => segments().reduce((sum, { size }) => sum + size, 0) < 2048 * KiB;
    await until(() => clock.advance(100).then(compacted));
    clock.block(READ_AHEAD_MS + 1);
    worker.resume();
    await caughtUp();
    assert.deepEqual(
      handled.map((payload) => payload.trim()),
      ['other', '7'],
    );
  });

  async function dropDuringLastAttempt() {
    const handler = ({ payload }) => jobs.purge().then(() => assert(!handled.push(payload)));
    await begin({}, handler, { retries: 0, deadLetter: 'dead' });
    await publishNumbers(jobs, 1);
    await soon(() => groupDetails(system).members[0].uncommitted === 0 && handled.length === 1);
  }

  it('reports no dead letter for one that is dropped during its last attempt', async () => {
    await dropDuringLastAttempt();
    assert.equal((await system.queue('dead').stats()).messages, 0);
    assert(!sandbox().logs.some(({ message }) => /dead-letter/.test(message)));
  });

  it('counts no dead letter for it either (in one process)', async () => {
    await dropDuringLastAttempt();
    assert.match(await system.metrics(), /dead_letters_total\{.*\} 0/);
  });

  for (const [how, queue, drop] of [
    ['a purge', {}, () => jobs.purge()],
    ['max_age', { retention: { max_age: 5 } }, () => clock.block(5000)],
  ]) {
    it(`stops retrying one after ${how}, and lets its key go on`, async () => {
      const handler = ({ payload }) => assert(handled.push(payload) && payload !== 'poison');
      await begin({ queue }, handler);
      await jobs.publishBatch(items(['poison']), { shardingKey: 'k' });
      await soon(() => groupDetails(system).members[0].troubles);
      await drop();
      await jobs.publishBatch(items(['good']), { shardingKey: 'k' });
      await clock.advance(100);
      await caughtUp();
      assert.deepEqual(handled, ['poison', 'good']);
      await soon(() => !groupDetails(system).members[0].troubles);
    });
  }
});
