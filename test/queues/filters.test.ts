import assert from 'node:assert/strict';
import fc from 'fast-check';
import { FaultyDisk } from '../support/faulty-disk.js';
import { KiB, numbered, numbersOf, oneQueue, range, startQueue } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { failure, useSandbox } from '../support/sandbox.js';

const COUNT = 1200;

/** Several segments. Message `n` has the routing key `r<n % 400>` and the sharding key `s<n % 3>`. */
function publishKeyed(queue) {
  const publish = (number) =>
    queue.publish({
      payload: numbered(number, 4 * KiB),
      routingKey: `r${number % 400}`,
      shardingKey: `s${number % 3}`,
    });
  return Promise.all(range(COUNT).map(publish));
}

const read = async (queue, filter) => numbersOf(await readAll(queue, filter));

describe('filters', () => {
  const sandbox = useSandbox();

  it('match a routing key, a sharding key, both, and lists', async () => {
    const first = await startQueue(sandbox());
    await publishKeyed(first.queue);
    await first.queue.publish({ payload: numbered(COUNT, 4), routingKey: '' });
    await first.queue.publish({ payload: numbered(COUNT + 1, 4) });
    const check = async ({ queue }) => {
      assert.deepEqual(await read(queue, { routingKey: 'r7' }), [7, 407, 807]);
      assert.deepEqual(await read(queue, { routingKey: '' }), [COUNT]);
      assert.deepEqual(await read(queue, { routingKey: 'r' }), []);
      assert.deepEqual(
        await read(queue, { shardingKey: 's1' }),
        range(COUNT / 3).map((number) => 3 * number + 1),
      );
      const both = { routingKey: ['r9', 'r7', 'r7'], shardingKey: ['s0', 's2'] };
      assert.deepEqual(await read(queue, both), [9, 407, 807, 809]);
    };
    await check(first);
    await check(await first.restart());
  });

  it('select exactly the listed keys, for lists of any length and keys that are alike', async () => {
    const keys = ['', 'a', 'b', 'aa', 'ab', 'ba', 'é', 'e', 'éa', 'a'.repeat(300)];
    const given = [undefined, ...keys];
    const sent = given.flatMap((routingKey) =>
      given.map((shardingKey) => ({ routingKey, shardingKey })),
    );
    const { queue } = await startQueue(sandbox());
    await Promise.all(sent.map((one, n) => queue.publish({ ...one, payload: numbered(n, 8) })));
    const list = fc.option(fc.shuffledSubarray(keys, { minLength: 1 }), { nil: undefined });
    const filters = fc.record({ routingKey: list, shardingKey: list });
    const property = fc.asyncProperty(filters, async (filter) => {
      const wanted = range(sent.length).filter((number) =>
        Object.entries(filter).every(
          ([field, some]) => some?.includes(sent[number][field]) ?? true,
        ),
      );
      assert.deepEqual(await read(queue, { ...filter }), wanted);
    });
    await fc.assert(property, { seed: 7, numRuns: 100 });
  });

  it('leave a closed loop with a cursor past what they passed over', async () => {
    const { queue } = await startQueue(sandbox());
    await queue.publishBatch(range(50).map((payload) => ({ payload, routingKey: 'other' })));
    const subscription = queue.subscribe({ routingKey: 'wanted' });
    const waiting = subscription[Symbol.asyncIterator]().next();
    await queue.stats();
    await subscription.close();
    assert.equal((await waiting).done, true);
    assert.deepEqual(await readAll(queue, { from: subscription.cursor }), []);
  });

  it('read only the blocks that may match', async () => {
    const faulty = new FaultyDisk();
    const first = await startQueue(sandbox(), {}, {}, { disk: faulty.disk });
    await publishKeyed(first.queue);
    const { queue } = await first.restart();
    let reads = 0;
    faulty.on('read', /\.seg$/, (real, ...args) => (reads++, real(...args)));
    assert.deepEqual(await read(queue, { routingKey: 'r7' }), [7, 407, 807]);
    assert(reads >= 3 && reads <= 6, `${reads} reads`);
  });

  it('can be enabled later, for old messages too, and never disabled again', async () => {
    const disabled = { disabled_filters_by: ['routing_key'] };
    const first = await startQueue(sandbox(), disabled);
    await publishKeyed(first.queue);
    assert.throws(() => first.queue.subscribe({ routingKey: 'r7' }), failure('FILTER_DISABLED'));
    assert.equal((await read(first.queue, { shardingKey: 's1' })).length, COUNT / 3);

    const { system, queue, restart } = await first.restart({ disabled_filters_by: [] });
    assert.deepEqual(await read(queue, { routingKey: 'r7' }), [7, 407, 807]);
    const refused = failure('CONFIG_INVALID', /routing_key/);
    await assert.rejects(system.reload(sandbox().config(oneQueue(disabled))), refused);
    await assert.rejects(restart(disabled), refused);
  });
});
