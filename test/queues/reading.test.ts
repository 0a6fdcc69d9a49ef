import assert from 'node:assert/strict';
import { BULKY_SCAN_BYTES, MAX_SHORT_POLLS_BYTES } from '../../protocols/limits.js';
import { ManualClock } from '../support/manual-clock.js';
import { fill, items, MiB, numbersOf, range, startQueue, watch } from '../support/queues.js';
import { payloadsOf, readAll, readPayloads } from '../support/reading.js';
import { failure, nodesOf, until, useSandbox } from '../support/sandbox.js';

describe('polling', () => {
  const sandbox = useSandbox();
  let clock;

  async function startWaiting(options = {}) {
    clock = new ManualClock();
    const { queue } = await startQueue(
      sandbox(),
      { poll_batch_timeout: 1, ...options },
      {},
      { clock },
    );
    return queue;
  }

  /** The poll is open until `delayMs` have passed, and then returns the payloads. */
  async function assertReturnsAfter(poll, delayMs, payloads) {
    const watched = watch(poll);
    await clock.advance(delayMs - 1);
    assert.equal(watched.state, 'pending');
    await clock.advance(1);
    assert.deepEqual(payloadsOf(await poll), payloads);
  }

  it('returns as soon as poll_min_batch messages match', async () => {
    const queue = await startWaiting({ poll_min_batch: 3, latency: 0 });
    const poll = queue.subscribe().poll();
    const watched = watch(poll);
    await queue.publishBatch(items([1, 2]));
    await clock.advance(0);
    assert.equal(watched.state, 'pending');
    await queue.publish({ payload: 3 });
    assert.deepEqual(payloadsOf(await poll), [1, 2, 3]);
  });

  it('returns at most poll_max_batch, which a reader can only narrow', async () => {
    const queue = await startWaiting({ poll_max_batch: 4 });
    await queue.publishBatch(items(range(9)));
    const first = async (options) => payloadsOf(await queue.subscribe(options).poll());
    assert.deepEqual(await first({}), range(4));
    assert.deepEqual(await first({ maxBatch: 2 }), range(2));
    assert.deepEqual(await first({ minBatch: 50, maxBatch: 50 }), range(4));
  });

  it('returns empty after poll_batch_timeout', async () => {
    const queue = await startWaiting();
    await assertReturnsAfter(queue.subscribe().poll(), 1000, []);
  });

  it('returns a small batch when its first message is poll_batch_timeout old', async () => {
    const queue = await startWaiting();
    const poll = queue.subscribe().poll();
    await clock.advance(600);
    await queue.publish({ payload: 1 });
    await clock.advance(300);
    await queue.publish({ payload: 2 });
    await assertReturnsAfter(poll, 700, [1, 2]);
    assert.deepEqual(payloadsOf(await queue.subscribe().poll()), [1, 2]);
  });

  it('waits no longer when the wall clock has stepped back', async () => {
    const queue = await startWaiting();
    await queue.publish({ payload: 1 });
    clock.step(-3_600_000);
    await queue.publish({ payload: 2 });
    const poll = queue.subscribe().poll();
    await assertReturnsAfter(poll, 1000, [1, 2]);
    const [first, second] = (await poll).messages;
    assert.equal(second.timestamp, first.timestamp);
  });

  it('keeps wake-ups apart by latency, and never slows a backlog', async () => {
    const queue = await startWaiting({ latency: 50, poll_min_batch: 1, poll_max_batch: 2 });
    const subscription = queue.subscribe();
    const publishDuringPoll = async (payloads) => {
      const poll = subscription.poll();
      await clock.advance(0);
      await queue.publishBatch(items(payloads));
      return { poll };
    };
    assert.deepEqual(payloadsOf(await (await publishDuringPoll([1])).poll), [1]);
    await assertReturnsAfter((await publishDuringPoll([2, 3, 4])).poll, 50, [2, 3]);
    assert.deepEqual(payloadsOf(await subscription.poll()), [4]);
  });

  it('gives way after every poll_yield_every messages', async () => {
    const queue = await startWaiting({ poll_yield_every: 10 });
    await queue.publishBatch([...items(range(500)), { payload: 'last', routingKey: 'r' }]);
    const poll = watch(queue.subscribe({ routingKey: 'r', minBatch: 1 }).poll());
    let turns = 0;
    await until(() => ++turns && poll.state !== 'pending');
    assert.deepEqual(payloadsOf(poll.value), ['last']);
    assert(turns >= 50, `${turns} turns`);
  });

  it('returns on time while messages that do not match keep coming', async () => {
    const queue = await startWaiting({ poll_yield_every: 1 });
    await queue.publishBatch([{ payload: 'wanted', routingKey: 'r' }, ...items(range(20))]);
    const poll = watch(queue.subscribe({ routingKey: 'r' }).poll());
    clock.block(1000);
    for (let round = 0; poll.state === 'pending'; round++) {
      assert(round < 200, 'the poll is still open');
      await queue.publishBatch(items(range(5)));
    }
    assert.deepEqual(payloadsOf(poll.value), ['wanted']);
  });

  const fields = Object.fromEntries(range(13_000, 10_000).map((n) => [`key${n}`, 'x']));
  for (const [what, large] of Object.entries({
    objects: { payload: { ...fields, more: 'x'.repeat(50_000) } },
    metadata: { payload: '', metadata: fields },
  })) {
    it(`counts ${what} four times`, async () => {
      const queue = (await sandbox().start({ queues: ['q'] })).queue('q');
      await queue.publishBatch(range(12).map(() => large));
      assert.equal((await queue.subscribe().poll()).messages.length, 5);
    });

    it(`gives way between messages with large ${what} (in one process)`, async () => {
      const queue = await startWaiting();
      await queue.publishBatch(range(12).map(() => large));
      // Whoever looks at the time finds that the turn is over, however fast the machine is.
      let looks = 0;
      clock.elapsedMs = () => 10 * ++looks;
      const turnsFor = async (maxBatch) => {
        const poll = watch(queue.subscribe({ maxBatch }).poll());
        let turns = 0;
        await until(() => ++turns && poll.state !== 'pending');
        return { turns, count: poll.value.messages.length };
      };
      const [one, most] = [await turnsFor(1), await turnsFor(12)];
      assert.equal(most.count, 5);
      assert(most.turns >= one.turns + 4, `${most.turns} turns, and ${one.turns} for one message`);
    });
  }

  it('answers the first of many polls before it has copied for the last', async () => {
    const { system, queue } = await startQueue(sandbox(), { poll_min_batch: 1 });
    await queue.publish({ payload: 't'.repeat(BULKY_SCAN_BYTES) });
    const handled = () => nodesOf(system, 'QueueShard')[0].handled;
    const before = handled();
    const polls = range(2000).map(async () => payloadsOf(await queue.subscribe().poll())[0].length);
    await Promise.race(polls);
    assert(handled() - before < 1000, `${handled() - before} scans`);
    assert.deepEqual(new Set(await Promise.all(polls)), new Set([BULKY_SCAN_BYTES]));
  });

  it('has only so many polls hold their copies until poll_min_batch (in one process)', async () => {
    const queue = await startWaiting();
    await fill(queue, [0], MiB);
    for (let round = 0; round < 2; round++) {
      const readers = range(40).map(() => queue.subscribe());
      const polls = readers.map((reader) => watch(reader.poll()));
      const early = () => polls.filter(({ value }) => value?.messages.length === 1).length;
      await until(() => early() >= 8);
      await clock.advance(0);
      assert.equal(early(), 40 - MAX_SHORT_POLLS_BYTES / MiB);
      await Promise.all(readers.map((reader) => reader.close()));
    }
  });

  it('caps a batch in bytes, and delivers a message above the cap', async () => {
    const queue = await startWaiting();
    await fill(queue, range(5), MiB);
    await fill(queue, [5], 9 * MiB);
    const subscription = queue.subscribe();
    for (const numbers of [range(4), [4], [5]]) {
      assert.deepEqual(numbersOf((await subscription.poll()).messages), numbers);
    }
  });
});

describe('subscriptions', () => {
  const sandbox = useSandbox();

  it("starts at 'end' as of the call", async () => {
    const { queue } = await startQueue(sandbox());
    await queue.publish({ payload: 'before' });
    const subscription = queue.subscribe({ from: 'end' });
    await queue.publish({ payload: 'after' });
    assert.deepEqual(payloadsOf(await subscription.poll()), ['after']);
  });

  it('starts at a Date, also one that is yet to come', async () => {
    const clock = new ManualClock();
    const { queue } = await startQueue(sandbox(), {}, {}, { clock });
    const startMs = clock.now();
    const early = await queue.subscribe({ from: new Date(startMs + 30) }).poll();
    for (const payload of range(5)) {
      await queue.publish({ payload });
      clock.block(10);
    }
    assert.deepEqual(await readPayloads(queue, { from: new Date(startMs + 20) }), [2, 3, 4]);
    assert.deepEqual(await readPayloads(queue, { from: new Date(-1) }), range(5));
    assert.deepEqual(await readPayloads(queue, { from: early.cursor }), [3, 4]);
  });

  it('goes on from a cursor after a restart', async () => {
    const { queue, restart } = await startQueue(sandbox());
    await queue.publishBatch(items(range(5)));
    const { cursor } = await queue.subscribe({ maxBatch: 2 }).poll();
    assert.deepEqual(await readPayloads((await restart()).queue, { from: cursor }), [2, 3, 4]);
  });

  it('refuses a cursor that is altered, or from another queue or directory', async () => {
    const queues = ['q', 'other'].map((name) => ({ name, poll_batch_timeout: 0 }));
    const here = await sandbox().start({ queues });
    const there = await sandbox().start({ queues, data_dir: `${sandbox().dataDir}-2` });
    const { cursor } = await here.queue('q').subscribe().poll();
    for (const [queue, from] of [
      [here.queue('other'), cursor],
      [there.queue('q'), cursor],
      ...['', cursor.slice(1), cursor + cursor, `B${cursor.slice(1)}`].map((text) => [
        here.queue('q'),
        text,
      ]),
    ]) {
      await assert.rejects(readAll(queue, { from }), failure('CURSOR_INVALID'));
    }
  });

  it('refuses bad options at the call', async () => {
    const { queue } = await startQueue(sandbox());
    for (const options of [
      ...[{ from: 5 }, { from: new Date(NaN) }, { routingKey: [] }, { shardingKey: 1 }],
      ...[{ minBatch: 0 }, { maxBatch: 1.5 }, { signal: {} }, { cursor: 'x' }, null],
    ]) {
      assert.throws(() => queue.subscribe(options), failure('INVALID_REQUEST'));
    }
  });

  it('gives polls that overlap consecutive batches', async () => {
    const { queue } = await startQueue(sandbox());
    await queue.publishBatch(items(range(4)));
    const subscription = queue.subscribe({ maxBatch: 2 });
    const batches = await Promise.all([subscription.poll(), subscription.poll()]);
    assert.deepEqual(batches.flatMap(payloadsOf), range(4));
  });

  it('iterates over a live queue without gaps, repeats or empty batches', async () => {
    const { queue } = await startQueue(sandbox(), { poll_batch_timeout: 0.002 });
    const publishing = fill(queue, range(2000), 2000, 7);
    const seen = [];
    for await (const { messages } of queue.subscribe()) {
      assert(messages.length > 0);
      if (seen.push(...numbersOf(messages)) === 2000) break;
    }
    await publishing;
    assert.deepEqual(seen, range(2000));
  });

  for (const [cause, end] of Object.entries({
    'its signal aborts': ({ controller }) => controller.abort(),
    'it is closed': ({ subscription }) => subscription.close(),
    'the system closes': ({ system }) => system.close(),
  })) {
    it(`ends a waiting iteration when ${cause}`, async () => {
      const { system, queue } = await startQueue(sandbox(), { poll_batch_timeout: 3600 });
      const controller = new AbortController();
      const subscription = queue.subscribe({ signal: controller.signal });
      const next = subscription[Symbol.asyncIterator]().next();
      await until(() => nodesOf(system, 'Router')[0].details.polls === 1);
      await end({ controller, subscription, system });
      assert.equal((await next).done, true);
      await assert.rejects(subscription.poll(), failure('CLOSED'));
    });
  }
});
