import { type Cursor, CursorCodec } from '../../protocols/cursor.js';
import type { Message } from '../../protocols/messages.js';
import type { EndFound } from '../../protocols/router.js';

/** Where a queue ended at one moment. A reader that stops there ends however fast others publish. */
export class QueueEnd {
  readonly #codec: CursorCodec;
  readonly #positions: readonly number[];
  readonly #byShard: ReadonlyMap<string, number>;

  constructor(queue: string, { cursor, shards }: EndFound) {
    this.#codec = new CursorCodec(queue, shards.length);
    this.#positions = this.#read(cursor).shards.map(({ position }) => position);
    this.#byShard = new Map(shards.map((shard, index) => [shard, this.#positions[index]!]));
  }

  covers({ shard, id }: Message): boolean {
    return id < this.#byShard.get(shard)!;
  }

  isReachedBy(cursor: string): boolean {
    return this.#read(cursor).shards.every(
      ({ position }, index) => position >= this.#positions[index]!,
    );
  }

  /** The cursor, moved back in each shard where it has passed the end. */
  limit(cursor: string): string {
    const read = this.#read(cursor);
    const shards = read.shards.map((shard, index) => ({
      ...shard,
      position: Math.min(shard.position, this.#positions[index]!),
    }));
    return this.#codec.encode({ ...read, shards });
  }

  #read(cursor: string): Cursor {
    return this.#codec.parse(cursor)!;
  }
}
