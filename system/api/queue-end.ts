import { CursorCodec } from '../../protocols/cursor.js';
import type { Message } from '../../protocols/messages.js';
import type { EndFound, Polled } from '../../protocols/router.js';
import type { Link } from './link.js';

export type Stretch = Pick<Polled, 'messages' | 'cursor' | 'ends'>;

export interface Cut {
  readonly messages: Message[];
  readonly cursor: string;
  readonly last: boolean;
  /** For the batch that follows this one. */
  readonly end: QueueEnd;
}

/** Where a queue ended at one moment. A reader that stops there ends however fast others publish. */
export class QueueEnd {
  private constructor(
    private readonly codec: CursorCodec,
    private readonly shards: readonly string[],
    private readonly positions: readonly number[],
  ) {}

  static of(link: Link, queue: string, { cursor, shards }: EndFound): QueueEnd {
    // There, a message past the end may have replaced one before it, and its key would be missed.
    // So a shard ends where the reader first catches up with it.
    const replaces = link.queue(queue).deduplicationMode === 'keep_latest';
    const codec = new CursorCodec(queue, shards.length);
    const found = codec.parse(cursor)!;
    const positions = found.shards.map(({ position }) => (replaces ? Infinity : position));
    return new QueueEnd(codec, shards, positions);
  }

  /** What is before the end, of a batch that was polled `atOnce`. */
  cut({ messages, cursor, ends }: Stretch): Cut {
    const { codec } = this;
    const positions = this.positions.map((end, index) => Math.min(end, ends?.[index] ?? end));
    const byShard = new Map(this.shards.map((shard, index) => [shard, positions[index]!]));
    const read = codec.parse(cursor)!;
    const shards = read.shards.map((shard, index) => ({
      ...shard,
      position: Math.min(shard.position, positions[index]!),
    }));
    return {
      messages: messages.filter(({ shard, id }) => id < byShard.get(shard)!),
      cursor: codec.encode({ ...read, shards }),
      last: shards.every(({ position }, index) => position === positions[index]),
      end: new QueueEnd(codec, this.shards, positions),
    };
  }
}
