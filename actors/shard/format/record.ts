/**
 * A record is a message without its payload. It starts with two u32: flags over a 24-bit bucket,
 * and the payload's kind over its 30-bit size. The fields that the flags name follow in their order.
 */
import type { Draft, PayloadKind } from '../../../protocols/drafts.js';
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

/** A message with its place in the shard. */
export interface Entry {
  readonly draft: Draft;
  readonly id: number;
  readonly bucket: number;
  readonly replaces: boolean;
  readonly audience: string | undefined;
}

/** Where an optional field lies in the frame. */
export class Span {
  start = -1;
  end = -1;

  get present(): boolean {
    return this.start >= 0;
  }
}

/** A window on one frame's records. Stepping it allocates nothing and touches no payload. */
export class RecordView {
  bytes: Buffer = Buffer.alloc(0);
  id = 0;
  bucket = 0;
  timestamp = 0;
  flags = 0;
  kind: PayloadKind = 0;
  /** Payload, keys and metadata. */
  sizeBytes = 0;
  payloadStart = 0;
  payloadEnd = 0;
  frameEnd = 0;
  readonly routingKey = new Span();
  readonly shardingKey = new Span();
  readonly deduplicationKey = new Span();
  readonly audience = new Span();
  readonly metadata = new Span();
  #offset = 0;
  #left = 0;

  open(frame: FrameView): this {
    this.bytes = frame.bytes;
    this.id = frame.fromId - 1;
    this.timestamp = frame.timestamp;
    this.payloadEnd = frame.payloadsStart;
    this.frameEnd = frame.end;
    this.#offset = frame.recordsStart;
    this.#left = frame.count;
    return this;
  }

  next(): boolean {
    if (this.#left === 0) return false;
    this.#left -= 1;
    const first = this.bytes.readInt32LE(this.#offset);
    const second = this.bytes.readInt32LE(this.#offset + 4);
    const hadFields = this.flags !== 0;
    this.#offset += RECORD_HEADER_BYTES;
    this.id += 1;
    this.flags = first >>> 24;
    this.bucket = first & 0xffffff;
    this.kind = (second >>> 30) as PayloadKind;
    this.sizeBytes = second & 0x3fffffff;
    this.payloadStart = this.payloadEnd;
    this.payloadEnd += this.sizeBytes;
    if (hadFields || this.flags !== 0) this.#readFields();
    return true;
  }

  get replaces(): boolean {
    return (this.flags & Flag.replaces) !== 0;
  }

  text(span: Span): string | undefined {
    return span.present ? this.bytes.toString('utf8', span.start, span.end) : undefined;
  }

  /** A copy that stays valid when the frame's buffer is reused. */
  toEntry(): Entry {
    const draft: Draft = {
      kind: this.kind,
      payload: Buffer.from(this.bytes.subarray(this.payloadStart, this.payloadEnd)),
      payloadStart: 0,
      payloadBytes: this.payloadEnd - this.payloadStart,
      routingKey: this.text(this.routingKey),
      shardingKey: this.text(this.shardingKey),
      deduplicationKey: this.text(this.deduplicationKey),
      metadata: this.text(this.metadata),
      sizeBytes: this.sizeBytes,
    };
    const { id, bucket, replaces } = this;
    return { draft, id, bucket, replaces, audience: this.text(this.audience) };
  }

  #readFields(): void {
    if (this.flags & Flag.id) {
      this.id = this.bytes.readDoubleLE(this.#offset);
      this.#offset += 8;
    }
    this.sizeBytes += this.#readSpan(this.routingKey, Flag.routingKey);
    this.sizeBytes += this.#readSpan(this.shardingKey, Flag.shardingKey);
    this.sizeBytes += this.#readSpan(this.deduplicationKey, Flag.deduplicationKey);
    this.#readSpan(this.audience, Flag.audience);
    this.sizeBytes += this.#readSpan(this.metadata, Flag.metadata);
  }

  #readSpan(span: Span, flag: number): number {
    if ((this.flags & flag) === 0) {
      span.start = -1;
      return 0;
    }
    const wide = flag === Flag.metadata;
    const size = wide
      ? this.bytes.readUInt32LE(this.#offset)
      : this.bytes.readUInt16LE(this.#offset);
    span.start = this.#offset + (wide ? 4 : 2);
    span.end = this.#offset = span.start + size;
    return size;
  }
}
