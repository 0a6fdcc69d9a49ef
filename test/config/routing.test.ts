import assert from 'node:assert/strict';
import fc from 'fast-check';
import { readSettings } from '../../config/index.js';
import { refusal, yamlRefusal } from './files.js';

function sharded(bucketsByShard, bucket_count?) {
  const entries = Object.entries(bucketsByShard).map(([name, buckets]) => [name, { buckets }]);
  return { sharding: { bucket_count, routing: Object.fromEntries(entries) } };
}

describe('configuration: routing', () => {
  it('sorts shards, joins touching ranges and counts to the highest bucket', async () => {
    const { layout } = await readSettings(sharded({ b: [[21, 30], 1, ['2', 10]], B: [[11, 20]] }));
    assert.deepEqual(layout, {
      bucketCount: 30,
      shards: [
        { name: 'B', buckets: [[11, 20]] },
        {
          name: 'b',
          buckets: [
            [1, 10],
            [21, 30],
          ],
        },
      ],
      partitions: 10,
    });
  });

  it('makes one shard without a map', async () => {
    const { layout } = await readSettings(sharded({}, 4));
    assert.deepEqual(layout, {
      bucketCount: 4,
      shards: [{ name: 'core-1', buckets: [[1, 4]] }],
      partitions: 4,
    });
  });

  for (const [fault, config, message] of [
    ['a gap', sharded({ a: [[1, 10]], b: [[21, 30]] }), /no shard has buckets 11-20/],
    ['a gap at the start', sharded({ a: [[2, 10]] }), /no shard has bucket 1\./],
    ['a gap at the end', sharded({ a: [[1, 10]] }, 12), /no shard has buckets 11-12/],
    ['an overlap', sharded({ a: [[1, 30]], b: [[5, 9]] }), /buckets 5-9 to both "a" and "b"/],
    ['a repeat', sharded({ a: [[1, 10], 10] }), /bucket 10 twice to "a"/],
    ['an excess', sharded({ a: [[1, 20]] }, 10), /bucket_count is 10.*buckets 11-20/],
    ['a backward range', sharded({ a: [[10, 1]] }), /Write \[1, 10\]/],
    ['a range short of brackets', sharded({ a: [1, 3000] }), /the range is \[\[1, 3000\]\]/],
    ['bucket 0', sharded({ a: [[0, 10]] }), /buckets\[0\]\[0\]: must be a whole number from 1/],
    ['three bounds', sharded({ a: [[1, 2, 3]] }), /must be a bucket or \[from, to\]/],
    ['one bound', sharded({ a: [[1]] }), /must be a bucket or \[from, to\]/],
    ['a shard with no buckets', sharded({ a: [] }), /a\.buckets: must not be empty/],
    ['a shard with no name', sharded({ '': [1] }), /must have as its key a name/],
  ]) {
    it(`names ${fault}`, async () => assert.match(await refusal(config), message));
  }

  it('does not lose a shard named __proto__ in silence', async () => {
    assert.match(
      await yamlRefusal('sharding: {routing: {__proto__: {buckets: [1]}}}'),
      /Choose another name/,
    );
  });

  it('limits the shards, and gives each run a partition', async () => {
    const singles = (count) =>
      sharded(
        Object.fromEntries(Array.from({ length: count }, (_, index) => [`s${index}`, [index + 1]])),
      );
    assert.equal((await readSettings(singles(256))).layout.partitions, 256);
    assert.match(await refusal(singles(257)), /257 shards/);
    assert.match(
      await refusal({ ...singles(3), orchestrator: { partitions: 2 } }),
      /partitions: must be from 3/,
    );
  });

  it('accepts a map exactly when it gives out every bucket once', async () => {
    const ownersOfBuckets = fc.array(
      fc.constantFrom(['a'], ['a'], ['b'], ['b'], ['c'], [], ['a', 'c']),
      { minLength: 1, maxLength: 7 },
    );
    await fc.assert(
      fc.asyncProperty(ownersOfBuckets, async (owners) => {
        fc.pre(owners.flat().length > 0);
        const buckets = {};
        owners.forEach((shards, index) =>
          shards.forEach((shard) => (buckets[shard] ??= []).unshift(index + 1)),
        );
        const config = sharded(buckets, owners.length);
        if (owners.some((shards) => shards.length !== 1)) return void (await refusal(config));
        const { shards } = (await readSettings(config)).layout;
        const holders = (bucket) =>
          shards.filter((shard) =>
            shard.buckets.some(([from, to]) => from <= bucket && bucket <= to),
          );
        assert.deepEqual(
          owners.map((_, index) => holders(index + 1).map(({ name }) => name)),
          owners,
        );
      }),
      { seed: 2, numRuns: 200 },
    );
  });
});
