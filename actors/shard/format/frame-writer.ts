import { BLOCK_BYTES, MAX_FRAME_MESSAGES } from '../../../protocols/limits.js';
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

  /** Returns the part of `buffer` that the frames fill. */
  writeTo(buffer: Buffer): Buffer {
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
        offset = writeRecord(buffer, offset, entries[index]!, impliedId);
      }
      buffer.writeUInt32LE(offset - recordsStart, start + Field.recordsBytes);
      offset = writePayloads(buffer, offset, entries, first, cut);
      buffer.writeUInt32LE(offset - start, start + Field.sizeBytes);
      buffer.writeUInt16LE(cut - first, start + Field.count);
      buffer.writeUInt16LE(last ? 0 : CONTINUED, start + Field.flags);
      buffer.writeUInt32LE(notes.length, start + Field.notesBytes);
      buffer.writeUInt32LE(0, start + Field.ownerEpoch);
      buffer.writeDoubleLE(fromId, start + Field.fromId);
      buffer.writeDoubleLE(endId, start + Field.endId);
      buffer.writeDoubleLE(timestamp, start + Field.timestamp);
      buffer.writeUInt32LE(checksumOf(buffer, start, offset), start + Field.checksum);
      fromId = endId;
      first = cut;
    }
    return buffer.subarray(0, offset);
  }
}

function writeRecord(buffer: Buffer, start: number, entry: Entry, impliedId: number): number {
  const { draft, audience } = entry;
  let offset = start + RECORD_HEADER_BYTES;
  let flags = entry.replaces ? Flag.replaces : 0;
  if (entry.id !== impliedId) {
    flags |= Flag.id;
    offset = buffer.writeDoubleLE(entry.id, offset);
  }
  if (draft.routingKey !== undefined) {
    flags |= Flag.routingKey;
    offset = writeKey(buffer, offset, draft.routingKey);
  }
  if (draft.shardingKey !== undefined) {
    flags |= Flag.shardingKey;
    offset = writeKey(buffer, offset, draft.shardingKey);
  }
  if (draft.deduplicationKey !== undefined) {
    flags |= Flag.deduplicationKey;
    offset = writeKey(buffer, offset, draft.deduplicationKey);
  }
  if (audience !== undefined) {
    flags |= Flag.audience;
    offset = writeKey(buffer, offset, audience);
  }
  if (draft.metadata !== undefined) {
    flags |= Flag.metadata;
    const size = buffer.write(draft.metadata, offset + 4);
    offset = buffer.writeUInt32LE(size, offset) + size;
  }
  buffer.writeInt32LE((flags << 24) | entry.bucket, start);
  buffer.writeInt32LE((draft.kind << 30) | draft.payloadBytes, start + 4);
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

function writeKey(buffer: Buffer, offset: number, key: string): number {
  const size = buffer.write(key, offset + 2);
  return buffer.writeUInt16LE(size, offset) + size;
}
