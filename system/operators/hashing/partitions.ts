import { MAX_PARTITION_FAN_OUT } from '../../../protocols/limits.js';
import type { Slice } from '../encoding/slice.js';
import type { Job } from '../job/job.js';
import { clamp } from '../job/sizes.js';
import type { RecordSink } from '../runs/record.js';
import { FIRST_BLOCK_BYTES, Run } from '../runs/run.js';

/** Of the working memory, for the blocks that the partitions are filling. */
export const PARTITIONS_SHARE = 1 / 3;
const MIN_FAN_OUT = 4;
/** A partition should take this much of the working memory, so that few need cutting again. */
const WANTED_FILL = 1 / 4;

/** How many partitions to cut data of `neededBytes` into, if its size is known. */
export function fanOut(job: Job, workingBytes: number, neededBytes = Infinity): number {
  const { blockBytes, floorBytes } = job.budget;
  const wanted = Math.ceil(neededBytes / (WANTED_FILL * workingBytes));
  const affordable = Math.floor((PARTITIONS_SHARE * workingBytes) / blockBytes);
  const withinFloor = Math.floor(floorBytes / FIRST_BLOCK_BYTES / 2);
  return clamp(Math.min(wanted, affordable, withinFloor), MIN_FAN_OUT, MAX_PARTITION_FAN_OUT);
}

/** Deals records out to runs by their key. Each seed above 0 cuts along other lines. */
export class Partitions implements RecordSink {
  readonly runs: readonly Run[];

  constructor(
    job: Job,
    count: number,
    private readonly seed: number,
  ) {
    this.runs = Array.from({ length: count }, () => new Run(job));
  }

  append(key: Slice, value: Slice, matched: boolean): void {
    const { runs } = this;
    runs[((key.hash(this.seed) >>> 16) * runs.length) >>> 16]!.append(key, value, matched);
  }

  /** Lets the blocks that are being filled spill, but for the smallest. */
  relieve(): void {
    for (const run of this.runs) if (run.tailBytes > FIRST_BLOCK_BYTES) run.seal();
  }

  seal(): readonly Run[] {
    return this.runs.map((run) => run.seal());
  }
}
