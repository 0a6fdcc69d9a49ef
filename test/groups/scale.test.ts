import assert from 'node:assert/strict';
import { KiB, MiB } from '../../protocols/limits.js';
import { ManualClock } from '../support/manual-clock.js';
import { KEY_ON, segmentsOf } from '../support/queues.js';
import { nodesOf, until, useSandbox } from '../support/sandbox.js';
import { drain, groupConfig, groupDetails, lagOf, range } from './support.js';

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

  it('drops for a burst at max_bytes what it needs, and for duplicates no more than was stored', async () => {
    const queue = { deduplication_mode: 'keep_first', retention: { max_bytes: 10_000 } };
    const jobs = (await sandbox().start(groupConfig({ queue }))).queue('jobs');
    const publish = (key) =>
      jobs.publish({ payload: Buffer.alloc(96), deduplicationKey: `${1000 + key}` });
    await Promise.all(range(100).map(publish));
    await drain(jobs);
    await Promise.all(range(37, 100).map(publish));
    assert.equal((await jobs.stats()).messages, 100);
    await Promise.all([...range(2, 200), ...range(37, 100)].map(publish));
    const { messages, groups } = await jobs.stats();
    assert(messages >= 98, `${messages} are left`);
    assert.deepEqual([groups.g.lag, groups.g.missed], [39, 0]);
  });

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
