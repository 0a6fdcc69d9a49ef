import assert from 'node:assert/strict';
import fc from 'fast-check';
import { assign } from '../../actors/orchestrator/assignor.js';
import { cutPartitions } from '../../config/partitions.js';
import { range } from './support.js';

function layoutOf(runSizes, partitions) {
  let next = 1;
  const shards = runSizes.map((size, index) => ({
    name: `s${index}`,
    buckets: [[next, (next += size) - 1]],
  }));
  return { bucketCount: next - 1, shards, partitions };
}

const countsOf = (layout) =>
  layout.shards.map(
    (_, shard) => cutPartitions(layout).filter((one) => one.shard === shard).length,
  );

describe('cutting partitions', () => {
  it('gives each run one, and the rest by size', () => {
    assert.deepEqual(countsOf(layoutOf([300, 200, 500], 10)), [3, 2, 5]);
    assert.deepEqual(countsOf(layoutOf([10, 10, 980], 10)), [1, 1, 8]);
  });

  it('covers every bucket once, in contiguous ranges within a shard', () => {
    const runs = fc.array(fc.integer({ min: 1, max: 500 }), { minLength: 1, maxLength: 8 });
    const property = fc.property(runs, fc.integer({ min: 1, max: 64 }), (sizes, wanted) => {
      const layout = layoutOf(sizes, wanted);
      const partitions = cutPartitions(layout);
      assert.equal(partitions.length, Math.min(layout.bucketCount, Math.max(wanted, sizes.length)));
      partitions.forEach(({ id, shard, from, to }, index) => {
        const [[first, last]] = layout.shards[shard].buckets;
        assert.deepEqual([id, from], [index, (partitions[index - 1]?.to ?? 0) + 1]);
        assert(first <= from && from <= to && to <= last);
      });
      assert.equal(partitions.at(-1).to, layout.bucketCount);
    });
    fc.assert(property, { seed: 41 });
  });
});

describe('the assignor', () => {
  const cases = fc.record({
    members: fc.shuffledSubarray(range(8), { minLength: 1 }),
    current: fc.array(fc.option(fc.integer({ min: 0, max: 7 }), { nil: undefined }), {
      minLength: 1,
      maxLength: 20,
    }),
  });
  const count = (assignment, member) => assignment.filter((one) => one === member).length;

  it('balances to within one, and leaves out the latest to join', () => {
    const property = fc.property(cases, ({ members, current }) => {
      const target = assign(members, current);
      const active = members.slice(0, current.length);
      const counts = active.map((member) => count(target, member));
      assert(target.every((member) => active.includes(member)));
      assert(Math.max(...counts) - Math.min(...counts) <= 1);
    });
    fc.assert(property, { seed: 42, numRuns: 500 });
  });

  it('moves no more partitions than any balanced assignment must', () => {
    const property = fc.property(cases, ({ members, current }) => {
      const active = members.slice(0, current.length);
      const share = Math.floor(current.length / active.length);
      const keptByShare = active.reduce(
        (sum, member) => sum + Math.min(share, count(current, member)),
        0,
      );
      const above = active.filter((member) => count(current, member) > share).length;
      const mostKept = keptByShare + Math.min(above, current.length % active.length);
      const kept = assign(members, current).filter(
        (member, partition) => member === current[partition],
      );
      assert.equal(kept.length, mostKept);
    });
    fc.assert(property, { seed: 43, numRuns: 500 });
  });

  it('leaves every partition vacant when there are no members', () => {
    assert.deepEqual(assign([], ['a', 'b']), [undefined, undefined]);
  });
});
