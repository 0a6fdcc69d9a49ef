/**
 * A record is a message without its payload. It starts with two u32: flags over a 24-bit bucket,
 * and the payload's kind over its 30-bit size. The fields that the flags name follow in their order.
 */
import { Draft, type PayloadKind } from '../../../protocols/drafts.js';
import { NO_SLAB } from '../../../protocols/payloads.js';
import type { FrameView } from './frame.js';

export const RECORD_HEADER_BYTES = 8;

export const Flag = {
  /** f64. Without it the id follows the previous one, or is the frame's `fromId`. */
  id: 1,
  /** u16 size, then UTF-8, as for the next three. */
  routingKey: 2,
  shardingKey: 4,
  deduplicationKey: 8,
  audience: 16,
  /** u32 size, then JSON. */
  metadata: 32,
  /** No field: the message deletes the one that held its deduplication key. */
  replaces: 64,
} as const;

const KEY_FLAGS = Flag.routingKey | Flag.shardingKey | Flag.deduplicationKey | Flag.audience;

/** A message with its place in the shard. A class for the reason that `Draft` is one. */
export class Entry {
  constructor(
    readonly draft: Draft,
    readonly id: number,
    readonly bucket: number,
    readonly replaces: boolean,
    readonly audience: string | undefined,
  ) {}
}

/** Where an optional field lies in the frame. */
export class Span {
  start = -1;
  end = -1;

  get present(): boolean {
    return this.start >= 0;
  }
}

export interface Keys {
  has(bytes: Buffer, start: number, sizeBytes: number): boolean;
}

/** A window on one frame's records. Stepping it allocates nothing and touches no payload. */
export class RecordView {
  slab = NO_SLAB;
  id = 0;
  bucket = 0;
  timestamp = 0;
  flags = 0;
  kind: PayloadKind = 0;
  /** Payload, keys and metadata. */
  sizeBytes = 0;
  payloadStart = 0;
  payloadEnd = 0;
  readonly routingKey = new Span();
  readonly shardingKey = new Span();
  readonly deduplicationKey = new Span();
  readonly audience = new Span();
  readonly metadata = new Span();
  #numbers = NO_SLAB.numbers;
  #offset = 0;
  #fieldsStart = 0;
  #left = 0;
  /** Whether any span is set from an earlier record. */
  #hadFields = false;

  open(frame: FrameView): this {
    this.slab = frame.slab;
    this.#numbers = frame.slab.numbers;
    this.id = frame.fromId - 1;
    this.timestamp = frame.timestamp;
    this.payloadEnd = frame.payloadsStart;
    this.#offset = frame.recordsStart;
    this.#left = frame.count;
    return this;
  }

  next(): boolean {
    if (!this.step()) return false;
    this.readFields();
    return true;
  }

  /** As `next`, but leaves the spans and `sizeBytes` to `readFields`: a member steps over most records. */
  step(): boolean {
    if (this.#left === 0) return false;
    this.#left -= 1;
    const numbers = this.#numbers;
    let offset = this.#offset;
    const flagsAndBucket = numbers.getInt32(offset, true);
    const kindAndSize = numbers.getInt32(offset + 4, true);
    const flags = (this.flags = flagsAndBucket >>> 24);
    this.bucket = flagsAndBucket & 0xffffff;
    this.kind = (kindAndSize >>> 30) as PayloadKind;
    this.payloadStart = this.payloadEnd;
    this.payloadEnd += kindAndSize & 0x3fffffff;
    offset += RECORD_HEADER_BYTES;
    if (flags & Flag.id) {
      this.id = numbers.getFloat64(offset, true);
      offset += 8;
    } else this.id += 1;
    this.#fieldsStart = offset;
    for (let keys = flags & KEY_FLAGS; keys !== 0; keys &= keys - 1)
      offset += 2 + numbers.getUint16(offset, true);
    this.#offset = flags & Flag.metadata ? offset + 4 + numbers.getUint32(offset, true) : offset;
    return true;
  }

  /** Needs no `readFields`: a filter, too, steps over most records. */
  hasKeyIn(keys: Keys, flag: typeof Flag.routingKey | typeof Flag.shardingKey): boolean {
    if ((this.flags & flag) === 0) return false;
    const numbers = this.#numbers;
    let offset = this.#fieldsStart;
    if (flag === Flag.shardingKey && this.flags & Flag.routingKey)
      offset += 2 + numbers.getUint16(offset, true);
    return keys.has(this.slab.bytes, offset + 2, numbers.getUint16(offset, true));
  }

  readFields(): void {
    this.sizeBytes = this.payloadEnd - this.payloadStart;
    const hasFields = this.#offset > this.#fieldsStart;
    if (!hasFields && !this.#hadFields) return;
    this.#hadFields = hasFields;
    let offset = this.#readSpan(this.routingKey, Flag.routingKey, this.#fieldsStart);
    offset = this.#readSpan(this.shardingKey, Flag.shardingKey, offset);
    offset = this.#readSpan(this.deduplicationKey, Flag.deduplicationKey, offset);
    offset = this.#readSpan(this.audience, Flag.audience, offset);
    this.#readSpan(this.metadata, Flag.metadata, offset);
  }

  get replaces(): boolean {
    return (this.flags & Flag.replaces) !== 0;
  }

  text(span: Span): string | undefined {
    return span.present ? this.slab.text(span.start, span.end) : undefined;
  }

  /** A copy that stays valid when the frame's buffer is reused. */
  toEntry(): Entry {
    const payload = Buffer.from(this.slab.bytes.subarray(this.payloadStart, this.payloadEnd));
    const draft = new Draft(
      this.kind,
      payload,
      0,
      payload.length,
      this.text(this.routingKey),
      this.text(this.shardingKey),
      this.text(this.deduplicationKey),
      this.text(this.metadata),
      this.sizeBytes,
    );
    return new Entry(draft, this.id, this.bucket, this.replaces, this.text(this.audience));
  }

  /** Returns where the next field starts. */
  #readSpan(span: Span, flag: number, offset: number): number {
    span.start = -1;
    if ((this.flags & flag) === 0) return offset;
    span.start = offset + (flag === Flag.metadata ? 4 : 2);
    span.end =
      flag === Flag.metadata ? this.#offset : span.start + this.#numbers.getUint16(offset, true);
    if (flag !== Flag.audience) this.sizeBytes += span.end - span.start;
    return span.end;
  }
}
