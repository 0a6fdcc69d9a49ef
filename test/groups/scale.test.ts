import assert from 'node:assert/strict';
import { KiB, MiB } from '../../protocols/limits.js';
import { ManualClock } from '../support/manual-clock.js';
import { KEY_ON, segmentsOf } from '../support/queues.js';
import { failure, nodesOf, until, useSandbox } from '../support/sandbox.js';
import { drain, groupConfig, groupDetails, lagOf, nextBatch, range } from './support.js';

describe('what groups cost a queue', () => {
  const sandbox = useSandbox();

  it('has no publish at max_bytes read what a filtered group has passed over (in one process)', async () => {
    const clock = new ManualClock();
    const queue = { storage: 'disk', retention: { max_bytes: 16 * MiB } };
    const system = await sandbox().start(groupConfig({ queue }), { ports: { clock } });
    const jobs = system.queue('jobs');
    const publish = (routingKey, shardingKey) => {
      const payload = Buffer.alloc(32 * KiB - routingKey.length - shardingKey.length);
      return jobs.publish({ payload, routingKey, shardingKey });
    };
    for (let count = 0; count < 256; count++)
      await Promise.all([publish('wanted', KEY_ON.a), publish('others', KEY_ON.c)]);
    // The other partitions have nothing to commit, and their cursors stay at the start.
    jobs.consume('g', () => undefined, { routingKey: 'wanted' });
    await until(() => clock.advance(0).then(async () => (await lagOf(jobs)) === 0));

    const readBytes = () =>
      nodesOf(system, 'IOWorker').reduce((sum, { details }) => sum + details.readBytes, 0);
    const before = readBytes();
    for (let count = 0; count < 10; count++) await publish('others', KEY_ON.c);
    assert(readBytes() - before < 2 * MiB, `${readBytes() - before} bytes were read`);
    assert.equal((await jobs.stats()).bytes, 16 * MiB);
  });

  /** A queue that is full of a hundred committed messages. */
  async function openFull(keyed) {
    const queue = { deduplication_mode: 'keep_first', retention: { max_bytes: 10_000 } };
    const jobs = (await sandbox().start(groupConfig({ queue }))).queue('jobs');
    const field = keyed ? 'deduplicationKey' : 'routingKey';
    const publish = (key) => jobs.publish({ payload: Buffer.alloc(96), [field]: `${1000 + key}` });
    await Promise.all(range(100).map(publish));
    await drain(jobs);
    return { jobs, publish };
  }

  for (const keyed of [false, true]) {
    it(`drops for a burst at max_bytes just what it needs, ${keyed ? 'with' : 'without'} keys`, async () => {
      const { jobs, publish } = await openFull(keyed);
      await Promise.all(range(37, 100).map(publish));
      const { messages, groups } = await jobs.stats();
      assert.deepEqual([messages, groups.g.lag, groups.g.missed], [100, 37, 0]);
    });
  }

  it('keeps the first messages of the duplicates in such a burst', async () => {
    const { publish } = await openFull(true);
    const results = await Promise.all([...range(17, 100), ...range(17, 17)].map(publish));
    assert.equal(results.filter(({ duplicate }) => duplicate).length, 17);
  });

  const changes = {
    'moves back': (jobs) => jobs.group('g').seek('start'),
    'is deleted': (jobs) => jobs.group('g').delete(),
    'is joined by another': (jobs) => nextBatch(jobs.joinGroup('other')),
  };
  for (const [name, change] of Object.entries(changes)) {
    it(`takes nothing for committed any more once the group ${name}`, async () => {
      const { jobs, publish } = await openFull(false);
      await publish(100);
      await change(jobs);
      await assert.rejects(publish(101), failure('QUEUE_FULL'));
    });
  }

  it('begins no segment for each publish where the cursors fill one', async () => {
    const config = groupConfig({ orchestrator: { partitions: 3000 } });
    const jobs = (await sandbox().start(config)).queue('jobs');
    const members = range(80).map((number) => jobs.joinGroup(`g${number}`));
    await jobs.stats();
    await Promise.all(members.map((member) => member.close()));
    await jobs.publish({ payload: 0 });
    await jobs.purge();
    for (const payload of range(20)) await jobs.publish({ payload });
    const [segment, ...others] = segmentsOf(sandbox());
    assert(segment.size > MiB);
    assert.equal(others.length, 0);
  });

  for (const options of [{}, { maxBatch: 100_000 }]) {
    it(`has a worker read a bounded count of tiny messages ahead, with ${JSON.stringify(options)}`, async () => {
      const system = await sandbox().start(groupConfig({ queue: { poll_max_batch: 100_000 } }));
      const jobs = system.queue('jobs');
      await jobs.publishBatch(range(60_000).map(() => ({ payload: 'x' })));
      jobs.consume('g', () => undefined, options).pause();
      const ahead = () => groupDetails(system)?.members[0]?.uncommitted;
      await until(ahead);
      assert(ahead() < 25_000, `${ahead()} were read`);
    });
  }
});
