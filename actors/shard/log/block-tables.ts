import type { IndexEntry } from '../../../protocols/ports.js';
import { decodeSharing, encodeValue } from '../../../protocols/values.js';
import { formatSegmentName } from '../format/segment-file.js';
import type { ShardTools } from '../shard-tools.js';
import type { Block, Segment } from './segment.js';

/** A block's entry in RAM, without its Bloom filters. */
const ENTRY_BYTES = 400;
/** The tables that `storage: disk` keeps for its readers. */
const DISK_TABLES = 8;

type Bloom = Uint8Array | undefined;
type StoredBlock = [number, number, number, number, number, number, Bloom, Bloom];

function encodeBlock(block: Block): StoredBlock {
  const { offset, sizeBytes, fromId, endId, lastTimestamp, partitions } = block;
  const { routingBloom, shardingBloom } = block;
  return [offset, sizeBytes, fromId, endId, lastTimestamp, partitions, routingBloom, shardingBloom];
}

function decodeBlock(stored: StoredBlock): Block {
  const [offset, sizeBytes, fromId, endId, lastTimestamp, partitions, routingBloom, shardingBloom] =
    stored;
  return {
    offset,
    sizeBytes,
    fromId,
    endId,
    lastTimestamp,
    partitions,
    routingBloom,
    shardingBloom,
    open: undefined,
    bookmark: 0,
    entry: 0,
  };
}

/** Each segment's list of blocks. The index has them all; RAM has the new and the recently read. */
export class BlockTables {
  readonly path: string;
  /** The segments whose tables are in RAM, in the order of their arrival, and what each takes. */
  readonly #held = new Map<Segment, number>();

  constructor(private readonly tools: ShardTools) {
    this.path = `${tools.indexPath}/blocks`;
  }

  of(segment: Segment): Block[] {
    if (segment.blocks) return segment.blocks;
    this.trim();
    const key = this.#keyOf(segment);
    const stored = this.tools.index.get(key) ?? this.tools.indexDamaged(key);
    segment.blocks = (decodeSharing(Buffer.from(stored)) as StoredBlock[]).map(decodeBlock);
    for (const block of segment.blocks) this.count(segment, block);
    return segment.blocks;
  }

  /** Accounts for a sealed block. */
  count(segment: Segment, { routingBloom, shardingBloom }: Block): void {
    const bytes = ENTRY_BYTES + (routingBloom?.length ?? 0) + (shardingBloom?.length ?? 0);
    this.#held.set(segment, (this.#held.get(segment) ?? 0) + bytes);
    this.tools.account.add(bytes);
  }

  entryOf(segment: Segment): IndexEntry {
    return [this.#keyOf(segment), encodeValue(this.of(segment).map(encodeBlock))];
  }

  trim(): void {
    if (this.tools.settings().storage !== 'disk') return;
    for (const segment of this.#held.keys()) {
      if (this.#held.size <= DISK_TABLES) break;
      if (isIndexed(segment)) this.drop(segment);
    }
  }

  /** Frees about `bytes`, and returns what it could not. */
  relieve(bytes: number): number {
    let wantedBytes = bytes;
    for (const [segment, heldBytes] of this.#held) {
      if (wantedBytes <= 0) break;
      if (!isIndexed(segment)) continue;
      wantedBytes -= heldBytes;
      this.drop(segment);
    }
    return wantedBytes;
  }

  drop(segment: Segment): void {
    this.tools.account.add(-(this.#held.get(segment) ?? 0));
    this.#held.delete(segment);
    segment.blocks = undefined;
  }

  #keyOf(segment: Segment): string {
    return `${this.path}/${formatSegmentName(segment)}/table`;
  }
}

function isIndexed(segment: Segment): boolean {
  return segment.indexedBytes === segment.sizeBytes;
}
