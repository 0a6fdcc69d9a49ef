import assert from 'node:assert/strict';
import { runInNewContext } from 'node:vm';
import { startQueue } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { failure, useSandbox } from '../support/sandbox.js';

const VALUES = [
  '({ a: [1, { b: null }] })',
  '[new Date(5), new Set([new Date(6)])]',
  'new Map([[{ key: [1] }, new Map([[1, 2n]])]])',
  '({ 1: new Float64Array([0.5]), 2: new Uint8Array([1]), 3: new BigInt64Array([2n]) })',
];
const here = (code) => new Function(`return ${code}`)();

describe('values of another realm, as Node gives them to a test under Jest', () => {
  const sandbox = useSandbox();

  it('come back equal from a queue', async () => {
    const { queue } = await startQueue(sandbox());
    for (const code of [...VALUES, 'new Uint8Array([7])'])
      await queue.publish(runInNewContext(`({ payload: ${code}, metadata: { from: 'afar' } })`));
    await queue.publish({ payload: { ours: Buffer.of(1), theirs: runInNewContext(VALUES[1]) } });
    const messages = await readAll(queue);
    assert.deepEqual(
      messages.map(({ payload }) => payload),
      [...VALUES.map(here), Buffer.of(7), { ours: Buffer.of(1), theirs: here(VALUES[1]) }],
    );
    assert.deepEqual(messages[0].metadata, { from: 'afar' });
  });

  it('come back equal from an operator', async () => {
    const system = await sandbox().start();
    const sorted = system.spill.sort(
      VALUES.map((code) => runInNewContext(code)),
      { key: () => 0 },
    );
    const items = [];
    for await (const item of sorted) items.push(item);
    assert.deepEqual(items, VALUES.map(here));
  });

  it('are refused where one of this realm is', async () => {
    const { queue } = await startQueue(sandbox());
    for (const code of [
      'new (class Object {})()',
      'new (class extends Map {})()',
      'Object.create({ constructor: Object })',
      'Object.create(Date.prototype)',
      '/a/',
      '[new Date(NaN)]',
      '[1, , 2]',
    ]) {
      await assert.rejects(
        queue.publish({ payload: runInNewContext(code) }),
        failure('INVALID_REQUEST', /would not come back equal/),
        code,
      );
    }
  });

  it('are refused with the advice to spread them only where that loses nothing', async () => {
    const { queue } = await startQueue(sandbox());
    for (const [code, advised] of [
      ['Object.create(Object.create(null))', true],
      ['new Error()', false],
      ['new WeakMap()', false],
    ]) {
      const value = runInNewContext(code);
      for (const message of [{ payload: value }, { payload: 1, metadata: value }])
        await assert.rejects(
          queue.publish(message),
          ({ message }) => message.includes('...object') === advised,
        );
    }
  });

  it('name the time to read from, as it is at the call', async () => {
    const { queue } = await startQueue(sandbox());
    await queue.publish({ payload: 'tea' });
    const from = runInNewContext('new Date(0)');
    await using subscription = queue.subscribe({ from, minBatch: 1 });
    await using member = queue.joinGroup('g', { from, minBatch: 1 });
    from.setFullYear(3000);
    for (const reader of [subscription, member]) {
      const { value } = await reader[Symbol.asyncIterator]().next();
      assert.equal(value.messages[0].payload, 'tea');
    }
    await queue.group('g').seek(from);
    assert.equal((await queue.stats()).groups.g.lag, 0);
  });
});
