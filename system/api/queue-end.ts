import { type Cursor, CursorCodec } from '../../protocols/cursor.js';
import type { From, Message } from '../../protocols/messages.js';
import type { EndFound } from '../../protocols/router.js';
import type { Link } from './link.js';

export interface Stretch {
  readonly messages: Message[];
  readonly cursor: string;
}

/** Where a queue ended at one moment. A reader that stops there ends however fast others publish. */
export class QueueEnd {
  readonly #codec: CursorCodec;
  readonly #positions: readonly number[];
  readonly #byShard: ReadonlyMap<string, number>;

  constructor(link: Link, queue: string, { cursor, shards }: EndFound) {
    // There, a message past the end may have replaced one before it, and its key would be missed.
    const replaces = link.queue(queue).deduplicationMode === 'keep_latest';
    this.#codec = new CursorCodec(queue, shards.length);
    this.#positions = this.#read(cursor).shards.map(({ position }) =>
      replaces ? Infinity : position,
    );
    this.#byShard = new Map(shards.map((shard, index) => [shard, this.#positions[index]!]));
  }

  /** What is before the end, of a batch that was polled `from` there and `atOnce`. */
  cut({ messages, cursor }: Stretch, from: From): Stretch & { readonly last: boolean } {
    const read = this.#read(cursor);
    const shards = read.shards.map((shard, index) => ({
      ...shard,
      position: Math.min(shard.position, this.#positions[index]!),
    }));
    const reached = shards.every(({ position }, index) => position === this.#positions[index]);
    return {
      messages: messages.filter(({ shard, id }) => id < this.#byShard.get(shard)!),
      cursor: this.#codec.encode({ ...read, shards }),
      // An empty scan that moved the cursor has passed over messages, and may have more before it.
      last: reached || (messages.length === 0 && cursor === from),
    };
  }

  #read(cursor: string): Cursor {
    return this.#codec.parse(cursor)!;
  }
}
