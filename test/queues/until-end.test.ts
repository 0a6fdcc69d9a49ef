import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { items, range, THREE_SHARDS } from '../support/queues.js';
import { failure, inSandbox, useSandbox } from '../support/sandbox.js';

const payloadsOf = ({ messages }) => messages.map(({ payload }) => payload);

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

  it('misses no key that keep_latest has moved past the end', async () => {
    const queue = await startQueue({ deduplication_mode: 'keep_latest' });
    await queue.publishBatch(range(3).map((n) => ({ payload: n, deduplicationKey: `${n}` })));
    const subscription = queue.subscribe({ until: 'end', maxBatch: 1 });
    assert.deepEqual(payloadsOf(await subscription.poll()), [0]);
    await queue.publish({ payload: 10, deduplicationKey: '1' });
    assert.deepEqual((await readAll(subscription)).payloads, [2, 10]);
  });

  it('fails if it is closed before the end, unless its reader has left', async () => {
    const system = await sandbox().start(configOf());
    const queue = system.queue('q');
    await queue.publishBatch(items(range(5)));
    const subscribe = (options) => queue.subscribe({ until: 'end', maxBatch: 1, ...options });
    const stop = new AbortController();
    const aborted = readAll(subscribe({ signal: stop.signal }), () => stop.abort());
    await assert.rejects(aborted, failure('CLOSED'));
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
