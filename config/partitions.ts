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

/** The index of the partition that holds a bucket, among partitions in ascending order. */
export function partitionIndex(partitions: readonly Partition[], bucket: number): number {
  // Runs once or twice for every message, so the search is written out.
  let low = 0;
  let high = partitions.length - 1;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (partitions[middle]!.to < bucket) low = middle + 1;
    else high = middle;
  }
  return low;
}
