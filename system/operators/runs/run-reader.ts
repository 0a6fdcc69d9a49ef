import type { Job } from '../job/job.js';
import type { Block } from './block.js';
import { copyRecord, type RecordSink, RecordView } from './record.js';
import type { Run } from './run.js';

const READ_AHEAD_BLOCKS = 3;

export interface ReadOptions {
  /** Leaves the run whole, to be read again. By default, what has been read is freed. */
  readonly keep?: boolean;
  readonly aheadBlocks?: number;
}

/**
 * Reads a run's sealed blocks, and loads the next ones meanwhile. Waiting is paid once a block:
 * `while (await reader.ready()) while (reader.next()) use(reader.record)`.
 */
export class RunReader {
  /** Holds until the next `next`, `ready` or `release`. */
  readonly record = new RecordView();
  readonly #keep: boolean;
  readonly #aheadBlocks: number;
  #block: Block | undefined;
  /** The current block's place in the run, and the place after the last one that is pinned. */
  #index = 0;
  #pinnedEnd = 0;
  #offset = 0;

  constructor(
    private readonly job: Job,
    private readonly run: Run,
    { keep = false, aheadBlocks = READ_AHEAD_BLOCKS }: ReadOptions = {},
  ) {
    this.#keep = keep;
    this.#aheadBlocks = aheadBlocks;
  }

  /** Gives way to others, and waits until there is something to read. False at the end. */
  async ready(): Promise<boolean> {
    await this.job.pause();
    if (this.#block && this.#offset < this.#block.end) return true;
    this.#leaveBlock();
    const { blocks } = this.run;
    const wantedEnd = Math.min(blocks.length, this.#index + 1 + this.#aheadBlocks);
    while (this.#pinnedEnd < wantedEnd) {
      this.job.pool.pin(blocks.peekAt(this.#pinnedEnd++)!, !this.#keep);
    }
    const block = blocks.peekAt(this.#index);
    if (!block) return false;
    while (!block.resident) await this.job.changed();
    this.#block = block;
    this.#offset = block.start;
    return true;
  }

  /** Moves to the next record. False if `ready` has to be awaited first. */
  next(): boolean {
    const block = this.#block;
    if (!block || this.#offset >= block.end) return false;
    this.#offset = this.record.point(block.page, this.#offset).value.end;
    return true;
  }

  /** Takes the current record back, as if `next` had not reached it. */
  unread(): void {
    this.#offset = this.record.start;
  }

  /** The whole of the block that `ready` has found, for a run of plain bytes. */
  takeBytes(): Buffer {
    const bytes = this.job.pool.handOver(this.#block!);
    this.#offset = this.#block!.end;
    this.#leaveBlock();
    return bytes;
  }

  /** Lets its blocks spill again. What has not been consumed stays in the run. */
  release(): void {
    const block = this.#block;
    if (block && this.#offset >= block.end) this.#leaveBlock();
    else if (block && !this.#keep) block.start = this.#offset;
    this.#block = undefined;
    while (this.#pinnedEnd > this.#index) {
      this.job.pool.unpin(this.run.blocks.peekAt(--this.#pinnedEnd)!);
    }
  }

  /** Visits the records that are left, until `stopsAt` returns true. Returns whether it did. */
  async scan(stopsAt: (record: RecordView) => boolean | void): Promise<boolean> {
    let stopped = false;
    while (!stopped && (await this.ready())) {
      while (this.next() && !(stopped = stopsAt(this.record) === true) && !this.job.isDue());
    }
    this.release();
    return stopped;
  }

  async copyTo(sink: RecordSink): Promise<void> {
    await this.scan((record) => copyRecord(record, sink));
  }

  #leaveBlock(): void {
    const block = this.#block;
    if (!block) return;
    this.#block = undefined;
    if (this.#keep) {
      this.#index += 1;
      this.job.pool.unpin(block);
    } else {
      this.#pinnedEnd -= 1;
      this.job.pool.free(this.run.blocks.shift()!);
    }
  }
}
