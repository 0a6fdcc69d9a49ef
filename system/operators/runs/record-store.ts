import type { Slice } from '../encoding/slice.js';
import type { Job } from '../job/job.js';
import type { Block } from './block.js';
import { IntList } from './int-list.js';
import { recordBytes, type RecordSink, type RecordView, writeRecord } from './record.js';
import { FIRST_BLOCK_BYTES } from './run.js';

/** Two integers, in a list that may be half empty. */
export const PLACE_BYTES = 16;

/** Records that stay in RAM and are found by their number: the body of a sort buffer or a table. */
export class RecordStore implements RecordSink {
  count = 0;
  /** Its blocks, and all that has been charged. */
  sizeBytes = 0;
  #blocks: Block[] = [];
  /** The block and the offset of each record. */
  #places = new IntList();
  #chargedBytes = 0;

  /** `entryBytes` is what the owner keeps for each record besides. */
  constructor(
    private readonly job: Job,
    private readonly entryBytes: number,
  ) {}

  append(key: Slice, value: Slice, matched: boolean): void {
    const sizeBytes = recordBytes(key, value);
    let block = this.#blocks[this.#blocks.length - 1];
    if (!block || block.roomBytes < sizeBytes) block = this.#addBlock(sizeBytes);
    this.#places.push(this.#blocks.length - 1);
    this.#places.push(block.end);
    block.end = writeRecord(block.page, block.end, key, value, matched);
    this.count += 1;
    this.charge(PLACE_BYTES + this.entryBytes);
  }

  /** Points a view at a record, and returns the view. */
  read(index: number, view: RecordView): RecordView {
    const { page } = this.#blocks[this.#places.get(2 * index)]!;
    return view.point(page, this.#places.get(2 * index + 1));
  }

  /** Counts memory that lives as long as the records do. */
  charge(sizeBytes: number): void {
    this.sizeBytes += sizeBytes;
    this.#chargedBytes += sizeBytes;
    this.job.budget.account.add(sizeBytes);
  }

  clear(): void {
    for (const block of this.#blocks) this.job.pool.free(block);
    this.charge(-this.#chargedBytes);
    this.#blocks = [];
    this.#places = new IntList();
    this.count = this.sizeBytes = 0;
  }

  #addBlock(roomBytes: number): Block {
    const { pool, budget } = this.job;
    const usualBytes = Math.min(budget.blockBytes, FIRST_BLOCK_BYTES * 2 ** this.#blocks.length);
    const block = pool.allocate(Math.max(roomBytes, usualBytes));
    this.#blocks.push(block);
    this.sizeBytes += block.capacityBytes;
    return block;
  }
}
