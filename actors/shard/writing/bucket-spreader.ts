import type { Partition } from '../../../config/partitions.js';

/** Deals messages without a sharding key to the shard's partitions in turn. */
export class BucketSpreader {
  #partition = 0;
  #round = 0;

  constructor(private readonly partitions: readonly Partition[]) {}

  next(): number {
    const { from, to } = this.partitions[this.#partition]!;
    const bucket = from + (this.#round % (to - from + 1));
    if (++this.#partition === this.partitions.length) {
      this.#partition = 0;
      this.#round = (this.#round + 1) & 0xffffff;
    }
    return bucket;
  }
}
