import type { ItemCodec } from '../encoding/item-codec.js';
import type { Batch } from '../job/batch.js';
import type { JoinType } from '../options.js';
import type { RecordView } from '../runs/record.js';
import type { Run } from '../runs/run.js';

export type Side = 'left' | 'right';
export type Pair = [left: unknown, right: unknown];

/** All the records of some keys, from both sides. */
export type Task = Readonly<Record<Side, Run>>;

export function opposite(side: Side): Side {
  return side === 'left' ? 'right' : 'left';
}

export function taskOf(side: Side, run: Run, oppositeRun: Run): Task {
  return side === 'left' ? { left: run, right: oppositeRun } : { left: oppositeRun, right: run };
}

/**
 * Turns records into results. Every pair gets copies of its own, so that a consumer who changes one
 * sees the same whichever side was in the table.
 */
export class Pairing {
  constructor(
    private readonly codec: ItemCodec<unknown>,
    private readonly type: JoinType,
  ) {}

  keepsUnmatched(side: Side): boolean {
    return this.type === side || this.type === 'full';
  }

  addMatch(batch: Batch<Pair>, side: Side, record: RecordView, match: RecordView): void {
    const item = this.codec.decode(record.value);
    const other = this.codec.decode(match.value);
    batch.push(side === 'left' ? [item, other] : [other, item], record.sizeBytes + match.sizeBytes);
  }

  /** A record has no more matches to come. It is a result by itself if it has never had one. */
  addIfUnmatched(batch: Batch<Pair>, side: Side, record: RecordView): void {
    if (record.matched || !this.keepsUnmatched(side)) return batch.skip();
    const item = this.codec.decode(record.value);
    batch.push(side === 'left' ? [item, undefined] : [undefined, item], record.sizeBytes);
  }
}
