import assert from 'node:assert/strict';
import fc from 'fast-check';
import { useSandbox } from '../support/sandbox.js';
import { assertFreed, budget, byKey, collect, gauge, KiB, MiB, rows } from './support.js';
import { settings, squeeze, under, unevenText, writtenBytes } from './support.js';

const onKey = { leftKey: byKey, rightKey: byKey };
const label = ([left, right]) =>
  `${left?.id} ${left?.text.length} ${right?.id} ${right?.text.length}`;

function nestedLoop(lefts, rights, type) {
  const pairs = lefts.flatMap((left) =>
    rights.filter((right) => right.key === left.key).map((right) => [left, right]),
  );
  const matched = new Set(pairs.flat());
  const lone = (side, items) =>
    [side, 'full'].includes(type) ? items.filter((item) => !matched.has(item)) : [];
  return [
    ...pairs,
    ...lone('left', lefts).map((left) => [left, undefined]),
    ...lone('right', rights).map((right) => [undefined, right]),
  ];
}

function assertJoined(pairs, lefts, rights, type) {
  assert.deepEqual(pairs.map(label).sort(), nestedLoop(lefts, rights, type).map(label).sort());
}

describe('join', () => {
  const sandbox = useSandbox();

  it('equals a nested loop at any budget', async () => {
    const count = fc.constantFrom(0, 1, 300, 1500, 2500);
    const type = fc.constantFrom('inner', 'left', 'right', 'full');
    const property = (setting, leftCount, rightCount, type, skew) =>
      under(setting, async ({ sw, offer, read, next }) => {
        const side = (length) =>
          Array.from({ length }, (_, id) => {
            return { id, key: Math.floor(next() ** skew * 3000), text: unevenText(next) };
          });
        const [lefts, rights] = [side(leftCount), side(rightCount)];
        const pairs = await read(sw.spill.join(offer(lefts), offer(rights), { ...onKey, type }));
        assertJoined(pairs, lefts, rights, type);
      });
    const skew = fc.constantFrom(1, 2.5);
    await fc.assert(fc.asyncProperty(settings, count, count, type, skew, property), {
      seed: 5,
      numRuns: 50,
    });
  });

  it('compares keys by value and by type', async () => {
    const sw = await sandbox().start();
    const lefts = [1, [new Date(5), 'a'], null, 2n];
    const rights = ['1', [new Date(5), 'a'], null, undefined, 2];
    const itself = (key) => key;
    assert.deepEqual(
      await collect(sw.spill.join(lefts, rights, { leftKey: itself, rightKey: itself })),
      [lefts[1], null].map((key) => [key, key]),
    );
  });

  it('streams a large left side past a small right one, without the disk', async () => {
    const sw = await sandbox().start(budget(MiB));
    const rights = Array.from({ length: 10 }, (_, key) => ({ key }));
    assert.equal((await collect(sw.spill.join(rows(30_000, 10), rights, onKey))).length, 30_000);
    assert.equal(writtenBytes(sw), 0);
  });

  const frequent = { left: [600, 2], right: [2, 600], both: [120, 120] };
  for (const [side, [leftCount, rightCount]] of Object.entries(frequent)) {
    it(`keeps a key that is very frequent on ${side} within the budget`, async () => {
      const sw = await sandbox().start(budget(MiB));
      const lefts = [...rows(leftCount, 1, 12 * KiB), ...rows(100, 1000, 10, 2)];
      const rights = [...rows(rightCount, 1, 12 * KiB), ...rows(100, 1000, 11, 3)];
      const peak = gauge(sw);
      const pairs = [];
      for await (const pair of sw.spill.join(lefts, rights, { ...onKey, type: 'full' })) {
        pairs.push(label(pair));
        peak.look();
      }
      assert.deepEqual(pairs.sort(), nestedLoop(lefts, rights, 'full').map(label).sort());
      assert(peak.bytes <= MiB, `${peak.bytes} bytes`);
    });
  }

  const stops = { "amid one key's matches": 700, 'among the unmatched': 4500 };
  for (const [place, stopAt] of Object.entries(stops)) {
    it(`gives its table up ${place}, and loses nothing`, async () => {
      const sw = await sandbox().start(budget(4 * MiB));
      const lefts = [...rows(4, 1), { id: 4, key: -1, text: '' }];
      const rights = [...rows(1000, 1), ...rows(3000, 1e9, 201)];
      const pairs = [];
      for await (const pair of sw.spill.join(lefts, rights, { ...onKey, type: 'full' })) {
        if (pairs.push(pair) === stopAt) await squeeze(sw);
      }
      assertJoined(pairs, lefts, rights, 'full');
      assertFreed(sw);
    });
  }
});
