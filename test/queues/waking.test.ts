import assert from 'node:assert/strict';
import fc from 'fast-check';
import { IDLE_SCAN_SPACING_MS, PATIENT_POLL_MS } from '../../protocols/limits.js';
import { crashActor } from '../support/crash.js';
import { ManualClock } from '../support/manual-clock.js';
import { items, KEY_ON, KiB, range, startQueue, THREE_SHARDS } from '../support/queues.js';
import { inSandbox, nodesOf, until, useSandbox } from '../support/sandbox.js';

/** On a clock that stands, so that only a wake-up can end a poll. */
async function startStill(sandbox, options = {}, config = {}) {
  const clock = new ManualClock();
  const waiting = { poll_batch_timeout: 60, poll_min_batch: 1, latency: 0, ...options };
  const { system, queue } = await startQueue(sandbox, waiting, config, { clock });
  const asleep = async (count) => {
    await until(() => nodesOf(system, 'Router')[0].details.polls === count);
    await clock.advance(0);
  };
  return { system, queue, clock, asleep };
}

/** The payloads that a reader has had so far, and then its failure. */
function follow(reader) {
  const seen = [];
  (async () => {
    for await (const { messages } of reader) seen.push(...messages.map(({ payload }) => payload));
  })().catch((error) => seen.push(error));
  return seen;
}

async function scansOf(system) {
  const line = /^spillway_requests_total\{role="storage",method="scan"\} (\d+)/m;
  return Number(line.exec(await system.metrics())[1]);
}

describe('many waiting readers (in one process)', () => {
  const sandbox = useSandbox();

  for (const [field, shared] of [
    ['routingKey', {}],
    ['shardingKey', {}],
    ['routingKey', { shardingKey: 'all' }],
    ['shardingKey', { routingKey: 'all' }],
  ]) {
    it(`are not woken by a message with another ${field}, beside ${JSON.stringify(shared)}`, async () => {
      const { system, queue, asleep } = await startStill(sandbox());
      const seen = range(50).map((key) =>
        follow(queue.subscribe({ ...shared, [field]: `k${key}` })),
      );
      await asleep(50);
      const before = await scansOf(system);
      for (const key of ['nobody', 'k7', undefined]) {
        await queue.publish({ payload: `for ${key}`, ...shared, [field]: key });
        await asleep(50);
      }
      assert.deepEqual(
        seen,
        range(50).map((key) => (key === 7 ? ['for k7'] : [])),
      );
      // One finds the message, and the next poll's finds the end.
      assert.equal((await scansOf(system)) - before, 2);
    });
  }

  it("are not woken by a message of another member's partition", async () => {
    const config = { orchestrator: { rebalance_timeout: 0 } };
    const { system, queue, clock, asleep } = await startStill(sandbox(), {}, config);
    const members = range(10).map(() => queue.joinGroup('g'));
    const seen = members.map(follow);
    await until(async () => {
      await clock.advance(0);
      return members.every(({ partitions }) => partitions.length === 1);
    });
    await asleep(10);
    const before = await scansOf(system);
    await queue.publish({ payload: 'one' });
    await until(() => seen.flat().length > 0);
    await asleep(10);
    assert.deepEqual(seen.flat(), ['one']);
    assert.equal((await scansOf(system)) - before, 2);
  });

  it('do not all poll again at once when they have been idle', async () => {
    const options = { poll_batch_timeout: 0 };
    const { system, queue, clock, asleep } = await startStill(sandbox(), options);
    for (const key of range(100)) follow(queue.subscribe({ routingKey: `k${key}` }));
    await asleep(100);
    const scans = [await scansOf(system)];
    for (const delayMs of [PATIENT_POLL_MS + 49.5 * IDLE_SCAN_SPACING_MS, 100]) {
      await clock.advance(delayMs);
      scans.push(await scansOf(system));
    }
    assert.deepEqual(scans, [100, 150, 200]);
  });

  it('keep ahead of retention while they sleep', async () => {
    const retention = { max_bytes: 4 * KiB, overflow: 'drop_oldest' };
    const { queue, asleep } = await startStill(sandbox(), { retention });
    const seen = range(10).map((key) => follow(queue.subscribe({ routingKey: `k${key}` })));
    const cursor = queue.subscribe({ routingKey: 'late' });
    const poll = cursor.poll();
    for (let count = 0; count < 20; count++) {
      await asleep(11);
      await queue.publish({ payload: Buffer.alloc(KiB), routingKey: 'nobody' });
    }
    await asleep(11);
    await cursor.close();
    const late = follow(queue.subscribe({ routingKey: 'late', from: (await poll).cursor }));
    await queue.publishBatch(['k3', 'late'].map((key) => ({ payload: key, routingKey: key })));
    await until(() => seen[3].length > 0 && late.length > 0);
    assert.deepEqual([...seen.flat(), ...late], ['k3', 'late']);
  });

  it('are told when retention drops what nobody has looked at', async () => {
    const { queue, clock, asleep } = await startStill(sandbox(), { latency: 50 });
    const seen = range(10).map((key) => follow(queue.subscribe({ routingKey: `k${key}` })));
    await asleep(10);
    await queue.publish({ payload: 'first', routingKey: 'nobody' });
    await asleep(10);
    await queue.publish({ payload: 'dropped', routingKey: 'k3' });
    await queue.purge();
    await clock.advance(50);
    assert.deepEqual(
      seen.map(([error]) => error?.code),
      range(10).map(() => 'CURSOR_EXPIRED'),
    );
  });

  it('are found among more keys than one look reports', async () => {
    const { queue, asleep } = await startStill(sandbox());
    const keyOf = (number) => `${number}`.padEnd(4 * KiB, '.');
    const seen = range(10).map((key) => follow(queue.subscribe({ routingKey: keyOf(30 * key) })));
    await asleep(10);
    await queue.publishBatch(range(300).map((key) => ({ payload: key, routingKey: keyOf(key) })));
    await until(() => seen.flat().length === 10);
    assert.deepEqual(
      seen,
      range(10).map((key) => [30 * key]),
    );
  });

  it('wake for a message that came while they read another shard', async () => {
    const config = { sharding: THREE_SHARDS };
    const { queue, asleep } = await startStill(sandbox(), { poll_yield_every: 1 }, config);
    await queue.publishBatch(items(range(1000)), { shardingKey: KEY_ON.c });
    const seen = follow(queue.subscribe({ routingKey: 'r' }));
    await asleep(1);
    await queue.publish({ payload: 'behind it', routingKey: 'r', shardingKey: KEY_ON.a });
    await until(() => seen.length > 0);
    assert.deepEqual(seen, ['behind it']);
  });

  it('wake after their shard has crashed', async () => {
    const { system, queue, clock, asleep } = await startStill(sandbox());
    const seen = range(10).map((key) => follow(queue.subscribe({ routingKey: `k${key}` })));
    await asleep(10);
    crashActor(system, nodesOf(system, 'QueueShard')[0].path);
    const published = queue.publish({ payload: 'after', routingKey: 'k3' });
    await until(async () => (await clock.skipPause(1000), seen[3].length > 0));
    await published;
    assert.deepEqual(seen.flat(), ['after']);
  });
});

describe('readers with any filters, beside any publishers', () => {
  const routingKey = fc.constantFrom(...'abcdef');
  const shardingKey = fc.constantFrom(...Object.values(KEY_ON), 'x', 'y');
  const some = (key) => fc.array(key, { minLength: 1, maxLength: 3 });
  const filter = fc.record(
    { routingKey: some(routingKey), shardingKey: some(shardingKey) },
    { requiredKeys: [] },
  );
  const burst = fc.array(fc.record({ routingKey, shardingKey }), { minLength: 1, maxLength: 8 });

  it('each get their messages, without a timeout', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(filter, { minLength: 30, maxLength: 40 }),
        fc.array(fc.tuple(burst, fc.nat(3)), { minLength: 10, maxLength: 30 }),
        fc.constantFrom({}, { sharding: THREE_SHARDS }),
        fc.constantFrom(1, 512),
        (filters, bursts, config, poll_yield_every) =>
          inSandbox(async (sandbox) => {
            const { queue } = await startStill(sandbox, { poll_yield_every }, config);
            const seen = filters.map((one) => follow(queue.subscribe(one)));
            const sent = [];
            for (const [messages, turns] of bursts) {
              const publish = (keys) => queue.publish({ ...keys, payload: sent.push(keys) - 1 });
              await Promise.all(messages.map(publish));
              for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
            }
            const passes = (one, index) =>
              Object.entries(one).every(([field, keys]) => keys.includes(sent[index][field]));
            const wanted = filters.map((one) => range(sent.length).filter((n) => passes(one, n)));
            await until(() => seen.every(({ length }, index) => length >= wanted[index].length));
            assert.deepEqual(
              seen.map((payloads) => payloads.toSorted((left, right) => left - right)),
              wanted,
            );
          }),
      ),
      { numRuns: 20, seed: 1, endOnFailure: true },
    ));
});
