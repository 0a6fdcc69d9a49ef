import Denque from 'denque';
import { KiB } from '../../../protocols/limits.js';
import type { Slice } from '../encoding/slice.js';
import type { Job } from '../job/job.js';
import type { Block } from './block.js';
import { recordBytes, type RecordSink, writeRecord } from './record.js';

/** A run's blocks double from this size, so that many short runs take little memory. */
export const FIRST_BLOCK_BYTES = 4 * KiB;

/** Records or plain bytes in the order of their writing. Its full blocks may spill at any time. */
export class Run implements RecordSink {
  /** The sealed blocks that have not been consumed. */
  readonly blocks = new Denque<Block>();
  /** Of the records that have been appended, consumed or not. */
  count = 0;
  sizeBytes = 0;
  largestRecordBytes = 0;
  #tail: Block | undefined;
  #nextBlockBytes = FIRST_BLOCK_BYTES;

  constructor(private readonly job: Job) {}

  /** The memory of the block that is being filled. */
  get tailBytes(): number {
    return this.#tail?.capacityBytes ?? 0;
  }

  get empty(): boolean {
    return this.blocks.length === 0 && !this.#tail;
  }

  append(key: Slice, value: Slice, matched: boolean): void {
    const sizeBytes = recordBytes(key, value);
    const tail = this.#tailWith(sizeBytes);
    tail.end = writeRecord(tail.page, tail.end, key, value, matched);
    this.count += 1;
    this.sizeBytes += sizeBytes;
    if (sizeBytes > this.largestRecordBytes) this.largestRecordBytes = sizeBytes;
  }

  /** Copies as much from `offset` on as one block takes, and returns the offset after that. */
  appendBytes(bytes: Uint8Array, offset: number): number {
    const wantedBytes = Math.min(bytes.length - offset, this.job.budget.blockBytes);
    const tail = this.#tailWith(this.#tail?.roomBytes ? 1 : wantedBytes);
    const sizeBytes = Math.min(tail.roomBytes, bytes.length - offset);
    const piece = sizeBytes === bytes.length ? bytes : bytes.subarray(offset, offset + sizeBytes);
    tail.page.bytes.set(piece, tail.end);
    tail.end += sizeBytes;
    return offset + sizeBytes;
  }

  /** Lets all that has been appended be read or spilled. More may follow. */
  seal(): this {
    this.#sealTail();
    this.#nextBlockBytes = FIRST_BLOCK_BYTES;
    return this;
  }

  discard(): void {
    this.#sealTail();
    for (let block; (block = this.blocks.shift());) this.job.pool.free(block);
  }

  #tailWith(roomBytes: number): Block {
    if (this.#tail && this.#tail.roomBytes >= roomBytes) return this.#tail;
    this.#sealTail();
    this.#tail = this.job.pool.allocate(Math.max(roomBytes, this.#nextBlockBytes));
    this.#nextBlockBytes = Math.min(2 * this.#tail.capacityBytes, this.job.budget.blockBytes);
    return this.#tail;
  }

  #sealTail(): void {
    if (!this.#tail) return;
    this.blocks.push(this.#tail);
    this.job.pool.unpin(this.#tail);
    this.#tail = undefined;
  }
}
