import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import { failure, useSandbox } from '../support/sandbox.js';
import { collect } from './support.js';

describe("slips in an operator's functions", () => {
  const sandbox = useSandbox();
  const numbers = Array.from({ length: 60_000 }, (_, n) => n);
  const counting = {
    key: (n) => n % 20_000,
    init: () => ({ count: 0 }),
    add: ({ count }) => ({ count: count + 1 }),
    merge: (left, right) => ({ count: left.count + right.count }),
  };

  async function run(operator, source, options) {
    const { spill } = await sandbox().start({ memory: { limit: '1MiB' } });
    let count = 0;
    for await (const batch of spill[operator](source, options).batches()) count += batch.length;
    return count;
  }

  for (const name of ['add', 'merge']) {
    it(`names ${name} when it does not return the accumulator`, async () => {
      const running = run('groupBy', numbers, { ...counting, [name]: () => {} });
      await assert.rejects(
        running,
        failure('INVALID_REQUEST', new RegExp(`${name}: it returned undefined`)),
      );
    });
  }

  it('says that an async add gave a Promise', async () => {
    const running = run('groupBy', [1], { ...counting, add: async () => 1 });
    await assert.rejects(running, failure('INVALID_REQUEST', /a Promise/));
  });

  it('ends with the rejection of an async onProgress', async () => {
    const onProgress = () => Promise.reject(new RangeError('no bar'));
    await assert.rejects(run('sort', numbers, { key: (n) => -n, onProgress }), RangeError);
  });

  it('names the operator whose key or item is refused', async () => {
    const name = 'by-user';
    await assert.rejects(
      run('sort', [1], { name, key: async (n) => n }),
      failure('INVALID_REQUEST', /key of "by-user".*found a Promise/),
    );
    await assert.rejects(
      run('sort', [/x/], { name, key: () => 1 }),
      failure('INVALID_REQUEST', /item of "by-user"/),
    );
  });

  it('refuses a batches() that is no generator', async () => {
    for (const batches of [() => undefined, async () => [[1]]]) {
      const running = run('sort', { batches }, { key: (n) => n });
      await assert.rejects(running, failure('INVALID_REQUEST', /return an iterable/));
    }
  });

  it('refuses one iterator or stream as both sides of a join, and takes one array', async () => {
    const { spill } = await sandbox().start();
    const join = (both) => spill.join(both, both, { leftKey: Number, rightKey: Number });
    for (const both of [[1].values(), Readable.from([1])])
      assert.throws(() => join(both), failure('INVALID_REQUEST', /read once/));
    assert.deepEqual(await collect(join([1])), [[1, 1]]);
  });

  it('gives init its own copy of a key that the source reuses', async () => {
    const { spill } = await sandbox().start();
    const reused = [];
    const key = (n) => ((reused[0] = n), reused);
    const same = (value) => value;
    const groups = await collect(
      spill.groupBy([1, 2], { key, init: same, add: same, merge: same }),
    );
    assert.deepEqual(groups.sort(), [
      [[1], [1]],
      [[2], [2]],
    ]);
  });

  it('refuses batches that are not arrays', async () => {
    const running = run('sort', { batches: () => [1, 2] }, { key: (n) => n });
    await assert.rejects(running, failure('INVALID_REQUEST', /yield arrays/));
  });
});
