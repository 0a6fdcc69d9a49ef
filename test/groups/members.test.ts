import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { readAll } from '../support/reading.js';
import { failure, nodesOf, until, useSandbox } from '../support/sandbox.js';
import { assignment, drain, groupConfig, groupDetails, lagOf, nextBatch } from './support.js';
import { publishNumbers, range, sorted, TWO_SHARDS } from './support.js';

describe('joinGroup', () => {
  const sandbox = useSandbox();

  async function open(config, options) {
    const system = await sandbox().start(groupConfig(config), options);
    return { system, jobs: system.queue('jobs') };
  }

  it('delivers everything once, with its partition, and nothing again after a restart', async () => {
    let { system, jobs } = await open({ sharding: TWO_SHARDS });
    await publishNumbers(jobs, 250);
    const seen = [];
    for await (const batch of jobs.joinGroup('g')) {
      seen.push(...batch.messages);
      await batch.commit();
      if (seen.length === 250) break;
    }
    assert.deepEqual(sorted(seen.map(({ payload }) => payload)), range(250));
    const bounds = [600, 1200, 2100, 3000];
    for (const { bucket, partition } of seen)
      assert.equal(
        partition,
        bounds.findIndex((last) => bucket <= last),
      );
    assert.deepEqual(assignment(system), [], 'leaving the loop closes the member');

    await system.close();
    ({ jobs } = await open({ sharding: TWO_SHARDS }));
    await publishNumbers(jobs, 5, { first: 250 });
    assert.deepEqual(sorted(await drain(jobs)), range(5, 250));
  });

  it('commits nothing when it is given a message or an offset to commit up to', async () => {
    const { jobs } = await open();
    await publishNumbers(jobs, 10);
    const batch = await nextBatch(jobs.joinGroup('g'));
    for (const part of [batch.messages[2], 3, [{ partition: 0, offset: 3 }]])
      await assert.rejects(batch.commit(part), failure('INVALID_REQUEST', /whole batch/));
    assert.equal(await lagOf(jobs), 10);
  });

  it('keeps its commits when the index is lost and the older segments are gone', async () => {
    const config = { queue: { retention: { max_bytes: '1MiB', overflow: 'drop_oldest' } } };
    let { system, jobs } = await open(config);
    await publishNumbers(jobs, 10);
    await drain(jobs, {}, 'early');
    for (let round = 0; round < 40; round++) await jobs.publish({ payload: Buffer.alloc(100_000) });
    await drain(jobs);
    const before = await jobs.stats();
    assert.deepEqual([before.groups.early.lag, before.groups.early.missed], [10, 30]);
    await system.close();
    rmSync(join(sandbox().dataDir, 'index'), { recursive: true });
    ({ jobs } = await open(config));
    assert.deepEqual(await jobs.stats(), before);
  });

  it('delivers again what was not committed, and lets a commit cover earlier batches', async () => {
    const { jobs } = await open({ orchestrator: { partitions: 1 } });
    await publishNumbers(jobs, 30);
    const member = jobs.joinGroup('g', { maxBatch: 10 });
    await nextBatch(member);
    await (await nextBatch(member)).commit();
    await nextBatch(member);
    await member.close();
    assert.deepEqual(await drain(jobs), range(10, 20));
  });

  it('acknowledges a commit only once it is durable, and reports one that fails', async () => {
    const faults = new FaultyDisk();
    const { jobs } = await open({ wal: { mode: 'fsync' } }, { ports: { disk: faults.disk } });
    await publishNumbers(jobs, 8);
    const batch = await nextBatch(jobs.joinGroup('g'));
    const restore = faults.fail('write', /\.seg$/);
    await assert.rejects(batch.commit(), failure('IO_ERROR'));
    restore();
    const sync = faults.hold('sync', /\.seg$/);
    let committed = false;
    const commit = batch.commit().then(() => (committed = true));
    await sync.reached;
    assert.deepEqual([await lagOf(jobs), committed], [8, false]);
    sync.release();
    await commit;
    assert.equal(await lagOf(jobs), 0);
  });

  it('starts a new group at the end, a time or a cursor, and an old one at its commits', async () => {
    const clock = new ManualClock();
    const { jobs } = await open({ sharding: TWO_SHARDS }, { ports: { clock } });
    await publishNumbers(jobs, 10);
    const { cursor } = await jobs.subscribe().poll();
    clock.step(1000);
    const time = new Date(clock.now());
    await publishNumbers(jobs, 10, { first: 10 });
    const members = Object.entries({ end: 'end', time, cursor }).map(([name, from]) =>
      jobs.joinGroup(name, { from }),
    );
    await publishNumbers(jobs, 3, { first: 20 });
    await Promise.all(
      members.map(async (member) => [
        await until(() => clock.advance(1).then(() => member.partitions.length)),
        await member.close(),
      ]),
    );
    await jobs.joinGroup('time', { from: 'start' }).close();
    const { groups } = await jobs.stats();
    assert.deepEqual([groups.end.lag, groups.time.lag, groups.cursor.lag], [3, 13, 13]);
  });

  it('fixes the filter at the first join', async () => {
    const { jobs } = await open({ queue: { disabled_filters_by: ['sharding_key'] } });
    await jobs.publishBatch(
      range(30).map((payload) => ({ payload, routingKey: 'abc'[payload % 3] })),
    );
    const wanted = range(30).filter((n) => n % 3 < 2);
    assert.deepEqual(sorted(await drain(jobs, { routingKey: ['b', 'a'] })), wanted);
    assert.deepEqual(await drain(jobs, { routingKey: ['a', 'b', 'a'] }), []);
    await assert.rejects(jobs.joinGroup('g').poll(), failure('INVALID_REQUEST', /same filter/));
    assert.throws(() => jobs.joinGroup('h', { shardingKey: 'x' }), failure('FILTER_DISABLED'));
  });

  it('refuses bad options at the call, and leaves no group behind a bad cursor', async () => {
    const { system, jobs } = await open();
    assert.throws(() => jobs.joinGroup(''), failure('INVALID_REQUEST', /group name/));
    assert.throws(() => jobs.joinGroup('g', { batch: 1 }), failure('INVALID_REQUEST', /"batch"/));
    await assert.rejects(
      jobs.joinGroup('g', { from: 'yesterday' }).poll(),
      failure('CURSOR_INVALID'),
    );
    assert.deepEqual([(await jobs.stats()).groups, nodesOf(system, 'ConsumerGroup')], [{}, []]);
  });

  it('takes any name', async () => {
    const { jobs } = await open();
    await publishNumbers(jobs, 3);
    for (const name of ['счета', 'a/b:c', '__proto__'])
      assert.equal((await drain(jobs, {}, name)).length, 3);
    assert.deepEqual(Object.keys((await jobs.stats()).groups), ['счета', 'a/b:c', '__proto__']);
  });

  it('never commits past a payload that its schema refuses', async () => {
    const { system, jobs } = await open({ orchestrator: { partitions: 1 } });
    await jobs.publishBatch([{ payload: 'text' }, { payload: 2 }]);
    const member = system.queue('jobs', { schema: z.number() }).joinGroup('g', { maxBatch: 1 });
    await assert.rejects(nextBatch(member), failure('INVALID_REQUEST', /message 1/));
    await assert.rejects(nextBatch(member), failure('INVALID_REQUEST', /message 1/));
  });

  for (const before of [1, 60]) {
    it(`keeps its partitions and its last batch at such a payload, after ${before} batches`, async () => {
      const { system, jobs } = await open({ orchestrator: { partitions: 1 } });
      const payloads = [...range(before), 'text', ...range(40)];
      await jobs.publishBatch(payloads.map((payload) => ({ payload })));
      const revoked = [];
      const member = system
        .queue('jobs', { schema: z.number() })
        .joinGroup('g', { maxBatch: 1, onRevoked: (_, reason) => revoked.push(reason) });
      let last;
      for (let count = 0; count < before; count++) last = await nextBatch(member);
      for (let count = 0; count < 2; count++)
        await assert.rejects(member.poll(), failure('INVALID_REQUEST'));
      await last.commit();
      assert.deepEqual(revoked, []);
      await member.close();
      assert.deepEqual(await drain(jobs), payloads.slice(before));
    });
  }

  it('ends a waiting loop at close, at an abort and when the system closes', async () => {
    const { system, jobs } = await open();
    const controller = new AbortController();
    const members = [
      jobs.joinGroup('g'),
      jobs.joinGroup('g', { signal: controller.signal }),
      jobs.joinGroup('g'),
    ];
    const loops = members.map(async (member) => {
      for await (const batch of member) assert.fail(`got ${batch.messages.length} messages`);
    });
    await until(() => members.every(({ partitions }) => partitions.length > 0));
    await members[0].close();
    controller.abort();
    await Promise.all(loops.slice(0, 2));
    await assert.rejects(members[0].poll(), failure('CLOSED'));
    await until(() => members[2].partitions.length === 4);
    await system.close();
    await loops[2];
  });

  for (const path of [
    'spillway/orchestrator/jobs.g',
    'spillway/orchestrator',
    'spillway/router',
    'spillway/core-1/jobs',
  ]) {
    it(`goes on from the commits after a crash of ${path}`, async () => {
      const { system, jobs } = await open();
      const seen = [];
      const loop = (async () => {
        for await (const batch of jobs.joinGroup('g')) {
          await batch.commit();
          if (seen.push(...batch.messages.map(({ payload }) => payload)) === 20) return;
        }
      })();
      await publishNumbers(jobs, 10);
      await until(() => seen.length === 10);
      crashActor(system, path);
      await publishNumbers(jobs, 10, { first: 10 });
      await loop;
      assert.deepEqual(sorted(seen), range(20));
    });
  }

  it("keeps a subscription's loop going through a crash of the Router, too", async () => {
    const { system, jobs } = await open();
    const next = jobs.subscribe()[Symbol.asyncIterator]().next();
    await until(() => nodesOf(system, 'Router')[0].details.polls === 1);
    crashActor(system, 'spillway/router');
    await jobs.publish({ payload: 'after' });
    assert.equal((await next).value.messages[0].payload, 'after');
  });

  it('ends with UNKNOWN_QUEUE when its queue is deleted', async () => {
    const { system, jobs } = await open();
    const member = jobs.joinGroup('g');
    await until(() => member.partitions.length > 0);
    await system.deleteQueue('jobs');
    await assert.rejects(member.poll(), failure('UNKNOWN_QUEUE'));
    assert.deepEqual(nodesOf(system, 'ConsumerGroup'), []);
  });

  describe('lag', () => {
    it('is exact for each partition, with filters and superseded messages', async () => {
      const { jobs } = await open({
        sharding: TWO_SHARDS,
        queue: { deduplication_mode: 'keep_latest' },
      });
      const payload = Buffer.alloc(2000);
      const publish = (n) =>
        jobs.publish({
          payload,
          shardingKey: `k${n % 2200}`,
          deduplicationKey: `k${n % 2200}`,
          routingKey: `r${n % 3}`,
        });
      await Promise.all(range(3000).map(publish));
      const filters = { all: {}, some: { routingKey: 'r1' } };
      const committed = { all: new Set(), some: new Set() };
      for (const [name, filter] of Object.entries(filters)) {
        await using member = jobs.joinGroup(name, filter);
        for (let batches = 0; batches < 3; batches++) {
          const batch = await nextBatch(member);
          await batch.commit();
          for (const { shard, id } of batch.messages) committed[name].add(shard + id);
        }
      }
      for (const more of [0, 500]) {
        await Promise.all(range(more, 3000).map(publish));
        for (const [name, filter] of Object.entries(filters)) {
          const left = (await readAll(jobs, filter)).filter(
            ({ shard, id }) => !committed[name].has(shard + id),
          );
          const partitions = [0, 600, 1200, 2100].map(
            (low, index, lows) =>
              left.filter(({ bucket }) => bucket > low && bucket <= (lows[index + 1] ?? 3000))
                .length,
          );
          assert.deepEqual((await jobs.stats()).groups[name], {
            lag: left.length,
            missed: 0,
            partitions,
          });
        }
      }
    });

    it('shows in the dump and the metrics, also for a group with no members after a restart', async () => {
      let { system, jobs } = await open();
      await publishNumbers(jobs, 30);
      const member = jobs.joinGroup('g', { maxBatch: 10 });
      await (await nextBatch(member)).commit();
      assert.equal(groupDetails(system).lag, 20);
      await system.close();
      ({ system, jobs } = await open());
      await publishNumbers(jobs, 5);
      await until(() => groupDetails(system).lag === 25);
      assert.match(await system.metrics(), /^spillway_group_lag\{queue="jobs",group="g"\} 25$/m);
    });
  });

  describe('retention', () => {
    it('drops what every group has committed, once it is min_age old', async () => {
      const clock = new ManualClock();
      const queue = { retention: { consumed: true, min_age: 60 } };
      const { jobs } = await open(
        { queue, orchestrator: { sync_timeout: 1000 } },
        { ports: { clock } },
      );
      await jobs.publishBatch(range(30).map((payload) => ({ payload })));
      const [fast, slow] = [jobs.joinGroup('fast'), jobs.joinGroup('slow', { maxBatch: 10 })];
      await until(() =>
        clock.advance(1).then(() => fast.partitions.length && slow.partitions.length),
      );
      await (await fast.poll()).commit();
      await (await slow.poll()).commit();
      await clock.advance(59_000);
      assert.equal((await jobs.stats()).messages, 30);
      await clock.advance(2000);
      assert.deepEqual(
        (await readAll(jobs)).map(({ payload }) => payload),
        range(20, 10),
      );
      await slow.close();
      await jobs.group('slow').delete();
      assert.equal((await jobs.stats()).messages, 0);
    });

    it('makes room at max_bytes from committed messages, on any shard', async () => {
      const { jobs } = await open({
        sharding: TWO_SHARDS,
        queue: { retention: { max_bytes: 1050 } },
      });
      const publish = (shardingKey) => jobs.publish({ payload: Buffer.alloc(100), shardingKey });
      await Promise.all(range(10).map(() => publish('1')));
      await assert.rejects(publish('other'), failure('QUEUE_FULL'));
      await drain(jobs);
      for (let count = 0; count < 10; count++) await publish('other');
      await assert.rejects(publish('other'), failure('QUEUE_FULL'));
      assert.deepEqual([await lagOf(jobs), (await jobs.stats()).groups.g.missed], [10, 0]);
    });

    it('moves a group on past what it missed, and says how many', async () => {
      const { jobs } = await open();
      await publishNumbers(jobs, 5);
      await drain(jobs);
      await publishNumbers(jobs, 7, { first: 5 });
      await jobs.purge();
      await publishNumbers(jobs, 2, { first: 12 });
      assert.deepEqual(sorted(await drain(jobs)), [12, 13]);
      assert.equal((await jobs.stats()).groups.g.missed, 7);
    });

    it('commits while the disk is full', async () => {
      const faults = new FaultyDisk();
      const { jobs } = await open({}, { ports: { disk: faults.disk } });
      await publishNumbers(jobs, 8);
      const batch = await nextBatch(jobs.joinGroup('g'));
      const freeSpace = faults.fail('write', /\.seg$/, 'ENOSPC');
      faults.fail('create', /reserve$/, 'ENOSPC');
      faults.on('remove', /reserve$/, (real, path) => (freeSpace(), real(path)));
      await batch.commit();
      await assert.rejects(jobs.publish({ payload: 1 }), failure('NO_SPACE'));
      assert.equal(await lagOf(jobs), 0);
    });
  });

  describe('managing a group', () => {
    it('moves it to the start, the end or a time, under its members', async () => {
      const { jobs } = await open({ sharding: TWO_SHARDS });
      await publishNumbers(jobs, 10);
      const last = Math.max(...(await readAll(jobs)).map(({ timestamp }) => timestamp));
      await until(() => Date.now() > last);
      await publishNumbers(jobs, 4, { first: 10 });
      const member = jobs.joinGroup('g');
      const held = await nextBatch(member);
      const group = jobs.group('g');
      await group.seek('end');
      await assert.rejects(held.commit(), failure('FENCED'));
      assert.equal(await lagOf(jobs), 0);
      await group.seek('start');
      assert.equal(await lagOf(jobs), 14);
      await group.seek(new Date(last + 1));
      assert.deepEqual(
        sorted((await nextBatch(member)).messages.map(({ payload }) => payload)),
        range(4, 10),
      );
      await assert.rejects(group.seek('nowhere'), failure('CURSOR_INVALID'));
      assert.equal(member.partitions.length, 4);
      await assert.rejects(
        jobs.group('h').seek('start'),
        failure('INVALID_REQUEST', /no group "h"/),
      );
    });

    it('deletes it for good, once it has no members', async () => {
      let { system, jobs } = await open();
      await publishNumbers(jobs, 4);
      const member = jobs.joinGroup('g', { shardingKey: 'key-1' });
      await (await nextBatch(member)).commit();
      await assert.rejects(jobs.group('g').delete(), failure('INVALID_REQUEST', /close them/));
      await member.close();
      await jobs.group('g').delete();
      assert.deepEqual(nodesOf(system, 'ConsumerGroup'), []);
      await system.close();
      ({ jobs } = await open());
      assert.deepEqual((await jobs.stats()).groups, {});
      assert.equal((await drain(jobs)).length, 4);
    });
  });
});
