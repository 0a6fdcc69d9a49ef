import assert from 'node:assert/strict';
import fc from 'fast-check';
import { numbered } from '../support/queues.js';
import { failure, useSandbox } from '../support/sandbox.js';
import { keys } from './arbitraries.js';
import { budget, byKey, collect, compareKeys, gauge, KiB, MiB, rows } from './support.js';
import { settings, under, unevenText, writtenBytes } from './support.js';

const listing = {
  init: () => [],
  add: (list, item) => (list.push(item), list),
  merge: (earlier, later) => earlier.concat(later),
};
const counting = { init: () => 0, add: (count) => count + 1, merge: (a, b) => a + b };

describe('groupBy', () => {
  const sandbox = useSandbox();

  it("equals a Map at any budget, with each group's items in order", async () => {
    const cases = fc.record({
      count: fc.constantFrom(0, 1, 50, 2000, 6000),
      keyCount: fc.constantFrom(1, 3, 200, 100_000),
    });
    const property = (setting, { count, keyCount }) =>
      under(setting, async ({ sw, offer, read, next }) => {
        const items = Array.from({ length: count }, (_, id) => {
          return { id, key: `key ${Math.floor(next() ** 2 * keyCount)}`, text: unevenText(next) };
        });
        const expected = new Map(items.map(({ key }) => [key, []]));
        for (const item of items) expected.get(item.key).push(item);
        const groups = await read(sw.spill.groupBy(offer(items), { key: byKey, ...listing }));
        assert.equal(groups.length, expected.size);
        assert.deepEqual(new Map(groups), expected);
      });
    await fc.assert(fc.asyncProperty(settings, cases, property), { seed: 5, numRuns: 40 });
  });

  it('compares keys of every type by value, and gives them back', async () => {
    const sw = await sandbox().start(budget(MiB));
    const items = fc.sample(keys, { seed: 5, numRuns: 8000 });
    const groups = await collect(sw.spill.groupBy(items, { key: (key) => key, ...counting }));
    const regrouped = groups.flatMap(([key, count]) => Array(count).fill(key)).sort(compareKeys);
    assert.equal(regrouped.length, items.length);
    items.sort(compareKeys).forEach((key, at) => assert.equal(compareKeys(key, regrouped[at]), 0));
    const distinct = items.filter((key, at) => at === 0 || compareKeys(key, items[at - 1]) !== 0);
    assert.equal(groups.length, distinct.length);
  });

  it('aggregates one very frequent key without the disk', async () => {
    const sw = await sandbox().start(budget(MiB));
    const groups = sw.spill.groupBy(rows(100_000, 1), { key: byKey, ...counting });
    assert.deepEqual(await collect(groups), [[0, 100_000]]);
    assert.equal(writtenBytes(sw), 0);
  });

  const growths = {
    'keeps its items': [listing, (list) => list.length * KiB],
    'keeps a rare, large item': [
      { ...listing, add: (list, { id }) => (list.push(id % 997 ? '' : 'x'.repeat(MiB / 4)), list) },
      (list) => list.reduce((sum, text) => sum + text.length, 0),
    ],
    'grows by more than its items, deep inside': [
      {
        init: () => ({ inner: new Map() }),
        add: (outer, { id }) => (outer.inner.set(id, new Uint8Array(4 * KiB)), outer),
        merge: (a, b) => ({ inner: new Map([...a.inner, ...b.inner]) }),
      },
      (outer) => outer.inner.size * 4 * KiB,
    ],
  };
  for (const [growth, [functions, leastBytesOf]] of Object.entries(growths)) {
    it(`keeps within the budget an accumulator that ${growth}`, async () => {
      const sw = await sandbox().start(budget(2 * MiB));
      const peak = gauge(sw);
      const add = (accumulator, item) => {
        peak.look();
        assert(leastBytesOf(accumulator) < 2 * MiB);
        return functions.add(accumulator, item);
      };
      const options = { ...functions, add, key: byKey };
      assert.equal((await collect(sw.spill.groupBy(rows(12_000, 2, KiB), options))).length, 2);
      assert(peak.bytes < 2.5 * MiB, `${peak.bytes} bytes`);
    });
  }

  it('lets go of the large Buffers that its accumulators have a view on', async () => {
    const sw = await sandbox().start(budget(2 * MiB));
    const add = (_, body) => body.subarray(0, 4);
    const bodies = Array.from({ length: 300 }, (_, id) => numbered(id, 64 * KiB));
    const options = { key: (body) => body.readUInt32LE(), init: () => null, add, merge: add };
    const groups = await collect(sw.spill.groupBy(bodies, options));
    assert(groups.every(([id, view]) => view.equals(numbered(id, 4))));
    const large = groups.filter(([, view]) => view.buffer.byteLength === 64 * KiB);
    assert.deepEqual([groups.length, large.length], [300, 0]);
  });

  it('gives back accumulators that have numbers for keys', async () => {
    const sw = await sandbox().start(budget(MiB));
    const valuesOf = (id) => [new Date(id), -1, Buffer.of(id), new Map([[id, { 7: id }]]), -0];
    const add = (fields, { id }) => ({ ...fields, [id]: valuesOf(id)[id % (2 + (id % 4))] });
    const options = { key: byKey, init: () => ({}), add, merge: (a, b) => ({ ...a, ...b }) };
    const expected = new Map();
    for (const row of rows(20_000, 8000)) expected.set(row.key, add(expected.get(row.key), row));
    assert.deepEqual(
      new Map(await collect(sw.spill.groupBy(rows(20_000, 8000), options))),
      expected,
    );
    assert(writtenBytes(sw) > 0);
  });

  it('does not fail for a partial result of -0', async () => {
    const sw = await sandbox().start(budget(MiB));
    const options = { key: byKey, init: () => -0, add: (zero) => zero, merge: (zero) => zero };
    const groups = await collect(sw.spill.groupBy(rows(50_000, 1e9, 0), options));
    assert(writtenBytes(sw) > 0 && groups.every(([, zero]) => Object.is(zero, -0)));
  });

  class Tally {
    #texts;
    constructor(texts = []) {
      this.#texts = texts;
    }
    get texts() {
      return this.#texts;
    }
  }
  const tallying = {
    key: byKey,
    init: () => new Tally(),
    add: (tally, { text }) => (tally.texts.push(text), tally),
    merge: (earlier, later) => new Tally([...earlier.texts, ...later.texts]),
  };

  it('refuses an instance of a class whether or not it spills', async () => {
    const sw = await sandbox().start(budget(MiB));
    for (const count of [1, 20_000]) {
      const groups = sw.spill.groupBy(rows(count, 1e9), tallying);
      await assert.rejects(collect(groups), failure('INVALID_REQUEST', /accumulator.*codec/));
    }
  });

  it('sees private fields grow through a codec', async () => {
    const sw = await sandbox().start(budget(MiB));
    const codec = {
      encode: (tally) => Buffer.from(JSON.stringify(tally.texts)),
      decode: (bytes) => new Tally(JSON.parse(bytes)),
    };
    const groups = await collect(sw.spill.groupBy(rows(10_000, 20), { ...tallying, codec }));
    assert.equal(groups.flatMap(([, tally]) => tally.texts).length, 10_000);
    assert(writtenBytes(sw) > MiB);
  });
});
