import { CursorCodec } from '../../protocols/cursor.js';
import type { EndFound, Polled, ShardEnds } from '../../protocols/router.js';
import type { Link } from './link.js';

export type Stretch = Pick<Polled, 'messages' | 'cursor' | 'ends'>;

export interface Cut {
  readonly cursor: string;
  readonly last: boolean;
  /** For the batch that follows this one. */
  readonly end: QueueEnd;
}

function lower(left: number | null, right: number | null): number | null {
  return left === null || (right !== null && right < left) ? right : left;
}

/** Where a queue ended at one moment. A reader that stops there ends however fast others publish. */
export class QueueEnd {
  private constructor(
    private readonly codec: CursorCodec,
    /** A poll's `endIds`. */
    readonly ids: ShardEnds,
  ) {}

  static of(link: Link, queue: string, { cursor }: EndFound): QueueEnd {
    // There, a message past the end may have replaced one before it, and its key would be missed.
    // So a shard ends where the reader first catches up with it.
    const replaces = link.queue(queue).deduplicationMode === 'keep_latest';
    const codec = new CursorCodec(queue, link.shardCount);
    const ids = codec.parse(cursor)!.shards.map(({ position }) => (replaces ? null : position));
    return new QueueEnd(codec, ids);
  }

  /** Takes a batch that was polled `atOnce`. Its cursor is set back if it has jumped past the end. */
  cut({ cursor, ends }: Stretch): Cut {
    const { codec } = this;
    // A restart may have taken a shard's last messages, so that it ends earlier.
    const ids = this.ids.map((id, index) => lower(id, ends?.[index] ?? null));
    const read = codec.parse(cursor)!;
    const shards = read.shards.map((shard, index) => ({
      ...shard,
      position: Math.min(shard.position, ids[index] ?? Infinity),
    }));
    return {
      cursor: codec.encode({ ...read, shards }),
      last: shards.every(({ position }, index) => position === ids[index]),
      end: new QueueEnd(codec, ids),
    };
  }
}
