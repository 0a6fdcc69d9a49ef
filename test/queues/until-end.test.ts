import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { items, KEY_ON, range, THREE_SHARDS } from '../support/queues.js';
import { payloadsOf } from '../support/reading.js';
import { failure, inSandbox, useSandbox } from '../support/sandbox.js';

describe("a subscription until 'end'", () => {
  const sandbox = useSandbox();
  /** A poll that waited would time the test out. */
  const configOf = (queue = {}) => ({
    queues: [{ name: 'q', poll_batch_timeout: 600, ...queue }],
    sharding: THREE_SHARDS,
  });
  const startQueue = async (queue) => (await sandbox().start(configOf(queue))).queue('q');

  async function readAll(subscription, between = () => undefined) {
    const read = { payloads: [], cursor: undefined };
    for await (const batch of subscription) {
      read.payloads.push(...payloadsOf(batch));
      read.cursor = batch.cursor;
      await between();
    }
    read.payloads.sort((left, right) => left - right);
    return read;
  }

  it('reads what was there at the call while more comes, and its cursor goes on from there', async () => {
    const shape = fc.record({
      before: fc.nat(400),
      maxBatch: fc.integer({ min: 1, max: 30 }),
      routingKey: fc.constantFrom(undefined, '1'),
    });
    const property = fc.asyncProperty(shape, ({ before, ...options }) =>
      inSandbox(async (box) => {
        const queue = (await box.start(configOf({ poll_yield_every: 4 }))).queue('q');
        let count = 0;
        const publish = (more) =>
          Promise.all(
            range(more).map(() =>
              queue.publish({
                payload: count,
                shardingKey: `${count}`,
                routingKey: `${count++ % 7}`,
              }),
            ),
          );
        const wanted = (numbers) => numbers.filter((n) => !options.routingKey || n % 7 === 1);
        await publish(before);
        const first = queue.subscribe({ ...options, until: 'end' });
        const { payloads, cursor } = await readAll(first, () => publish(2 * options.maxBatch));
        assert.deepEqual(payloads, wanted(range(before)));
        assert.deepEqual((await first.poll()).messages, []);
        const rest = await readAll(queue.subscribe({ ...options, from: cursor, until: 'end' }));
        assert.deepEqual(rest.payloads, wanted(range(count).slice(before)));
      }),
    );
    await fc.assert(property, { seed: 5, numRuns: 12 });
  });

  it('ends at once where there is nothing to read', async () => {
    const queue = await startQueue();
    assert.deepEqual((await readAll(queue.subscribe({ until: 'end' }))).payloads, []);
    await queue.publishBatch(items(range(20)));
    for (const options of [
      { from: 'end' },
      { from: new Date(Date.now() + 1e6) },
      { routingKey: 'r' },
    ])
      assert.deepEqual((await readAll(queue.subscribe({ ...options, until: 'end' }))).payloads, []);
  });

  for (const deduplication_mode of ['basic', 'keep_latest']) {
    it(`leaves a loss past its end to the next reader, under ${deduplication_mode}`, async () => {
      const retention = { consumed: true, min_age: 0 };
      const queue = await startQueue({ deduplication_mode, retention });
      await queue.publishBatch(items(range(30)), { shardingKey: KEY_ON.a });
      await queue.publish({ payload: 30, shardingKey: KEY_ON.b });
      const subscription = queue.subscribe({ until: 'end', maxBatch: 10 });
      const early = [await subscription.poll(), await subscription.poll()].flatMap(payloadsOf);
      await queue.publishBatch(items(range(3, 31)), { shardingKey: KEY_ON.b });
      const member = queue.joinGroup('g', { maxBatch: 4 });
      await (await member.poll()).commit();
      await (await member.poll()).commit();
      assert.equal((await queue.stats()).messages, 26);
      const { payloads, cursor } = await readAll(subscription);
      assert.deepEqual(new Set([...early, ...payloads]), new Set(range(31)));
      const next = queue.subscribe({ from: cursor, until: 'end' });
      await assert.rejects(readAll(next), failure('CURSOR_EXPIRED'));
    });
  }

  it('has lost nothing if it had nothing to read', async () => {
    const queue = await startQueue();
    await queue.publishBatch(items(range(5)));
    const { cursor } = await readAll(queue.subscribe({ until: 'end' }));
    const subscription = queue.subscribe({ from: cursor, until: 'end' });
    await queue.stats();
    await queue.publishBatch(items(range(5)));
    await queue.purge();
    assert.deepEqual((await readAll(subscription)).payloads, []);
    await assert.rejects(
      queue.subscribe({ from: subscription.cursor }).poll(),
      failure('CURSOR_EXPIRED'),
    );
  });

  it('reports a loss before its end', async () => {
    const queue = await startQueue();
    await queue.publishBatch(items(range(5)), { shardingKey: KEY_ON.a });
    const subscription = queue.subscribe({ until: 'end', maxBatch: 2 });
    await subscription.poll();
    await queue.purge();
    await assert.rejects(readAll(subscription), failure('CURSOR_EXPIRED'));
  });

  it('misses no key that keep_latest has moved past the end', async () => {
    const queue = await startQueue({ deduplication_mode: 'keep_latest' });
    await queue.publishBatch(range(3).map((n) => ({ payload: n, deduplicationKey: `${n}` })));
    const subscription = queue.subscribe({ until: 'end', maxBatch: 1 });
    assert.deepEqual(payloadsOf(await subscription.poll()), [0]);
    await queue.publish({ payload: 10, deduplicationKey: '1' });
    assert.deepEqual((await readAll(subscription)).payloads, [2, 10]);
  });

  it('ends under keep_latest while keys keep changing, and has seen each', async () => {
    const shape = fc.record({
      keys: fc.integer({ min: 1, max: 60 }),
      maxBatch: fc.integer({ min: 5, max: 30 }),
      changed: fc.infiniteStream(fc.nat()),
    });
    const property = fc.asyncProperty(shape, ({ keys, maxBatch, changed }) =>
      inSandbox(async (box) => {
        const config = configOf({ deduplication_mode: 'keep_latest', poll_yield_every: 4 });
        const queue = (await box.start(config)).queue('q');
        const put = (n) =>
          queue.publish({ payload: n, shardingKey: `${n}`, deduplicationKey: `${n}` });
        await Promise.all(range(keys).map(put));
        let batches = 0;
        const changes = [];
        const change = () => put(changed.next().value % keys);
        const { payloads } = await readAll(
          queue.subscribe({ until: 'end', maxBatch }),
          async () => {
            assert(++batches < 100, 'it does not end');
            await change();
            changes.push(change());
          },
        );
        await Promise.all(changes);
        assert.deepEqual([...new Set(payloads)], range(keys));
      }),
    );
    await fc.assert(property, { seed: 6, numRuns: 15 });
  });

  it('has a cursor past all that its filter passed over', async () => {
    const queue = await startQueue();
    for (const matches of [0, 4, 5]) {
      await queue.publishBatch(
        range(matches + 3).map((n) => ({ payload: n, routingKey: n < matches ? 'r' : 's' })),
      );
      const subscription = queue.subscribe({ until: 'end', routingKey: 'r', maxBatch: 5 });
      assert.equal(subscription.cursor, undefined);
      assert.deepEqual((await readAll(subscription)).payloads, range(matches));
      await queue.purge();
      const next = queue.subscribe({ until: 'end', from: subscription.cursor });
      assert.equal(next.cursor, subscription.cursor);
      assert.deepEqual((await readAll(next)).payloads, []);
    }
  });

  it('keeps its cursor before a batch that a closed loop did not get', async () => {
    const queue = await startQueue();
    await queue.publishBatch(items(range(5)));
    const subscription = queue.subscribe({ until: 'end', maxBatch: 2 });
    const iterator = subscription[Symbol.asyncIterator]();
    const { value } = await iterator.next();
    const dropped = assert.rejects(iterator.next(), failure('CLOSED'));
    await Promise.resolve();
    await Promise.all([dropped, subscription.close()]);
    assert.equal(subscription.cursor, value.cursor);
  });

  it('reads no more after the end, and lets go of its signal', async () => {
    const queue = await startQueue({ deduplication_mode: 'keep_latest' });
    await queue.publishBatch(items(range(3)));
    const stop = new AbortController();
    const subscription = queue.subscribe({ until: 'end', signal: stop.signal });
    const { cursor } = await readAll(subscription);
    await queue.publish({ payload: 3 });
    stop.abort();
    assert.deepEqual(await subscription.poll(), { messages: [], cursor });
  });

  it('fails if it is closed before the end, unless its reader has left', async () => {
    const system = await sandbox().start(configOf());
    const queue = system.queue('q');
    await queue.publishBatch(items(range(5)));
    const subscribe = (options) => queue.subscribe({ until: 'end', maxBatch: 1, ...options });
    const stop = new AbortController();
    const aborted = readAll(subscribe({ signal: stop.signal }), () => stop.abort('late'));
    await assert.rejects(aborted, { code: 'CLOSED', message: /before it had read/, cause: 'late' });
    const resumed = subscribe({ from: (await subscribe().poll()).cursor });
    await Promise.all([assert.rejects(resumed.poll(), failure('CLOSED')), resumed.close()]);
    assert.equal((await Readable.from(subscribe()).take(2).toArray()).length, 2);
    const iterator = subscribe()[Symbol.asyncIterator]();
    const [waiting] = await Promise.all([iterator.next(), iterator.return()]);
    assert.equal(waiting.done, true);
    await assert.rejects(
      readAll(subscribe(), () => system.close()),
      failure('CLOSED'),
    );
  });

  it('reads all of it beside readers that keep a connection full', async () => {
    const queue = await startQueue();
    await queue.publishBatch(
      range(8).map((n) => ({ payload: n, metadata: { fill: 'x'.repeat(250_000) } })),
    );
    const readers = range(60).map(() => readAll(queue.subscribe({ until: 'end' })));
    for (const { payloads } of await Promise.all(readers)) assert.deepEqual(payloads, range(8));
  });
});
