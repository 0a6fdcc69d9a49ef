/**
 * A frame: a header, notes, records, then the records' payloads. It covers the ids from `fromId`
 * up to `endId`, which is the next frame's `fromId`, so a missing frame cannot go unnoticed.
 */
import type { BucketRange } from '../../../config/settings.js';
import { crc32 } from '../../../protocols/crc.js';
import type { PackedOutcomes } from '../../../protocols/outcomes.js';
import type { Slab } from '../../../protocols/payloads.js';
import type { GroupNote, GroupState } from '../../../protocols/shard.js';
import { decodeValue } from '../../../protocols/values.js';

/** Offsets in the header. Numbers are little-endian. */
export const Field = {
  /** u32: CRC-32 of the rest of the frame. */
  checksum: 0,
  /** u32: of the whole frame. */
  sizeBytes: 4,
  /** u16 */
  count: 8,
  /** u16 */
  flags: 10,
  /** u32 */
  notesBytes: 12,
  /** u32 */
  recordsBytes: 16,
  /** u32: the epoch of the shard's owner. One process that holds the directory's lock writes 0. */
  ownerEpoch: 20,
  /** f64 */
  fromId: 24,
  /** f64 */
  endId: 32,
  /** f64 */
  timestamp: 40,
} as const;

export const FRAME_HEADER_BYTES = 48;

/** The next frame belongs to the same append. They count together or not at all. */
export const CONTINUED = 1;

/** The first note of a segment: all that a reader needs if the older segments are gone. */
export interface OpeningNote {
  readonly type: 'opening';
  readonly identity: number;
  readonly bucketCount: number;
  readonly buckets: readonly BucketRange[];
  readonly partitions: number;
  readonly disabledFilters: readonly string[];
  readonly groups: readonly GroupState[];
  /** Those that have published from other processes, the latest last. */
  readonly producers?: readonly ProducerState[];
  /** The last time at which a producer published that is no longer among them. */
  readonly forgottenMs?: number;
}

export type Receipt = readonly [sequence: number, outcomes: PackedOutcomes];

export interface ProducerState {
  readonly producer: string;
  /** When it last published. */
  readonly timestamp: number;
  /** Of the events whose replies it may not have, in their order. Never empty. */
  readonly receipts: readonly Receipt[];
}

/** Ties a remote publisher's request to the ids that it got, so that a retry is stored once. */
export interface ProducerNote {
  readonly type: 'producer';
  readonly producer: string;
  readonly settled: number;
  readonly receipt: Receipt;
}

export type Note = OpeningNote | ProducerNote | GroupNote;

/** A window on the frames that lie back to back in a buffer. Moving it allocates nothing. */
export class FrameView {
  /** Where the current frame starts and ends. */
  start = 0;
  end = 0;
  readonly #numbers: DataView;

  constructor(
    readonly slab: Slab,
    private readonly limit: number = slab.bytes.length,
  ) {
    this.#numbers = slab.numbers;
  }

  /** Steps to the next frame, trusting its header. */
  next(): boolean {
    if (this.end >= this.limit) return false;
    this.start = this.end;
    this.end += this.#numbers.getUint32(this.start + Field.sizeBytes, true);
    return true;
  }

  /** Makes the frame at `start` the next one, unless an earlier one has `id`. */
  skipTo(start: number, id: number): void {
    if (this.#numbers.getFloat64(start + Field.fromId, true) <= id) this.end = start;
  }

  /** Steps to the next frame if all of it is there and its checksum holds. */
  nextChecked(): 'whole' | 'incomplete' | 'damaged' {
    const { slab, limit, end: start } = this;
    if (start + FRAME_HEADER_BYTES > limit) return 'incomplete';
    const end = start + this.#numbers.getUint32(start + Field.sizeBytes, true);
    if (end < start + FRAME_HEADER_BYTES) return 'damaged';
    if (end > limit) return 'incomplete';
    if (this.#numbers.getUint32(start + Field.checksum, true) !== checksumOf(slab, start, end))
      return 'damaged';
    this.start = start;
    this.end = end;
    return 'whole';
  }

  /** Steps to a whole frame at `start`, if there is one. Most other places cost no checksum. */
  tryAt(start: number): boolean {
    if (start + FRAME_HEADER_BYTES > this.limit) return false;
    const fromId = this.#numbers.getFloat64(start + Field.fromId, true);
    if (!(fromId >= 1) || !Number.isSafeInteger(fromId)) return false;
    const endId = this.#numbers.getFloat64(start + Field.endId, true);
    if (!(endId >= fromId) || !Number.isSafeInteger(endId)) return false;
    this.end = start;
    return this.nextChecked() === 'whole';
  }

  get count(): number {
    return this.#numbers.getUint16(this.start + Field.count, true);
  }

  get continued(): boolean {
    return (this.#numbers.getUint16(this.start + Field.flags, true) & CONTINUED) !== 0;
  }

  get fromId(): number {
    return this.#numbers.getFloat64(this.start + Field.fromId, true);
  }

  get endId(): number {
    return this.#numbers.getFloat64(this.start + Field.endId, true);
  }

  get timestamp(): number {
    return this.#numbers.getFloat64(this.start + Field.timestamp, true);
  }

  get recordsStart(): number {
    return (
      this.start + FRAME_HEADER_BYTES + this.#numbers.getUint32(this.start + Field.notesBytes, true)
    );
  }

  get payloadsStart(): number {
    return this.recordsStart + this.#numbers.getUint32(this.start + Field.recordsBytes, true);
  }

  get notes(): readonly Note[] {
    const start = this.start + FRAME_HEADER_BYTES;
    const end = this.recordsStart;
    return start === end ? [] : (decodeValue(this.slab.bytes.subarray(start, end)) as Note[]);
  }
}

export function checksumOf(slab: Slab, frameStart: number, frameEnd: number): number {
  return crc32(slab.view(frameStart + Field.sizeBytes, frameEnd));
}
