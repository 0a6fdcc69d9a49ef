import { BLOCK_BYTES } from '../../../protocols/limits.js';
import { addToBloom, createBloom, hashBytes } from '../format/bloom.js';
import type { FrameView } from '../format/frame.js';
import type { RecordView } from '../format/record.js';
import { borrow, giveBack, type ShardTools } from '../shard-tools.js';
import type { BlockCache } from './block-cache.js';
import type { BlockTables } from './block-tables.js';
import type { Block, Segment } from './segment.js';

const NO_KEYS = createBloom(0);

/** Collects the hashes of one filter field for the open block. */
class BloomBuilder {
  #hashes: number[] = [];

  add(bytes: Buffer, start: number, end: number): void {
    const hash = hashBytes(bytes, start, end);
    if (hash !== this.#hashes.at(-1)) this.#hashes.push(hash);
  }

  finish(enabled: boolean): Uint8Array | undefined {
    const hashes = this.#hashes;
    if (hashes.length === 0) return NO_KEYS;
    this.#hashes = [];
    if (!enabled) return undefined;
    const bloom = createBloom(hashes.length);
    for (const hash of hashes) addToBloom(bloom, hash);
    return bloom;
  }
}

/** Gathers a segment's frames into blocks, and hands each to the cache when it is sealed. */
export class BlockBuilder {
  readonly #routing = new BloomBuilder();
  readonly #sharding = new BloomBuilder();
  #open: { readonly segment: Segment; readonly block: Block } | undefined;
  /** A quiet queue's block starts small and grows. A busy one's starts as large as the last. */
  #firstBytes = 0;

  constructor(
    private readonly tools: ShardTools,
    private readonly cache: BlockCache,
    private readonly tables: BlockTables,
  ) {}

  get ramBytes(): number {
    return this.#open?.block.open?.length ?? 0;
  }

  /** Copies a frame to the end of the segment. Its records follow through `addRecord`. */
  addFrame(segment: Segment, frame: FrameView): void {
    const frameBytes = frame.end - frame.start;
    if (this.#open?.segment !== segment) this.seal();
    else if (this.#open.block.sizeBytes + frameBytes > BLOCK_BYTES) {
      const { sizeBytes } = this.#open.block;
      this.seal();
      this.#firstBytes = Math.min(BLOCK_BYTES, sizeBytes);
    }
    const block = this.#open?.block ?? this.#begin(segment, frameBytes);
    const neededBytes = block.sizeBytes + frameBytes;
    if (neededBytes > block.open!.length) this.#move(block, Math.min(BLOCK_BYTES, 2 * neededBytes));
    block.open!.set(frame.slab.view(frame.start, frame.end), block.sizeBytes);
    block.sizeBytes += frameBytes;
    segment.sizeBytes += frameBytes;
    segment.endId = block.endId = frame.endId;
    segment.lastTimestamp = block.lastTimestamp = frame.timestamp;
  }

  addRecord({ slab, routingKey, shardingKey }: RecordView, partitionIndex: number): void {
    const { bytes } = slab;
    this.#open!.block.partitions |= 1 << (partitionIndex % 32);
    if (routingKey.present) this.#routing.add(bytes, routingKey.start, routingKey.end);
    if (shardingKey.present) this.#sharding.add(bytes, shardingKey.start, shardingKey.end);
  }

  seal(): void {
    if (!this.#open) return;
    const { segment, block } = this.#open;
    const { disabledFilters } = this.tools.settings();
    if (2 * block.sizeBytes < block.open!.length) this.#move(block, block.sizeBytes);
    const buffer = block.open!;
    this.#open = block.open = undefined;
    this.#firstBytes = 0;
    block.routingBloom = this.#routing.finish(!disabledFilters.includes('routing_key'));
    block.shardingBloom = this.#sharding.finish(!disabledFilters.includes('sharding_key'));
    this.tables.count(segment, block);
    this.cache.add(segment, block, buffer, segment.file !== undefined);
  }

  #begin(segment: Segment, frameBytes: number): Block {
    const block: Block = {
      offset: segment.sizeBytes,
      sizeBytes: 0,
      fromId: segment.endId,
      endId: segment.endId,
      lastTimestamp: 0,
      partitions: 0,
      routingBloom: undefined,
      shardingBloom: undefined,
      open: borrow(this.tools, Math.max(frameBytes, this.#firstBytes)),
      bookmark: 0,
      entry: 0,
    };
    this.tables.of(segment).push(block);
    this.#open = { segment, block };
    return block;
  }

  #move(block: Block, capacityBytes: number): void {
    const old = block.open!;
    block.open = borrow(this.tools, capacityBytes);
    old.copy(block.open, 0, 0, block.sizeBytes);
    giveBack(this.tools, old);
  }
}
