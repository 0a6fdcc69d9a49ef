/**
 * One WebSocket frame carries one event: the size of its head as a u32, the head in MessagePack,
 * and a body with the content of its messages. The head says how the body is cut.
 */
import { invalidRequest } from '../../../protocols/errors.js';
import { KiB } from '../../../protocols/limits.js';
import { RangeJoiner } from '../../../protocols/range-joiner.js';
import { SpareBuffers } from '../../../protocols/spare-buffers.js';
import { decodeValue, encodeValue } from '../../../protocols/values.js';

/** The WebSocket subprotocol. It changes with any change that an older peer would misread. */
export const SUBPROTOCOL = 'spillway.v7';

/** Names the client in its handshake. A new connection ends that client's earlier one. */
export const CLIENT_HEADER = 'spillway-client';

/** WebSocket's close codes. With `goingAway` the server says that it took no unanswered request. */
export const Close = { normal: 1000, goingAway: 1001, invalidData: 1007 } as const;

/** A u32. */
export const NUMBER_BYTES = 4;

const PREFIX_BYTES = NUMBER_BYTES;
/** Node pools smaller buffers by itself. New larger ones would drive V8 to full collections. */
const REUSED_FROM_BYTES = 4 * KiB;

const HELD_SPARE_BYTES = 512 * KiB;
const spares = new SpareBuffers();

export class BodyWriter {
  readonly #parts: (Uint8Array | string)[] = [];
  sizeBytes = 0;
  readonly #ranges = new RangeJoiner<Buffer>((source, start, end) =>
    this.#parts.push(source.subarray(start, end)),
  );

  /** Returns the part's size. */
  add(part: Uint8Array | string): number {
    const sizeBytes = typeof part === 'string' ? Buffer.byteLength(part) : part.length;
    this.#ranges.flush();
    this.#parts.push(part);
    this.sizeBytes += sizeBytes;
    return sizeBytes;
  }

  /** Room for numbers, to be filled in before `writeTo`. A Buffer's own methods take far longer. */
  addTable(sizeBytes: number): DataView {
    const table = Buffer.allocUnsafe(sizeBytes);
    return new DataView(table.buffer, table.byteOffset, this.add(table));
  }

  /** Ranges that lie back to back are copied as one. */
  addRange(source: Buffer, start: number, end: number): void {
    this.#ranges.add(source, start, end);
    this.sizeBytes += end - start;
  }

  writeTo(frame: Buffer, start: number): void {
    let offset = start;
    this.#ranges.flush();
    for (const part of this.#parts) {
      if (typeof part === 'string') offset += frame.write(part, offset);
      else {
        frame.set(part, offset);
        offset += part.length;
      }
    }
  }
}

export class BodyReader {
  constructor(
    readonly bytes: Buffer,
    private offset: number,
  ) {}

  get atEnd(): boolean {
    return this.offset === this.bytes.length;
  }

  /** Steps over a part, and returns where it starts. */
  take(sizeBytes: number): number {
    const start = this.offset;
    this.offset += sizeBytes;
    if (this.offset > this.bytes.length) throw invalidRequest('event', 'its body is too short');
    return start;
  }

  table(sizeBytes: number): DataView {
    const { buffer, byteOffset } = this.bytes;
    return new DataView(buffer, byteOffset + this.take(sizeBytes), sizeBytes);
  }

  text(sizeBytes: number): string {
    return this.bytes.toString('utf8', this.take(sizeBytes), this.offset);
  }
}

export function encodeFrame(head: readonly unknown[], body: BodyWriter): Buffer {
  const encoded = encodeValue(head);
  const sizeBytes = PREFIX_BYTES + encoded.length + body.sizeBytes;
  const frame =
    sizeBytes < REUSED_FROM_BYTES
      ? Buffer.allocUnsafe(sizeBytes)
      : spares.take(sizeBytes, 0).subarray(0, sizeBytes);
  frame.set(encoded, frame.writeUInt32LE(encoded.length));
  body.writeTo(frame, PREFIX_BYTES + encoded.length);
  return frame;
}

/** Nothing refers any more to this frame from `encodeFrame`. */
export function recycleFrame(frame: Buffer): void {
  if (frame.length >= REUSED_FROM_BYTES)
    spares.recycle(Buffer.from(frame.buffer), HELD_SPARE_BYTES);
}

export function headBytesOf(frame: Buffer): number {
  return frame.readUInt32LE(0);
}

/** Throws if it is no frame. */
export function decodeFrame(frame: Buffer): { head: unknown; body: BodyReader } {
  const body = new BodyReader(frame, PREFIX_BYTES);
  const headBytes = headBytesOf(frame);
  const start = body.take(headBytes);
  return { head: decodeValue(frame.subarray(start, start + headBytes)), body };
}
