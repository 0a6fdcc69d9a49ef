import { expected, SpillwayError } from '../../../protocols/errors.js';
import { corrupt } from '../../../protocols/format.js';
import { Slab } from '../../../protocols/payloads.js';
import { Signal, type Task } from '../../runtime/task.js';
import { FrameView } from '../format/frame.js';
import type { Journal } from '../journal/journal.js';
import type { BlockCache } from '../log/block-cache.js';
import type { Block, Segment } from '../log/segment.js';
import { borrow, giveBack, type ShardTools } from '../shard-tools.js';

/** Brings blocks back into the cache, from the journal or the SpillingService, and checks them. */
export class BlockLoader {
  readonly #loading = new Map<number, Signal>();
  #damaged: { segment: Segment; block: Block; error: SpillwayError } | undefined;

  constructor(
    private readonly tools: ShardTools,
    private readonly cache: BlockCache,
    private readonly journal: Journal,
  ) {}

  /** A block's frames if they are in RAM. They are valid until the caller next waits. */
  peek(segment: Segment, block: Block): Buffer | undefined {
    return block.open ?? this.cache.get(this.cache.keyOf(segment, block));
  }

  /** As `peek`, after a wait. Unset if the segment went meanwhile. */
  *load(segment: Segment, block: Block): Task<Buffer | undefined> {
    const key = this.cache.keyOf(segment, block);
    for (let other; (other = this.#loading.get(key));) yield* other.wait();
    if (segment.gone) return undefined;
    const cached = this.cache.get(key);
    if (cached) return cached;

    const { readSlots, scope } = this.tools;
    const loaded = new Signal();
    const fetch = this.#fetch(segment, block);
    this.#loading.set(key, loaded);
    try {
      return yield* this.#fits(block) ? fetch : readSlots.run(scope, fetch);
    } finally {
      this.#loading.delete(key);
      loaded.fire();
    }
  }

  /** The damage that a reader last met, for as long as its messages are retained. */
  damageFrom(firstId: number): string | undefined {
    const damaged = this.#damaged;
    if (!damaged || damaged.segment.gone || damaged.block.endId <= firstId) return undefined;
    return damaged.error.message;
  }

  /** Starts to load a block that a reader is likely to want soon. */
  prefetch(segment: Segment, block: Block): void {
    const key = this.cache.keyOf(segment, block);
    if (block.open || this.cache.has(key) || this.#loading.has(key) || !this.#fits(block)) return;
    this.tools.scope.run(this.#prefetch(segment, block));
  }

  #fits({ sizeBytes }: Block): boolean {
    const { usedBytes, limitBytes } = this.tools.allocator;
    return usedBytes + sizeBytes <= limitBytes;
  }

  *#fetch(segment: Segment, block: Block): Task<Buffer | undefined> {
    const buffer = borrow(this.tools, block.sizeBytes);
    let failure: SpillwayError | undefined;
    try {
      yield* this.#read(segment, block, buffer.subarray(0, block.sizeBytes));
    } catch (error) {
      failure = expected(error);
    }
    if (!failure && !segment.gone) {
      this.cache.addLoaded(segment, block, buffer);
      return buffer;
    }
    giveBack(this.tools, buffer);
    if (!failure || segment.gone) return undefined;
    if (failure.code === 'CORRUPT') this.#damaged = { segment, block, error: failure };
    throw failure;
  }

  *#prefetch(segment: Segment, block: Block): Task {
    try {
      yield* this.load(segment, block);
    } catch (error) {
      // The reader that needs the block will meet the failure itself.
      expected(error);
    }
  }

  *#read(segment: Segment, block: Block, into: Buffer): Task {
    const blobId = this.cache.keyOf(segment, block);
    if (segment.file) {
      const copied = this.cache.cold && (yield* this.cache.cold.read(blobId, into));
      const bytes = copied ? into : yield* this.journal.read(segment, block.offset, into);
      return this.#verify(segment.file.path, block, bytes);
    }
    const { scope, spilling, spillClient: client } = this.tools;
    try {
      yield* scope.ask(spilling, { type: 'read', client, blobId, into });
    } catch (error) {
      if (expected(error).code !== 'BLOB_NOT_FOUND') throw error;
      const problem = `The messages from id ${block.fromId} were spilled, and the SpillingService`;
      throw new SpillwayError('CORRUPT', `${problem} lost them in a restart. Purge the queue.`);
    }
  }

  #verify(path: string, block: Block, bytes: Buffer): void {
    const frame = new FrameView(new Slab(bytes));
    let nextId = block.fromId;
    while (frame.end < block.sizeBytes) {
      if (frame.nextChecked() !== 'whole') {
        const cut = bytes.length < block.sizeBytes;
        throw corrupt(
          path,
          block.offset + frame.end,
          cut ? 'the file ends too soon' : 'bad checksum',
        );
      }
      if (frame.fromId !== nextId) break;
      nextId = frame.endId;
    }
    if (frame.end === block.sizeBytes && frame.endId === nextId && nextId === block.endId) return;
    // Whole frames that are not the expected ones: a replay will tell which side is wrong.
    this.tools.indexDamaged(`the block at ${path}:${block.offset}`);
  }
}
