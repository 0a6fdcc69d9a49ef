import { firstIndex } from '../protocols/search.js';
import type { Layout } from './settings.js';

/** A contiguous range of one shard's buckets. Stored cursors depend on how these are cut. */
export interface Partition {
  /** From 0, in the order of the buckets. */
  readonly id: number;
  /** The shard's index in the layout. */
  readonly shard: number;
  readonly from: number;
  readonly to: number;
}

/** Each run gets one partition. Each further one goes to the run whose partitions are largest. */
function share(runSizes: readonly number[], partitions: number): number[] {
  const counts = runSizes.map(() => 1);
  const load = (run: number): number => runSizes[run]! / counts[run]!;
  for (let given = runSizes.length; given < partitions; given++) {
    const largest = counts.reduce((best, _, run) => (load(run) > load(best) ? run : best), 0);
    if (load(largest) <= 1) break;
    counts[largest]! += 1;
  }
  return counts;
}

/** There are more than `layout.partitions` if there are more runs, and never more than buckets. */
export function cutPartitions(layout: Layout): Partition[] {
  const runs = layout.shards
    .flatMap(({ buckets }, shard) => buckets.map(([from, to]) => ({ shard, from, to })))
    .sort((left, right) => left.from - right.from);
  const sizes = runs.map(({ from, to }) => to - from + 1);
  const partitions: Partition[] = [];
  share(sizes, layout.partitions).forEach((count, run) => {
    const { shard, from } = runs[run]!;
    const start = (piece: number): number => from + Math.floor((sizes[run]! * piece) / count);
    for (let piece = 0; piece < count; piece++) {
      partitions.push({
        id: partitions.length,
        shard,
        from: start(piece),
        to: start(piece + 1) - 1,
      });
    }
  });
  return partitions;
}

/** Rows of a `PartitionFinder`'s table. With more partitions than this, a lookup takes some steps. */
const TABLE_ROWS = 1024;

/** Finds a bucket's partition among some in ascending order. It is asked for every message. */
export class PartitionFinder {
  static readonly #made = new WeakMap<readonly Partition[], PartitionFinder>();
  readonly #lastBuckets: Int32Array;
  /** By the bucket's high bits: the first partition that may hold it. */
  readonly #firsts: Int32Array;
  readonly #shift: number;

  private constructor(partitions: readonly Partition[]) {
    const lastBucket = partitions.at(-1)!.to;
    this.#lastBuckets = Int32Array.from(partitions, ({ to }) => to);
    this.#shift = Math.max(0, Math.ceil(Math.log2((lastBucket + 1) / TABLE_ROWS)));
    this.#firsts = Int32Array.from({ length: (lastBucket >> this.#shift) + 1 }, (_, row) =>
      firstIndex(partitions, ({ to }) => to >= row << this.#shift),
    );
  }

  static of(partitions: readonly Partition[]): PartitionFinder {
    const finder = this.#made.get(partitions) ?? new PartitionFinder(partitions);
    this.#made.set(partitions, finder);
    return finder;
  }

  indexOf(bucket: number): number {
    let index = this.#firsts[bucket >> this.#shift] ?? 0;
    while (this.#lastBuckets[index]! < bucket && index < this.#lastBuckets.length - 1) index++;
    return index;
  }
}
