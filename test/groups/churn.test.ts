import assert from 'node:assert/strict';
import fc from 'fast-check';
import { crashActor } from '../support/crash.js';
import { HostActor } from '../support/host-actor.js';
import { ManualClock } from '../support/manual-clock.js';
import { readAll } from '../support/reading.js';
import { inSandbox, nodesOf, until } from '../support/sandbox.js';
import { groupConfig, lagOf, range, TWO_SHARDS } from './support.js';

const KEYS = 12;
const RUNS = Number(process.env.CHURN_RUNS ?? 12);
const ACTORS = [
  'orchestrator/jobs.g',
  'orchestrator',
  'router',
  'east/jobs',
  'west/jobs',
  'files/io-1',
  'files',
  'memory',
];

/** Members come and go around one group, and every delivery is checked as it happens. */
class World {
  members = [];
  loops = [];
  publishes = [];
  published = 0;
  /** By key: its messages in the order in which they were handled. */
  byKey = new Map();
  /** By message: how often it has been handled. */
  handled = new Map();
  /** By partition: who is handling one of its messages. */
  busy = new Map();
  violations = [];

  constructor(system, clock, host) {
    Object.assign(this, { system, clock, host, jobs: system.queue('jobs') });
  }

  check(condition, what) {
    if (!condition) this.violations.push(what);
  }

  note({ shardingKey, payload }) {
    this.handled.set(payload, (this.handled.get(payload) ?? 0) + 1);
    this.byKey.set(shardingKey, [...(this.byKey.get(shardingKey) ?? []), payload]);
  }

  publish(count) {
    for (const payload of range(count, this.published)) {
      // A publish that a crash interrupts may or may not be stored; the queue is the truth.
      this.publishes.push(
        this.jobs.publish({ payload, shardingKey: `k${payload % KEYS}` }).catch(() => undefined),
      );
    }
    this.published += count;
  }

  work(concurrency) {
    const handler = async (message, { signal, attempt }) => {
      const { partition, payload } = message;
      const others = (this.busy.get(partition) ?? []).filter((call) => !call.signal.aborted);
      this.check(
        others.every((call) => call.worker === worker),
        `two holders of ${partition}`,
      );
      const call = { worker, signal };
      this.busy.set(partition, [...others, call]);
      for (let turns = payload % 4; turns > 0; turns--) await new Promise(setImmediate);
      this.busy.set(
        partition,
        this.busy.get(partition).filter((one) => one !== call),
      );
      if (this.failing && payload % 17 === 0 && attempt === 1) throw new Error('once');
      if (!signal.aborted) this.note(message);
    };
    const worker = this.jobs.consume('g', handler, { concurrency, maxBatch: 15 });
    this.members.push(worker);
  }

  loop() {
    const member = this.jobs.joinGroup('g', { maxBatch: 7 });
    let idle = Promise.resolve();
    let closing = false;
    const run = async () => {
      for await (const batch of member) {
        if (closing) return;
        batch.messages.forEach((message) => this.note(message));
        idle = batch.commit().catch((error) => this.check(this.failing, error.message));
        await idle;
      }
    };
    this.loops.push(run());
    const close = () => ((closing = true), idle.then(() => member.close()));
    this.members.push({
      close,
      get partitions() {
        return member.partitions;
      },
    });
  }

  /** Pauses or resumes a worker. */
  toggle(index) {
    const worker = this.members[index % this.members.length];
    if (worker?.paused) worker.resume();
    else worker?.pause?.();
  }

  leave(index) {
    const [member] = this.members.splice(index % this.members.length, 1);
    if (member)
      this.loops.push(member.close().catch((error) => this.check(this.failing, error.message)));
  }

  /** Takes a batch if it can, and is never heard of again. */
  async fallSilent() {
    const { orchestrator } = this.system.refs;
    this.loops.push(
      this.host
        .ask(orchestrator, { type: 'join', queue: 'jobs', group: 'g' })
        .then(({ member }) => {
          this.clock.after(150, () => void this.host.ask(orchestrator, { type: 'poll', member }));
        }),
    );
  }

  crash(actor) {
    if (nodesOf(this.system, 'ConsumerGroup').length > 0)
      crashActor(this.system, `spillway/${actor}`);
  }

  async pass(ms) {
    await this.clock.advance(ms);
    // The disk is real, and must not fall ever further behind the clock.
    await until(() => nodesOf(this.system, 'IOWorker').every(({ open }) => open === 0));
    const held = this.members.flatMap(({ partitions }) => partitions);
    this.check(new Set(held).size === held.length, `two members list one partition: ${held}`);
  }

  /** Everything stored is handled, and nothing of a key before all that came before it. */
  async settle() {
    for (const member of this.members) member.resume?.();
    this.work(undefined);
    let ended = false;
    const finish = async () => {
      await Promise.all(this.publishes);
      await until(async () => (await lagOf(this.jobs).catch(() => 1)) === 0);
      while (this.members.length > 0) this.leave(0);
      await Promise.all(this.loops);
      return readAll(this.jobs);
    };
    await this.pass(2000);
    const finishing = finish().finally(() => (ended = true));
    while (!ended) await this.pass(100);
    const stored = await finishing;
    assert.equal(this.violations[0], undefined);
    for (const key of range(KEYS).map((n) => `k${n}`)) {
      const inQueue = stored
        .filter(({ shardingKey }) => shardingKey === key)
        .map(({ payload }) => payload);
      assert.deepEqual([...new Set(this.byKey.get(key))], inQueue, key);
    }
  }
}

const step = (name, argument) => argument.map((value) => [name, value]);
const CLEAN_STEPS = [
  step('publish', fc.integer({ min: 1, max: 120 })),
  step('work', fc.constantFrom(undefined, 1, 5)),
  step('loop', fc.constant(0)),
  step('leave', fc.nat(9)),
  step('toggle', fc.nat(9)),
  step('pass', fc.constantFrom(0, 10, 100, 400)),
];
const FAULTY_STEPS = [
  step('fallSilent', fc.constant(0)),
  step('crash', fc.constantFrom(...ACTORS)),
];

function churn(kinds, failing, check) {
  return fc.asyncProperty(fc.array(fc.oneof(...kinds), { minLength: 30, maxLength: 45 }), (steps) =>
    inSandbox(async (sandbox) => {
      const [clock, host] = [new ManualClock(), new HostActor()];
      const orchestrator = { partitions: 5, rebalance_timeout: 0.01, sync_timeout: 1 };
      const system = await sandbox.start(groupConfig({ sharding: TWO_SHARDS, orchestrator }), {
        ports: { clock },
      });
      const world = Object.assign(new World(system, clock, host), { failing });
      try {
        for (const [name, argument] of steps) {
          await world[name](argument);
          await world.pass(5);
        }
        await world.settle();
        check?.(world);
      } finally {
        host.stop();
      }
    }),
  );
}

describe('a group under churn', () => {
  const options = { numRuns: RUNS, endOnFailure: true };

  it('handles every message exactly once through clean joins and leaves', async () => {
    const once = ({ handled, published }) =>
      assert.deepEqual([...handled.values()], Array(published).fill(1));
    await fc.assert(churn(CLEAN_STEPS, false, once), { ...options, seed: 7 });
  }).timeout(RUNS * 5000);

  it('loses and reorders nothing through silent members, failing handlers and crashes', async () => {
    await fc.assert(churn([...CLEAN_STEPS, ...FAULTY_STEPS], true), { ...options, seed: 8 });
  }).timeout(RUNS * 5000);
});
