import assert from 'node:assert/strict';
import { z } from 'zod';
import { bucketOf, formatDump } from '../../system/index.js';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { readAll } from '../support/reading.js';
import { failure, until, useSandbox } from '../support/sandbox.js';
import { assignment, drain, gate, groupConfig, groupDetails, lagOf } from './support.js';
import { publishNumbers, range, sorted, TWO_SHARDS } from './support.js';

/** A sharding key of each of the four partitions of one shard. */
const KEYS = range(4).map((partition) =>
  range(100)
    .map(String)
    .find((key) => Math.floor((bucketOf(key) - 1) / 750) === partition),
);
const AT_ONCE = { initial: 0 };

describe('consume', () => {
  const sandbox = useSandbox();

  async function open(config, options) {
    const system = await sandbox().start(groupConfig(config), options);
    return { system, jobs: system.queue('jobs'), dead: system.queue('dead') };
  }

  const caughtUp = (queue) => until(async () => (await lagOf(queue)) === 0);
  const publishAll = (queue, shardingKey, payloads) =>
    queue.publishBatch(
      payloads.map((payload) => ({ payload })),
      { shardingKey },
    );

  for (const concurrency of [undefined, 1, 7]) {
    it(`handles each message once and each key in order, with concurrency ${concurrency}`, async () => {
      const { jobs } = await open({ sharding: TWO_SHARDS });
      const byKey = new Map();
      let running = 0;
      let peak = 0;
      const handler = async ({ payload, shardingKey }) => {
        peak = Math.max(peak, ++running);
        for (let turns = payload % 3; turns >= 0; turns--) await new Promise(setImmediate);
        byKey.set(shardingKey, [...(byKey.get(shardingKey) ?? []), payload]);
        running -= 1;
      };
      await publishNumbers(jobs, 2000, { keys: 40 });
      jobs.consume('g', handler, { concurrency });
      await caughtUp(jobs);
      for (const key of range(40))
        assert.deepEqual(
          byKey.get(`key-${key}`),
          range(50).map((n) => n * 40 + key),
        );
      assert.equal(peak, concurrency ?? 4);
    });
  }

  it('commits the finished prefix of a partition, and no further', async () => {
    const { jobs } = await open({ orchestrator: { partitions: 1 } });
    const stuck = gate();
    const handled = [];
    await publishNumbers(jobs, 10);
    jobs.consume(
      'g',
      async ({ payload }) => handled.push(payload === 3 ? await stuck.opened : payload),
      { concurrency: 4 },
    );
    await until(async () => handled.length === 9 && (await lagOf(jobs)) === 7);
    stuck.open(3);
    await caughtUp(jobs);
  });

  it('retries in place with a doubling backoff, while other partitions go on', async () => {
    const clock = new ManualClock();
    const { jobs } = await open({}, { ports: { clock } });
    const calls = [];
    const worker = jobs.consume('g', ({ payload }, { attempt }) => {
      calls.push(payload);
      if (payload === 'A' && attempt <= 2) throw new Error('not yet');
    });
    await until(() => clock.advance(0).then(() => worker.partitions.length));
    await publishAll(jobs, KEYS[0], ['A', 'B', 'C']);
    await publishAll(jobs, KEYS[1], ['x', 'y']);
    await until(async () => (await lagOf(jobs)) === 3);
    await clock.advance(99);
    assert.equal(calls.join(''), 'Axy');
    await clock.advance(200);
    assert.equal(calls.join(''), 'AxyA');
    await clock.advance(1);
    assert.equal(calls.join(''), 'AxyAABC');
  });

  it('reads only so far ahead of a stuck partition, and keeps the others flowing', async () => {
    const { system, jobs } = await open();
    const stuck = gate();
    let handled = 0;
    for (let round = 0; round < 50; round++)
      for (const key of KEYS) await publishAll(jobs, key, range(100));
    jobs.consume('g', async ({ partition }) => {
      if (partition === 0) await stuck.opened;
      handled += 1;
    });
    await until(async () => (await lagOf(jobs)) === 5000);
    assert(groupDetails(system).members[0].uncommitted <= 300);
    stuck.open();
    await caughtUp(jobs);
    assert.equal(handled, 20_000);
  });

  it('retries for ever without a dead-letter queue, and says so without the payload', async () => {
    const { system, jobs } = await open();
    const errors = [];
    await jobs.publish({ payload: 'top secret' });
    const onError = (error, message) => errors.push([error.name, message.payload]);
    jobs.consume('g', ({ payload }) => JSON.parse(payload), {
      retries: 1,
      backoff: AT_ONCE,
      onError,
    });
    await until(() => errors.length > 8);
    assert.deepEqual([errors[0], await lagOf(jobs)], [['SyntaxError', 'top secret'], 1]);
    const [logs, dump, metrics] = [
      JSON.stringify(sandbox().logs),
      system.dump(),
      await system.metrics(),
    ];
    assert.match(logs, /SyntaxError\. With no deadLetter queue it is retried for ever/);
    assert.match(dump.diagnosis.join(), /jobs\.g.*message 1 .*SyntaxError.*for ever/);
    assert.match(metrics, /^spillway_group_stuck_messages\{queue="jobs",group="g"\} 1$/m);
    assert.doesNotMatch(logs + JSON.stringify(dump) + formatDump(dump) + metrics, /secret/);
  });

  describe('dead letters', () => {
    const options = { retries: 2, backoff: AT_ONCE, deadLetter: 'dead' };
    const poison = {
      payload: { n: 1 },
      shardingKey: 'k',
      routingKey: 'r',
      deduplicationKey: 'd',
      metadata: { a: 'b' },
    };

    it('keep the message as it was published, with the error, and let its key go on', async () => {
      const { jobs, dead } = await open();
      const calls = [];
      await jobs.publish(poison);
      await jobs.publish({ payload: { n: 0 }, shardingKey: 'k' });
      const handler = ({ payload }) => {
        calls.push(payload.n);
        if (payload.n > 0 && payload.n++) throw new RangeError('too many');
      };
      jobs.consume('g', handler, options);
      await caughtUp(jobs);
      assert.deepEqual(calls, [1, 1, 1, 0]);
      const [{ payload, routingKey, shardingKey, metadata }, ...others] = await readAll(dead);
      assert.deepEqual([payload, routingKey, shardingKey, others], [{ n: 1 }, 'r', 'k', []]);
      assert.deepEqual(metadata, {
        a: 'b',
        'spillway.queue': 'jobs',
        'spillway.group': 'g',
        'spillway.shard': 'core-1',
        'spillway.id': '1',
        'spillway.attempts': '3',
        'spillway.error': 'RangeError: too many',
        'spillway.deduplicationKey': 'd',
      });
    });

    it('are stored before the commit, and once however often their message is delivered', async () => {
      const faults = new FaultyDisk();
      const { jobs, dead } = await open({}, { ports: { disk: faults.disk } });
      const restore = faults.fail('write', /dead.*\.seg$/);
      let calls = 0;
      await jobs.publish(poison);
      jobs.consume('g', () => assert.fail(`call ${++calls}`), options);
      await until(() => calls > 5);
      assert.equal(await lagOf(jobs), 1);
      restore();
      await caughtUp(jobs);
      await jobs.group('g').seek('start');
      await caughtUp(jobs);
      assert.equal((await dead.stats()).messages, 1);
    });

    it('take a payload that the schema refuses', async () => {
      const { system, jobs, dead } = await open();
      const handled = [];
      await publishAll(jobs, 'k', ['1', true, '3']);
      const typed = system.queue('jobs', { schema: z.string().transform(Number) });
      typed.consume(
        'g',
        ({ payload }, { attempt }) => (attempt === 1 ? assert.fail() : handled.push(payload)),
        options,
      );
      await caughtUp(jobs);
      assert.deepEqual(
        [handled, (await readAll(dead)).map(({ payload }) => payload)],
        [[1, 3], [true]],
      );
    });

    it('are redriven once, to their own group alone, past deduplication and across a restart', async () => {
      const config = { sharding: TWO_SHARDS };
      let { system, jobs } = await open(config);
      await jobs.publish(poison);
      await publishNumbers(jobs, 6);
      for (const group of ['g', 'other']) {
        const worker = jobs.consume(group, () => assert.fail(), options);
        await until(async () => (await lagOf(jobs, group)) === 0);
        await worker.close();
      }
      assert.equal(await jobs.group('g').redrive('dead'), 7);
      await system.close();
      ({ jobs } = await open(config));
      assert.equal(await jobs.group('g').redrive('dead'), 0);
      assert.deepEqual(
        [await lagOf(jobs), await lagOf(jobs, 'other'), (await readAll(jobs)).length],
        [7, 0, 7],
      );
      const seen = [];
      jobs.consume('g', (message) => seen.push(message));
      await caughtUp(jobs);
      const { payload, shardingKey, routingKey, deduplicationKey, metadata } = seen.find(
        (one) => one.routingKey,
      );
      assert.deepEqual(
        [seen.length, { payload, shardingKey, routingKey, deduplicationKey, metadata }],
        [7, poison],
      );
      await assert.rejects(jobs.publish(poison), failure('DUPLICATE'));
      assert.equal((await drain(jobs, {}, 'new')).length, 7);
    });

    it('are redriven only as far as they fit, also where the oldest may be dropped', async () => {
      const retention = { max_bytes: 30, overflow: 'drop_oldest' };
      const { jobs } = await open({ queue: { retention } });
      const payloads = range(8).map((n) => String(n).repeat(10));
      const worker = jobs.consume('g', () => assert.fail(), options);
      for (const payload of payloads) await jobs.publish({ payload }).then(() => caughtUp(jobs));
      await worker.close();
      const redriven = [];
      for (let round = 0; round < 2; round++) {
        await assert.rejects(
          jobs.group('g').redrive('dead'),
          failure('QUEUE_FULL', /letter core-1:\d of "dead", after 3\..*the rest/),
        );
        redriven.push(...(await drain(jobs)));
      }
      assert.equal(await jobs.group('g').redrive('dead'), 2);
      assert.deepEqual([...redriven, ...(await drain(jobs))], payloads);
    });

    it('are redriven until their queue is deleted, which the error then names', async () => {
      const { system, jobs } = await open();
      const worker = jobs.consume('g', () => assert.fail(), options);
      await publishNumbers(jobs, 300);
      await caughtUp(jobs);
      await worker.close();
      const redriving = assert.rejects(jobs.group('g').redrive('dead'), failure('UNKNOWN_QUEUE'));
      await jobs.stats();
      await system.deleteQueue('dead');
      await redriving;
    });

    it('give a message that is itself a letter its own metadata back', async () => {
      const { jobs, dead } = await open();
      const metadata = { a: 'b', 'spillway.queue': 'first', 'spillway.own.id': '7' };
      await jobs.publish({ payload: 1, metadata });
      const worker = jobs.consume('g', () => assert.fail(), options);
      await caughtUp(jobs);
      await worker.close();
      const [letter] = await readAll(dead);
      assert.deepEqual(
        [letter.metadata['spillway.queue'], letter.metadata['spillway.own.queue']],
        ['jobs', 'first'],
      );
      await jobs.group('g').redrive('dead');
      const seen = await new Promise((resolve) => jobs.consume('g', resolve));
      assert.deepEqual(seen.metadata, metadata);
    });

    it('come back when a redriven message fails again, and wait for the next redrive', async () => {
      const { jobs, dead } = await open();
      await publishNumbers(jobs, 150);
      jobs.consume('g', () => assert.fail(), { ...options, retries: 0 });
      await caughtUp(jobs);
      assert.equal(await jobs.group('g').redrive('dead'), 150);
      await caughtUp(jobs);
      assert.equal((await dead.stats()).messages, 300);
    });
  });

  it('rebalances once when a member joins slow handlers, and never pauses what stays', async () => {
    const { system, jobs } = await open();
    const slow = gate();
    const handled = [];
    const handler =
      (name) =>
      async ({ payload, partition }) => {
        if (partition >= 2 && name === 'first') await slow.opened;
        handled.push({ name, partition, payload });
      };
    for (const key of KEYS) await publishAll(jobs, key, range(5));
    const first = jobs.consume('g', handler('first'));
    await until(() => handled.length === 10);
    const second = jobs.consume('g', handler('second'));
    await until(() => first.partitions.length === 2);
    await publishAll(jobs, KEYS[0], range(5, 5));
    await until(() => handled.length === 15);
    assert.deepEqual(second.partitions, []);
    slow.open();
    await caughtUp(jobs);
    const of = (partition) =>
      handled
        .filter((one) => one.partition === partition)
        .map(({ name, payload }) => name[0] + payload);
    assert.deepEqual([of(2), of(3)], Array(2).fill(['f0', 's1', 's2', 's3', 's4']));
    assert.equal(groupDetails(system).rebalances, 2);
  });

  it('aborts the signal of a handler that runs past maxProcessingTime, and counts nothing of it', async () => {
    const clock = new ManualClock();
    const { jobs } = await open({}, { ports: { clock } });
    const [gates, signals] = [[gate(), gate()], []];
    await jobs.publish({ payload: 1 });
    jobs.consume('g', (_, { signal }) => gates[signals.push(signal) - 1].opened, {
      maxProcessingTime: 1000,
    });
    await until(() => clock.advance(0).then(() => signals.length === 1));
    clock.block(60_000);
    await clock.advance(900);
    assert.equal(signals[0].aborted, false);
    await clock.advance(300);
    assert.equal(signals[0].reason.code, 'FENCED');
    await until(() => clock.advance(0).then(() => signals.length === 2));
    gates[0].open();
    await clock.advance(0);
    assert.equal(await lagOf(jobs), 1);
    gates[1].open();
    await caughtUp(jobs);
  });

  it('aborts its handlers when the group crashes, and joins again by itself', async () => {
    const { system, jobs } = await open();
    const signals = [];
    await jobs.publish({ payload: 1 });
    jobs.consume('g', (_, { signal }) => (signals.push(signal) === 1 ? gate().opened : undefined));
    await until(() => signals.length === 1);
    crashActor(system, 'spillway/orchestrator/jobs.g');
    await caughtUp(jobs);
    assert.deepEqual(
      signals.map(({ aborted }) => aborted),
      [true, false],
    );
  });

  it('is not evicted when the host really blocks its event loop past sync_timeout', async () => {
    const { system, jobs } = await open({ orchestrator: { sync_timeout: 0.2 } });
    const handled = [];
    await publishNumbers(jobs, 3, { keys: 1 });
    jobs.consume('g', async ({ payload }) => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
      await new Promise(setImmediate);
      handled.push(payload);
    });
    await caughtUp(jobs);
    assert.deepEqual([handled, groupDetails(system).evictions], [[0, 1, 2], 0]);
  });

  it('pauses and resumes, and hands partitions over while paused', async () => {
    const { system, jobs } = await open();
    const handled = [];
    const worker = jobs.consume('g', ({ payload }) => handled.push(payload));
    worker.pause();
    await jobs.publishBatch(range(40).map((payload) => ({ payload })));
    await until(() => groupDetails(system)?.members[0]?.uncommitted === 40);
    jobs.consume('g', () => undefined);
    await until(async () => (await lagOf(jobs)) === 20);
    assert.deepEqual([handled, worker.paused], [[], true]);
    worker.resume();
    await caughtUp(jobs);
    assert.equal(handled.length, 20);
  });

  it('closes after its running handlers, with all that they did committed', async () => {
    const { system, jobs } = await open({ orchestrator: { partitions: 1 } });
    const slow = gate();
    const handled = [];
    await publishNumbers(jobs, 60, { keys: 3 });
    const worker = jobs.consume(
      'g',
      async ({ payload }) =>
        handled.push(
          payload === 0 || payload === 7 || payload === 8
            ? await slow.opened.then(() => payload)
            : payload,
        ),
      { concurrency: 3 },
    );
    await until(() => handled.length === 4);
    const closing = worker.close();
    slow.open();
    await closing;
    assert.deepEqual(
      [sorted(handled), await lagOf(jobs), assignment(system)],
      [[0, 1, 2, 4, 5, 7, 8], 53, []],
    );
    assert.equal(
      system.dump().memory.holders.some(({ holder }) => holder === 'jobs.g'),
      false,
    );
  });

  for (const ending of ['a restart', 'a rebalance']) {
    it(`hands nothing that it finished out of turn to the next holder, over ${ending}`, async () => {
      const config = { orchestrator: { partitions: 2 } };
      let { system, jobs } = await open(config);
      const handled = [];
      await publishAll(jobs, KEYS[2], ['A1', 'A2']);
      await publishAll(jobs, KEYS[3], ['B1', 'B2', 'B3']);
      const stuckOnA = ({ payload }) =>
        payload[0] === 'A' ? assert.fail() : handled.push(payload);
      const worker = jobs.consume('g', stuckOnA, { concurrency: 4 });
      await until(() => handled.length === 3);
      worker.pause();
      if (ending === 'a restart') {
        await system.close();
        ({ jobs } = await open(config));
        assert.equal(await lagOf(jobs), 2);
      }
      jobs.consume('g', ({ payload }) => handled.push(payload));
      await caughtUp(jobs);
      await publishAll(jobs, KEYS[3], ['B4']);
      await caughtUp(jobs);
      assert.deepEqual(handled, ['B1', 'B2', 'B3', 'A1', 'A2', 'B4']);
    });
  }

  it('buries a message whose handler never ends, and repeats none that are done', async () => {
    const clock = new ManualClock();
    const { jobs, dead } = await open({ orchestrator: { partitions: 1 } }, { ports: { clock } });
    const [calls, errors] = [[], []];
    await publishAll(jobs, 'a', ['hangs', 'after']);
    await publishAll(jobs, 'b', ['beside']);
    const handler = async ({ payload }, { attempt }) => {
      calls.push(`${payload} ${attempt}`);
      if (payload === 'hangs') await gate().opened;
    };
    const onError = ({ message }) => errors.push(message);
    jobs.consume('g', handler, {
      concurrency: 2,
      maxProcessingTime: 100,
      retries: 1,
      deadLetter: 'dead',
      onError,
    });
    await until(() => clock.advance(10).then(async () => (await lagOf(jobs)) === 0));
    assert.deepEqual(calls, ['hangs 1', 'beside 1', 'hangs 2', 'after 1']);
    assert.match((await readAll(dead))[0].metadata['spillway.error'], /maxProcessingTime/);
    assert.equal(errors.length, 2);
  });

  it('lets a running handler finish, and publish, when the system closes', async () => {
    let { system, jobs, dead } = await open();
    const [started, slow] = [gate(), gate()];
    await jobs.publish({ payload: 1 });
    jobs.consume('g', async () => [
      started.open(),
      await slow.opened,
      await dead.publish({ payload: 'late' }),
    ]);
    await started.opened;
    const closing = system.close();
    assert.throws(() => jobs.consume('g', () => undefined), failure('CLOSED'));
    slow.open();
    await closing;
    ({ jobs, dead } = await open());
    assert.deepEqual([await lagOf(jobs), (await dead.stats()).messages], [0, 1]);
  });

  for (const ending of ['throws', 'returns']) {
    it(`closes at an abort, and neither commits nor buries for a handler that then ${ending}`, async () => {
      const { jobs, dead } = await open();
      const controller = new AbortController();
      await jobs.publishBatch([{ payload: 1 }, { payload: 2 }], { shardingKey: 'k' });
      const handler = async ({ payload }, { signal }) => {
        await null;
        if (payload === 2) controller.abort();
        if (ending === 'throws') signal.throwIfAborted();
      };
      const options = { signal: controller.signal, retries: 0, deadLetter: 'dead' };
      await jobs.consume('g', handler, options).done;
      assert.deepEqual([await drain(jobs), (await dead.stats()).messages], [[2], 0]);
    });
  }

  it('has its group for a redrive or a seek that follows it at once', async () => {
    const { jobs } = await open();
    jobs.consume('redriven', () => undefined);
    assert.equal(await jobs.group('redriven').redrive('dead'), 0);
    await jobs.publish({ payload: 'skipped' });
    const handled = [];
    const worker = jobs.consume('moved', ({ payload }) => handled.push(payload));
    worker.pause();
    await jobs.group('moved').seek('end');
    await jobs.publish({ payload: 'handled' });
    worker.resume();
    await until(async () => (await lagOf(jobs, 'moved')) === 0);
    assert.deepEqual(handled, ['handled']);
  });

  it('refuses bad options at the call, and ends with a failure that no retry can mend', async () => {
    const { jobs } = await open();
    const consume = (options) => jobs.consume('g', () => undefined, options);
    assert.throws(() => jobs.consume('g'), failure('INVALID_REQUEST', /handler/));
    assert.throws(() => consume({ concurrency: 0 }), failure('INVALID_REQUEST', /concurrency/));
    assert.throws(
      () => consume({ deadLetter: 'jobs' }),
      failure('INVALID_REQUEST', /another queue/),
    );
    assert.throws(() => consume({ deadLetter: 'nope' }), failure('UNKNOWN_QUEUE'));
    assert.throws(() => consume({ from: 'latest' }), failure('CURSOR_INVALID'));
    await drain(jobs, { routingKey: 'a' });
    await assert.rejects(consume({}).done, failure('INVALID_REQUEST', /same filter/));
  });
});
