import type { StoredFile } from '../../../protocols/io.js';
import { SEGMENT_HEADER_BYTES, type SegmentName } from '../format/segment-file.js';

/** Consecutive frames of a segment: the unit that is cached, read, spilled and indexed. */
export interface Block {
  readonly offset: number;
  sizeBytes: number;
  readonly fromId: number;
  endId: number;
  lastTimestamp: number;
  /** Bit `n % 32` is set if the shard's nth partition has a message here. */
  partitions: number;
  /** Unset while the block is open, and for a field whose filter is disabled. */
  routingBloom: Uint8Array | undefined;
  shardingBloom: Uint8Array | undefined;
  /** The frames, for as long as more may be added. */
  open: Buffer | undefined;
  /** Where the frame that was last read starts. Most walks go on from where the last one ended. */
  bookmark: number;
  /** Where the last walk began. Readers that wake together go on from about there. */
  entry: number;
}

/** What the index keeps of a segment, and RAM keeps of every one. */
export interface SegmentSummary extends SegmentName {
  readonly fromId: number;
  readonly endId: number;
  readonly lastTimestamp: number;
  readonly sizeBytes: number;
  readonly messages: number;
  readonly bytes: number;
  readonly supersededWeight: number;
  readonly partitionMessages: readonly number[];
  readonly addressedMessages: number;
}

/** About what a message adds to a file besides its content. */
const MESSAGE_OVERHEAD_BYTES = 16;

export function weightOf(messages: number, bytes: number): number {
  return bytes + messages * MESSAGE_OVERHEAD_BYTES;
}

export class Segment implements SegmentSummary {
  readonly first: number;
  readonly last: number;
  readonly generation: number;
  fromId: number;
  endId: number;
  lastTimestamp = 0;
  sizeBytes = SEGMENT_HEADER_BYTES;
  /** Messages that are neither trimmed nor superseded, and their size. */
  messages = 0;
  bytes = 0;
  supersededWeight = 0;
  /** `messages` by partition, without those that are addressed to one group. */
  partitionMessages: number[];
  addressedMessages = 0;

  /** Unset under `wal.mode: none`. */
  file: StoredFile | undefined = undefined;
  syncedBytes = 0;
  /** Unset while only the index has them. */
  blocks: Block[] | undefined = [];
  /** Its size when the index was last given its blocks. */
  indexedBytes = 0;
  /** Takes no more appends. */
  retired = false;
  /** Trimmed or replaced: whoever waited for it has to look its position up again. */
  gone = false;

  constructor(name: SegmentName, fromId: number, partitions: number) {
    this.first = name.first;
    this.last = name.last;
    this.generation = name.generation;
    this.fromId = this.endId = fromId;
    this.partitionMessages = new Array<number>(partitions).fill(0);
  }

  get empty(): boolean {
    return this.sizeBytes === SEGMENT_HEADER_BYTES;
  }

  get liveWeight(): number {
    return weightOf(this.messages, this.bytes);
  }

  summary(): SegmentSummary {
    const { first, last, generation, fromId, endId, lastTimestamp, sizeBytes } = this;
    const { messages, bytes, supersededWeight, addressedMessages } = this;
    return {
      ...{ first, last, generation, fromId, endId, lastTimestamp, sizeBytes },
      ...{ messages, bytes, supersededWeight, addressedMessages },
      partitionMessages: [...this.partitionMessages],
    };
  }
}
