import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { failure, useSandbox } from '../support/sandbox.js';
import { alteredLeaves, extremes, keys, values } from './arbitraries.js';
import { budget, byKey, collect, compareKeys, KiB, MiB, rows } from './support.js';
import { settings, under, unevenText } from './support.js';

describe('sort', () => {
  const sandbox = useSandbox();

  it('equals Array.prototype.sort at any budget', async () => {
    const cases = fc.record({
      pool: fc.array(keys, { minLength: 1, maxLength: 60, size: 'max' }),
      count: fc.constantFrom(0, 1, 50, 2000, 5000),
      byComparison: fc.boolean(),
      descending: fc.boolean(),
    });
    const property = (setting, { pool, count, byComparison, descending }) =>
      under(setting, async ({ sw, offer, read, next }) => {
        const items = Array.from({ length: count }, (_, id) => {
          return { id, key: Math.floor(next() * pool.length), text: unevenText(next) };
        });
        const key = (item) => pool[item.key];
        const compare = (left, right) => compareKeys(key(left), key(right));
        const options = { descending, ...(byComparison ? { compare } : { key }) };
        const sorted = await read(sw.spill.sort(offer(items), options));
        const sign = descending ? -1 : 1;
        assert.deepEqual(
          sorted,
          items.toSorted((left, right) => sign * compare(left, right)),
        );
      });
    await fc.assert(fc.asyncProperty(settings, cases, property), { seed: 5, numRuns: 40 });
  });

  it('gives back any data equal, of more shapes than it keeps names for', async () => {
    const sw = await sandbox().start(budget(MiB));
    const items = fc.sample(values(alteredLeaves), { seed: 5, numRuns: 3000 });
    // Two invalid Dates are never deeply equal.
    const shown = (list) => list.map((item) => fc.stringify(item));
    assert.deepEqual(shown(await collect(sw.spill.sort(items, { key: () => 0 }))), shown(items));
  });

  it('gives back data that is very wide or very deep', async () => {
    const sw = await sandbox().start(budget(MiB));
    const items = extremes();
    assert.deepEqual(await collect(sw.spill.sort(items, { key: () => 0 })), items);
  });

  it('sorts items that are larger than the budget', async () => {
    const sw = await sandbox().start(budget(MiB));
    const items = [...rows(7, 5, 1500 * KiB)];
    const expected = items.toSorted((left, right) => left.key - right.key);
    assert.deepEqual(await collect(sw.spill.sort(items, { key: byKey })), expected);
  });

  it('refuses a comparison that returns a boolean', async () => {
    const sw = await sandbox().start();
    const sorted = sw.spill.sort([2, 1], { compare: (left, right) => left > right });
    await assert.rejects(collect(sorted), failure('INVALID_REQUEST', /must return a number/));
  });

  it('merges 1,000 runs within 64 descriptors, alike at several budgets', () => {
    const script = fileURLToPath(new URL('many-runs.ts', import.meta.url));
    const command = [process.execPath, '--import', 'tsx', script];
    const output = execFileSync('sh', ['-c', 'ulimit -n 1024 && exec "$@"', 'sh', ...command]);
    const digests = JSON.parse(output);
    assert.deepEqual(new Set(Object.values(digests)), new Set([digests.expected]));
  });
});
