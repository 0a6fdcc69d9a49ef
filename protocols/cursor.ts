/**
 * A cursor is base64url of: a version, the shard to read first, the earliest time wanted, each
 * shard's identity, position and stamp, and a CRC-32 that is seeded by the queue's name. `START`
 * has no stamp, and has its `neededId` there.
 */
import { crc32 } from 'node:zlib';
import { SpillwayError } from './errors.js';
import { FORMAT_VERSION } from './format.js';
import type { From } from './messages.js';
import { type StampedPosition, START } from './shard.js';
import { quote } from './text.js';

const HEADER_BYTES = 10;
/** Of a position, and of a stamp. */
const NUMBER_BYTES = 6;
const MAX_NUMBER = 2 ** (8 * NUMBER_BYTES) - 1;
const SHARD_BYTES = 4 + 2 * NUMBER_BYTES;
const CHECKSUM_BYTES = 4;

export interface CursorPosition extends StampedPosition {
  /**
   * With `START`: where the shard ended when the reader got its first cursor. Older messages may
   * be dropped before it comes to this shard, and later ones are a loss to be reported.
   */
  readonly neededId?: number | undefined;
}

export interface Cursor {
  readonly firstShard: number;
  readonly notBeforeMs: number;
  readonly shards: readonly CursorPosition[];
}

export const START_AGAIN = "Read again from 'start', 'end' or a Date.";

export function foreignCursor(queue: string): SpillwayError {
  const problem = `The cursor is not from the queue ${quote(queue)} in this data directory, or is newer than a copy that was restored.`;
  return new SpillwayError('CURSOR_INVALID', `${problem} ${START_AGAIN}`);
}

/** Reads and writes the cursors of one queue. */
export class CursorCodec {
  readonly #seed: number;
  readonly #sizeBytes: number;

  constructor(
    private readonly queue: string,
    private readonly shardCount: number,
  ) {
    this.#seed = crc32(queue);
    this.#sizeBytes = HEADER_BYTES + shardCount * SHARD_BYTES + CHECKSUM_BYTES;
  }

  /** Unset for the end, which only the shards know. */
  parse(from: From): Cursor | undefined {
    if (from instanceof Date) return this.#start(from.getTime());
    if (from === 'start') return this.#start(0);
    return from === 'end' ? undefined : this.#decode(from);
  }

  #start(notBeforeMs: number): Cursor {
    const start: StampedPosition = { identity: 0, position: START, stampMs: 0 };
    return {
      firstShard: 0,
      notBeforeMs,
      shards: new Array<StampedPosition>(this.shardCount).fill(start),
    };
  }

  encode({ firstShard, notBeforeMs, shards }: Cursor): string {
    const bytes = Buffer.allocUnsafe(this.#sizeBytes);
    bytes.writeUInt8(FORMAT_VERSION, 0);
    bytes.writeUInt8(firstShard, 1);
    let offset = bytes.writeDoubleLE(notBeforeMs, 2);
    for (const { identity, position, stampMs, neededId = 0 } of shards) {
      offset = bytes.writeUInt32LE(identity, offset);
      offset = bytes.writeUIntLE(position, offset, NUMBER_BYTES);
      // A time that does not fit is as good as none.
      const stamp = stampMs <= MAX_NUMBER ? Math.ceil(stampMs) : 0;
      offset = bytes.writeUIntLE(position === START ? neededId : stamp, offset, NUMBER_BYTES);
    }
    bytes.writeUInt32LE(crc32(bytes.subarray(0, offset), this.#seed), offset);
    return bytes.toString('base64url');
  }

  #decode(text: string): Cursor {
    const end = this.#sizeBytes - CHECKSUM_BYTES;
    const bytes = Buffer.from(text.slice(0, 2 * this.#sizeBytes), 'base64url');
    const whole =
      bytes.length === this.#sizeBytes &&
      bytes.readUInt32LE(end) === crc32(bytes.subarray(0, end), this.#seed) &&
      bytes.readUInt8(0) === FORMAT_VERSION;
    if (!whole) {
      throw new SpillwayError(
        'CURSOR_INVALID',
        `\`from\` is not 'start', 'end', a Date or a cursor of the queue ${quote(this.queue)}. ` +
          'Pass a cursor just as it was given.',
      );
    }
    const shards: CursorPosition[] = [];
    for (let offset = HEADER_BYTES; offset < end; offset += SHARD_BYTES) {
      const position = bytes.readUIntLE(offset + 4, NUMBER_BYTES);
      const last = bytes.readUIntLE(offset + 4 + NUMBER_BYTES, NUMBER_BYTES);
      shards.push({
        identity: bytes.readUInt32LE(offset),
        position,
        stampMs: position === START ? 0 : last,
        neededId: position === START && last > 0 ? last : undefined,
      });
    }
    return { firstShard: bytes.readUInt8(1), notBeforeMs: bytes.readDoubleLE(2), shards };
  }
}
