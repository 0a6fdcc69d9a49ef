import { BLOCK_BYTES, MAX_FRAME_MESSAGES } from '../../../protocols/limits.js';
import { Slab } from '../../../protocols/payloads.js';
import { RangeJoiner } from '../../../protocols/range-joiner.js';
import { encodeValue } from '../../../protocols/values.js';
import { checksumOf, CONTINUED, Field, FRAME_HEADER_BYTES, type Note } from './frame.js';
import { type Entry, Flag, RECORD_HEADER_BYTES } from './record.js';

/** The id, four u16 sizes and one u32 size. */
const MAX_FIELD_OVERHEAD_BYTES = 8 + 4 * 2 + 4;
const NO_NOTES = new Uint8Array();

/** What one append holds. All of it has one timestamp. */
export interface Content {
  readonly fromId: number;
  readonly endId: number;
  readonly timestamp: number;
  readonly notes: readonly Note[];
  readonly entries: readonly Entry[];
}

function mostBytes({ draft, audience }: Entry): number {
  const audienceBytes = audience === undefined ? 0 : Buffer.byteLength(audience);
  return RECORD_HEADER_BYTES + MAX_FIELD_OVERHEAD_BYTES + draft.sizeBytes + audienceBytes;
}

/** Lays content out as frames, each small enough for a block unless one message is not. */
export class FrameWriter {
  /** The frames fit in a buffer of this size. */
  readonly maxBytes: number;
  readonly #notes: Uint8Array;
  /** The index past each frame's last entry. */
  readonly #cuts: number[] = [];

  constructor(private readonly content: Content) {
    const { entries, notes } = content;
    this.#notes = notes.length > 0 ? encodeValue(notes) : NO_NOTES;
    let totalBytes = 0;
    let frameBytes = FRAME_HEADER_BYTES + this.#notes.length;
    let count = 0;
    for (let index = 0; index < entries.length; index++, count++) {
      const entryBytes = mostBytes(entries[index]!);
      if (count === MAX_FRAME_MESSAGES || (count > 0 && frameBytes + entryBytes > BLOCK_BYTES)) {
        this.#cuts.push(index);
        totalBytes += frameBytes;
        frameBytes = FRAME_HEADER_BYTES;
        count = 0;
      }
      frameBytes += entryBytes;
    }
    this.#cuts.push(entries.length);
    this.maxBytes = totalBytes + frameBytes;
  }

  get notesBytes(): number {
    return this.#notes.length;
  }

  /** Returns the part of `slab` that the frames fill. */
  write(slab = new Slab(Buffer.allocUnsafe(this.maxBytes))): Buffer {
    const { bytes: buffer, numbers } = slab;
    const { entries, timestamp } = this.content;
    let { fromId } = this.content;
    let offset = 0;
    let first = 0;
    for (const cut of this.#cuts) {
      const start = offset;
      const last = cut === entries.length;
      const endId = last ? this.content.endId : entries[cut - 1]!.id + 1;
      const notes = start === 0 ? this.#notes : NO_NOTES;
      if (notes.length > 0) buffer.set(notes, start + FRAME_HEADER_BYTES);
      const recordsStart = (offset += FRAME_HEADER_BYTES + notes.length);
      for (let index = first; index < cut; index++) {
        const impliedId = index === first ? fromId : entries[index - 1]!.id + 1;
        offset = writeRecord(slab, offset, entries[index]!, impliedId);
      }
      numbers.setUint32(start + Field.recordsBytes, offset - recordsStart, true);
      offset = writePayloads(buffer, offset, entries, first, cut);
      numbers.setUint32(start + Field.sizeBytes, offset - start, true);
      numbers.setUint16(start + Field.count, cut - first, true);
      numbers.setUint16(start + Field.flags, last ? 0 : CONTINUED, true);
      numbers.setUint32(start + Field.notesBytes, notes.length, true);
      numbers.setUint32(start + Field.ownerEpoch, 0, true);
      numbers.setFloat64(start + Field.fromId, fromId, true);
      numbers.setFloat64(start + Field.endId, endId, true);
      numbers.setFloat64(start + Field.timestamp, timestamp, true);
      numbers.setUint32(start + Field.checksum, checksumOf(slab, start, offset), true);
      fromId = endId;
      first = cut;
    }
    return slab.view(0, offset);
  }
}

function writeRecord(slab: Slab, start: number, entry: Entry, impliedId: number): number {
  const { draft, audience } = entry;
  const { numbers } = slab;
  let offset = start + RECORD_HEADER_BYTES;
  let flags = entry.replaces ? Flag.replaces : 0;
  if (entry.id !== impliedId) {
    flags |= Flag.id;
    numbers.setFloat64(offset, entry.id, true);
    offset += 8;
  }
  if (draft.routingKey !== undefined) {
    flags |= Flag.routingKey;
    offset = writeKey(slab, offset, draft.routingKey);
  }
  if (draft.shardingKey !== undefined) {
    flags |= Flag.shardingKey;
    offset = writeKey(slab, offset, draft.shardingKey);
  }
  if (draft.deduplicationKey !== undefined) {
    flags |= Flag.deduplicationKey;
    offset = writeKey(slab, offset, draft.deduplicationKey);
  }
  if (audience !== undefined) {
    flags |= Flag.audience;
    offset = writeKey(slab, offset, audience);
  }
  if (draft.metadata !== undefined) {
    flags |= Flag.metadata;
    const size = slab.bytes.write(draft.metadata, offset + 4);
    numbers.setUint32(offset, size, true);
    offset += 4 + size;
  }
  numbers.setInt32(start, (flags << 24) | entry.bucket, true);
  numbers.setInt32(start + 4, (draft.kind << 30) | draft.payloadBytes, true);
  return offset;
}

function writePayloads(
  buffer: Buffer,
  start: number,
  entries: readonly Entry[],
  first: number,
  end: number,
): number {
  let offset = start;
  const ranges = new RangeJoiner<Buffer>(
    (source, from, to) => (offset += source.copy(buffer, offset, from, to)),
  );
  for (let index = first; index < end; index++) {
    const { payload, payloadStart, payloadBytes } = entries[index]!.draft;
    ranges.add(payload, payloadStart, payloadStart + payloadBytes);
  }
  ranges.flush();
  return offset;
}

function writeKey({ bytes, numbers }: Slab, offset: number, key: string): number {
  const size = bytes.write(key, offset + 2);
  numbers.setUint16(offset, size, true);
  return offset + 2 + size;
}
