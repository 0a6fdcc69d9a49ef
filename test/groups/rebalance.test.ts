import assert from 'node:assert/strict';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { HostActor } from '../support/host-actor.js';
import { ManualClock } from '../support/manual-clock.js';
import { failure, until, useSandbox } from '../support/sandbox.js';
import {
  assignment,
  groupConfig,
  groupDetails,
  lagOf,
  publishNumbers,
  range,
  sorted,
} from './support.js';

describe('rebalances', () => {
  const sandbox = useSandbox();
  let clock, faults, system, jobs, host;

  beforeEach(async () => {
    clock = new ManualClock();
    faults = new FaultyDisk();
    const config = groupConfig({ orchestrator: { rebalance_timeout: 0.1, sync_timeout: 10 } });
    system = await sandbox().start(config, { ports: { clock, disk: faults.disk } });
    jobs = system.queue('jobs');
    host = new HostActor();
  });
  afterEach(() => host.stop());

  const ask = (event) => host.ask(system.refs.orchestrator, event);

  async function join(options) {
    const before = assignment(system).length;
    const member = jobs.joinGroup('g', options);
    await until(() => assignment(system).length > before);
    return member;
  }

  async function joinAndSettle(options) {
    const member = await join(options);
    await clock.advance(100);
    return member;
  }

  it('come rebalance_timeout after the first change, and take later changes along', async () => {
    await join();
    await clock.advance(60);
    await join();
    await clock.advance(39);
    assert.deepEqual([assignment(system), groupDetails(system).rebalancePending], [[[], []], true]);
    await clock.advance(1);
    assert.deepEqual(assignment(system), [
      [0, 1],
      [2, 3],
    ]);
    await clock.advance(1000);
    assert.equal(groupDetails(system).rebalances, 1);
  });

  it('move few partitions, and keep the latest members waiting', async () => {
    const members = [];
    for (let count = 0; count < 6; count++) members.push(await joinAndSettle());
    assert.deepEqual(assignment(system), [[0], [2], [3], [1], [], []]);
    await members[1].close();
    await clock.advance(100);
    assert.deepEqual(assignment(system), [[0], [3], [1], [2], []]);
    assert.deepEqual(
      members.map(({ partitions }) => partitions),
      [[0], [], [3], [1], [2], []],
    );
  });

  const waysToLetGo = {
    committing: [(member, batch) => batch.commit(), 0],
    'polling again': [(member) => void member.poll(), 20],
    closing: [(member) => member.close(), 20],
  };
  for (const [way, [letGo, redelivered]] of Object.entries(waysToLetGo)) {
    it(`grant a partition only after its holder lets go by ${way}`, async () => {
      const events = [];
      const first = await joinAndSettle({ onRevoked: (...event) => events.push(event) });
      await jobs.publishBatch(range(40).map((payload) => ({ payload })));
      const batch = await first.poll();
      const second = await joinAndSettle({ onAssigned: (partitions) => events.push(partitions) });
      assert.deepEqual([assignment(system), events], [[[0, 1], []], [[[2, 3], 'rebalance']]]);
      assert.deepEqual(groupDetails(system).members[0].handingOver, [2, 3]);
      await letGo(first, batch);
      await until(() => second.partitions.length > 0);
      assert.deepEqual(events.at(-1), [2, 3]);
      assert.equal((await second.poll()).messages.length, redelivered);
    });
  }

  it('fence a commit that was held back while its partition moved away and back', async () => {
    const first = await joinAndSettle();
    await jobs.publishBatch(range(40).map((payload) => ({ payload })));
    const held = await first.poll();
    const second = await joinAndSettle();
    await first.poll();
    await second.close();
    await clock.advance(100);
    assert.deepEqual(first.partitions, [0, 1, 2, 3]);
    await assert.rejects(held.commit(), failure('FENCED'));
    assert.equal(await lagOf(jobs), 40);
  });

  it("wait for a former holder's commit that is on its way to the disk", async () => {
    const first = await joinAndSettle();
    await publishNumbers(jobs, 20);
    const batch = await first.poll();
    const write = faults.hold('write', /\.seg$/);
    const commit = batch.commit();
    await write.reached;
    await first.close();
    const second = await joinAndSettle();
    assert.deepEqual(second.partitions, []);
    write.release();
    await commit;
    await until(() => second.partitions.length === 4);
    assert.deepEqual((await second.poll()).messages, []);
  });

  it('evict a silent member after sync_timeout, and never a slow one that syncs', async () => {
    const slow = await joinAndSettle();
    const { member } = await ask({ type: 'join', queue: 'jobs', group: 'g' });
    await publishNumbers(jobs, 20);
    await clock.advance(100);
    const batch = await slow.poll();
    await clock.advance(9800);
    assert.equal(assignment(system).length, 2);
    await clock.advance(2200);
    assert.deepEqual(assignment(system), [[0, 1, 2, 3]]);
    assert.deepEqual(host.notices.at(-1), {
      type: 'revoked',
      member,
      partitions: [2, 3],
      reason: 'silent',
    });
    assert.equal((await ask({ type: 'sync', member })).error.code, 'FENCED');
    await clock.advance(60_000);
    await batch.commit();
    assert.equal(groupDetails(system).evictions, 1);
  });

  it("evict nobody whose sync waits behind another sender's burst", async () => {
    const { member } = await ask({ type: 'join', queue: 'jobs', group: 'g' });
    for (let count = 0; count < 2000; count++) void ask({ type: 'leave', member: 'other' });
    const synced = ask({ type: 'sync', member });
    await clock.advance(12_000);
    assert.equal((await synced).type, 'synced');
    assert.equal(groupDetails(system).evictions, 0);
    await clock.advance(12_000);
    assert.equal(groupDetails(system).evictions, 1);
  });

  it('evict nobody for time in which the event loop was blocked', async () => {
    await joinAndSettle();
    const { member } = await ask({ type: 'join', queue: 'jobs', group: 'g' });
    for (let blocks = 0; blocks < 3; blocks++) {
      clock.block(60_000);
      await clock.advance(0);
    }
    assert.equal((await ask({ type: 'sync', member })).type, 'synced');
    assert.deepEqual([assignment(system).length, groupDetails(system).evictions], [2, 0]);
  });

  it('end the membership of one that sits on a batch, until it polls again', async () => {
    const reasons = [];
    const member = await joinAndSettle({
      maxProcessingTime: 2000,
      onRevoked: (_, reason) => reasons.push(reason),
    });
    await clock.advance(5000);
    await publishNumbers(jobs, 5);
    const batch = await member.poll();
    await clock.advance(1999);
    assert.deepEqual(reasons, []);
    await clock.advance(500);
    assert.deepEqual([reasons, assignment(system)], [['slow'], []]);
    await assert.rejects(batch.commit(), failure('FENCED'));
    const rejoining = member.poll();
    await until(() => assignment(system).length === 1);
    await clock.advance(100);
    await rejoining;
    assert.equal((await member.poll()).messages.length, 5);
  });

  it('leave no partitions with a member whose reply to its join was lost (in one process)', async () => {
    const after = clock.after.bind(clock);
    let rebalance;
    clock.after = (delayMs, fire) => after(delayMs, delayMs === 100 ? (rebalance = fire) : fire);
    await join();
    const events = [];
    const member = jobs.joinGroup('g', {
      onAssigned: (partitions) => events.push(partitions),
      onRevoked: (_, reason) => events.push(reason),
    });
    // Its join is in the Orchestrator's mailbox now, and these two follow it there.
    await null;
    rebalance();
    // Each dump sends it an event. With these in between, the group has its turn before the crash.
    for (let dumps = 0; dumps < 8; dumps++) system.dump();
    crashActor(system, 'spillway/orchestrator');
    await clock.advance(0);
    assert.deepEqual([events, member.partitions], [[[2, 3], 'restart'], []]);
  });

  describe('by raw events', () => {
    it('join, sync, poll, commit and leave', async () => {
      await publishNumbers(jobs, 12);
      const { type, member, syncTimeoutMs } = await ask({
        type: 'join',
        queue: 'jobs',
        group: 'g',
      });
      assert.deepEqual([type, syncTimeoutMs], ['joined', 10_000]);
      await clock.advance(100);
      assert.deepEqual(host.notices, [
        { type: 'assigned', member, partitions: [0, 1, 2, 3], epoch: 1 },
      ]);
      assert.deepEqual((await ask({ type: 'sync', member })).partitions, [0, 1, 2, 3]);
      const { messages, offsets, sizeBytes } = await ask({ type: 'poll', member });
      assert.deepEqual(sorted(messages.map(({ payload }) => payload)), range(12));
      assert.equal(sizeBytes, (await jobs.stats()).bytes);
      const [{ partition, id }] = messages;
      await ask({ type: 'commit', member, offsets: [{ partition, epoch: 1, position: id + 1 }] });
      assert.equal(await lagOf(jobs), 11);
      assert.equal((await ask({ type: 'commit', member, offsets })).type, 'committed');
      assert.equal(await lagOf(jobs), 0);
      assert.equal((await ask({ type: 'leave', member })).type, 'left');
      assert.equal((await ask({ type: 'poll', member })).error.code, 'FENCED');
    });

    it('refuse what is malformed, or would commit messages that were never delivered', async () => {
      await publishNumbers(jobs, 12);
      const { member } = await ask({ type: 'join', queue: 'jobs', group: 'g' });
      await clock.advance(100);
      const commit = (offset) => ({
        type: 'commit',
        member,
        offsets: [{ partition: 0, epoch: 1, position: 1, ...offset }],
      });
      const refusals = [
        [commit({ position: 13 }), 'INVALID_REQUEST'],
        [commit({ partition: 99 }), 'FENCED'],
        [commit({ epoch: 2 }), 'FENCED'],
        [{ type: 'commit', member }, 'INVALID_REQUEST'],
        [{ type: 'poll', member: 'nobody' }, 'FENCED'],
        [{ type: 'seek', queue: 'jobs', group: 'g', to: 'end' }, 'INVALID_REQUEST'],
        [{ type: 'join', queue: 'jobs', group: 'g', pipelined: true }, 'INVALID_REQUEST'],
        [{ type: 'join', queue: 'nope', group: 'g' }, 'UNKNOWN_QUEUE'],
      ];
      for (const [event, code] of refusals)
        assert.equal((await ask(event)).error?.code, code, JSON.stringify(event));
      assert.equal(await lagOf(jobs), 12);
    });
  });
});
