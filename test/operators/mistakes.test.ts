import assert from 'node:assert/strict';
import { failure, useSandbox } from '../support/sandbox.js';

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

  it('refuses batches that are not arrays', async () => {
    const running = run('sort', { batches: () => [1, 2] }, { key: (n) => n });
    await assert.rejects(running, failure('INVALID_REQUEST', /yield arrays/));
  });
});
