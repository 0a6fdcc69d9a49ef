import { corrupt } from '../../../protocols/format.js';
import { GROUP_COMMIT_BYTES } from '../../../protocols/limits.js';
import { Slab } from '../../../protocols/payloads.js';
import type { Task } from '../../runtime/task.js';
import { FrameView } from '../format/frame.js';
import { isWellFormed } from '../format/frame-check.js';
import type { Segment } from '../log/segment.js';
import { borrow, giveBack, type ShardTools } from '../shard-tools.js';
import type { Journal } from './journal.js';

/** Reads a segment's file past what the log has of it, in whole appends. */
export class SegmentReader {
  /** Where the first bad frame starts, and what is wrong, once `next` has met it. */
  damage: { readonly offset: number; readonly problem: string } | undefined;
  #buffer: Buffer | undefined;

  constructor(
    private readonly tools: ShardTools,
    private readonly journal: Journal,
    private readonly segment: Segment,
    private readonly fileBytes: number,
    /** For a segment whose `fromId` is unknown. */
    private readonly latestStart: number,
  ) {}

  /** Checked frames from the segment's end on, valid until the next call. The caller applies them. */
  *next(): Task<Buffer | undefined> {
    const start = this.segment.sizeBytes;
    const leftBytes = this.fileBytes - start;
    // An append that is larger than the window gets a larger one.
    for (let windowBytes = GROUP_COMMIT_BYTES; leftBytes > 0 && !this.damage; windowBytes *= 4) {
      const wantedBytes = Math.min(windowBytes, leftBytes);
      this.close();
      this.#buffer = borrow(this.tools, wantedBytes);
      const into = this.#buffer.subarray(0, wantedBytes);
      const bytes = yield* this.journal.read(this.segment, start, into);
      const wholeBytes = this.#measure(bytes, wantedBytes === leftBytes);
      if (wholeBytes > 0) return bytes.subarray(0, wholeBytes);
    }
    return undefined;
  }

  close(): void {
    if (this.#buffer) giveBack(this.tools, this.#buffer);
    this.#buffer = undefined;
  }

  /** The size of the whole appends at the start of `bytes`. */
  #measure(bytes: Buffer, endsFile: boolean): number {
    const { segment } = this;
    const frame = new FrameView(new Slab(bytes));
    let wholeBytes = 0;
    for (let nextId = segment.endId; ; nextId = frame.endId) {
      const offset = segment.sizeBytes + frame.end;
      const state = frame.nextChecked();
      if (state === 'whole' && !isWellFormed(frame)) {
        throw corrupt(segment.file!.path, offset, 'the frame is malformed');
      }
      if (state === 'whole' && nextId === UNKNOWN_ID && frame.fromId <= this.latestStart) {
        nextId = segment.fromId = segment.endId = frame.fromId;
      }
      if (state === 'whole' && frame.fromId === nextId) {
        if (!frame.continued) wholeBytes = frame.end;
        continue;
      }
      if (state === 'whole')
        this.damage = { offset, problem: 'frames are missing before this one' };
      else if (state === 'damaged') this.damage = { offset, problem: 'bad checksum' };
      else if (endsFile && wholeBytes < this.fileBytes - segment.sizeBytes) {
        this.damage = { offset, problem: 'the file ends within an append' };
      }
      return wholeBytes;
    }
  }
}

/** The `fromId` of the oldest segment, until its first frame is read. */
export const UNKNOWN_ID = 0;
