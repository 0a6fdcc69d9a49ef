/** Reads all of one shard's journal, and goes on past damage where a start would stop. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Field, FRAME_HEADER_BYTES, FrameView } from '../../../actors/shard/format/frame.js';
import type { OpeningNote } from '../../../actors/shard/format/frame.js';
import { formatSegmentName, isSegmentHeader } from '../../../actors/shard/format/segment-file.js';
import {
  SEGMENT_HEADER_BYTES,
  type SegmentName,
} from '../../../actors/shard/format/segment-file.js';
import {
  checkIdentity,
  DOUBTFUL_IDS,
  type Extent,
  extentOf,
  latestStart,
  syncedBytesOf,
} from '../../../actors/shard/journal/extent.js';
import type { HeadReading } from '../../../actors/shard/journal/head.js';
import { chainFrom, listSegments } from '../../../actors/shard/journal/segment-listing.js';
import { Slab } from '../../../protocols/payloads.js';
import type { DirectoryEntry } from '../../../protocols/ports.js';
import type { GroupState } from '../../../protocols/shard.js';
import { systemDisk } from '../../adapters/disk.js';
import { exists, readHead } from '../stored.js';
import { GroupHistory } from './group-history.js';

const OTHER_VERSION = "its format version is not the head's";

/** Bytes of a segment that hold no whole frame, or a place where some are missing. */
export interface Gap {
  readonly offset: number;
  readonly endOffset: number;
  readonly problem: string;
  /** Of the last frame before it, as are `groups`. */
  readonly timestamp: number;
  readonly groups: readonly GroupState[];
  /** The ids between the whole frames on either side. Of gaps in a row, the first has them all. */
  fromId: number;
  endId: number;
  /** No whole frame follows, so `endId` is only a bound. */
  open: boolean;
}

export interface ExaminedSegment extends SegmentName {
  readonly path: string;
  readonly missing: boolean;
  readonly gaps: Gap[];
  /** Where it ends, without a write that was never finished. */
  endOffset: number;
}

export class Examination {
  readonly segments: ExaminedSegment[] = [];
  readonly extent: Extent;
  /** In whole frames. Retention and `keep_latest` may have dropped some of them since. */
  messages = 0;
  sizeBytes = 0;
  /** Where a write that was never synced ends the journal. A start cuts it off. */
  torn: { readonly path: string; readonly offset: number } | undefined;
  opening: OpeningNote | undefined;
  readonly groups = new GroupHistory();
  /** Where the index says that the journal ended. New ids must be above its cursors. */
  indexedEndId = 0;
  #gapSinceOpening = false;
  /** Gaps since the last whole frame. */
  readonly #unclosed: Gap[] = [];
  #nextId: number | undefined;
  #timestamp = 0;
  /** Where the journal ends once its gaps are bridged. */
  #endId = 0;

  private constructor(
    readonly directory: string,
    /** The directory itself is missing. */
    readonly gone: boolean,
    readonly head: HeadReading,
    private readonly files: readonly DirectoryEntry[],
  ) {
    this.extent = extentOf(head, listSegments(files));
  }

  static async of(directory: string): Promise<Examination> {
    const gone = !exists(directory);
    const files = gone ? [] : await systemDisk.list(directory);
    const examination = new Examination(directory, gone, await readHead(directory), files);
    await examination.#run();
    return examination;
  }

  get damaged(): boolean {
    return this.headLost || this.segments.some(({ gaps }) => gaps.length > 0);
  }

  /** Nothing says where the journal ended, so its last segments may be missing. */
  get headLost(): boolean {
    return this.head.wholeSlots === 0;
  }

  /** A stretch may be lost that no later segment's opening, which lists all groups, makes up for. */
  get groupsInDoubt(): boolean {
    return this.headLost || this.#gapSinceOpening;
  }

  /** Above every id that may have been given out. */
  get idLimit(): number {
    const { state, wholeSlots } = this.head;
    return (
      Math.max(state.idLimit, this.#nextId ?? 0, this.indexedEndId) +
      (wholeSlots < 2 ? DOUBTFUL_IDS : 0)
    );
  }

  /** Where a frame goes that follows all others, once the gaps are bridged. */
  get end(): { readonly id: number; readonly timestamp: number } {
    return { id: this.#endId, timestamp: this.#timestamp };
  }

  async #run(): Promise<void> {
    const listed = listSegments(this.files);
    const { firstSegment, syncedSegment } = this.extent;
    for (let next = firstSegment; ;) {
      for (const name of chainFrom(listed, next)) {
        if (this.torn) break;
        const segment = this.#addSegment(name, false);
        this.#read(segment, await readFile(segment.path));
        next = name.last + 1;
      }
      if (this.torn || next > syncedSegment) break;
      const following = listed.find(({ first }) => first > next)?.first ?? Infinity;
      const last = Math.min(following - 1, syncedSegment);
      const segment = this.#addSegment({ first: next, last, generation: 0 }, true);
      this.#addGap(segment, 0, 0, 'the file is missing');
      next = last + 1;
    }
    const bridged = this.#unclosed.length > 0;
    this.#endId = bridged ? this.idLimit : (this.#nextId ?? this.head.state.firstId);
    for (const gap of this.#unclosed) gap.open = true;
    this.#closeGaps(this.idLimit);
  }

  #addSegment({ first, last, generation }: SegmentName, missing: boolean): ExaminedSegment {
    const name = { first, last, generation };
    const path = join(this.directory, formatSegmentName(name));
    const segment = { ...name, path, missing, gaps: [], endOffset: 0 };
    this.segments.push(segment);
    return segment;
  }

  #read(segment: ExaminedSegment, bytes: Buffer): void {
    const synced = syncedBytesOf(segment, this.extent);
    const frame = new FrameView(new Slab(bytes));
    let problem = this.#checkHeader(bytes, segment.path);
    const allWhole = synced === Infinity || problem === OTHER_VERSION;
    const wholeUpTo = allWhole ? Math.max(bytes.length, SEGMENT_HEADER_BYTES) : synced;
    let offset = (segment.endOffset = problem ? 0 : SEGMENT_HEADER_BYTES);
    let messagesBefore = this.messages;
    /** Of an append whose last frame has yet to come. */
    let unfinishedId: number | undefined;
    this.sizeBytes += bytes.length;
    for (;;) {
      if (!problem) {
        if (offset === bytes.length && offset === segment.endOffset && offset >= wholeUpTo) return;
        problem = this.#check(frame, offset, segment);
      }
      if (!problem) {
        this.#take(frame, segment.path);
        offset = frame.end;
        unfinishedId ??= frame.fromId;
        if (frame.continued) continue;
      } else if (segment.endOffset >= wholeUpTo) {
        this.torn = { path: segment.path, offset: segment.endOffset };
        this.messages = messagesBefore;
        this.#nextId = unfinishedId ?? this.#nextId;
        return;
      } else {
        const resumed = this.#findFrame(frame, offset) ?? bytes.length;
        this.#addGap(segment, offset, resumed, problem);
        segment.endOffset = offset = resumed;
        if (resumed === bytes.length) return;
        problem = undefined;
      }
      segment.endOffset = offset;
      messagesBefore = this.messages;
      unfinishedId = undefined;
    }
  }

  #checkHeader(bytes: Buffer, path: string): string | undefined {
    try {
      return isSegmentHeader(bytes, path) ? undefined : 'it does not start as a segment';
    } catch (error) {
      // The version has no checksum here. A newer release would have raised the head's first.
      if (this.headLost) throw error;
      return OTHER_VERSION;
    }
  }

  /** Steps to the frame at `offset`, or says what is wrong with it. */
  #check(frame: FrameView, offset: number, segment: ExaminedSegment): string | undefined {
    frame.end = offset;
    const state = frame.nextChecked();
    if (state === 'damaged') return 'bad checksum';
    if (state === 'incomplete') {
      return offset + FRAME_HEADER_BYTES > frame.slab.bytes.length
        ? 'the file ends too soon'
        : 'a frame runs past the end of the file';
    }
    const nextId =
      this.#nextId ?? Math.min(frame.fromId, latestStart(this.head, this.segments.length - 1));
    if (frame.fromId < nextId) return 'a frame is out of order';
    if (frame.fromId === nextId || this.#unclosed.length > 0) return undefined;
    const before = offset === SEGMENT_HEADER_BYTES ? this.segments.at(-2) : undefined;
    if (!before || syncedBytesOf(segment, this.extent) === 0)
      return 'frames are missing before this one';
    this.#addGap(before, before.endOffset, before.endOffset, 'the file ends too soon');
    return undefined;
  }

  /** The offset of the first whole frame at or after damage that can follow the frames before it. */
  #findFrame(frame: FrameView, offset: number): number | undefined {
    const { bytes } = frame.slab;
    const idLimit = this.head.wholeSlots === 2 ? this.idLimit : Infinity;
    const fits = (start: number): boolean =>
      frame.tryAt(start) && frame.fromId >= (this.#nextId ?? 0) && frame.endId <= idLimit;
    // A payload may itself hold frames, so the damaged frame's own size gets the first say.
    if (
      offset >= SEGMENT_HEADER_BYTES &&
      offset + FRAME_HEADER_BYTES <= bytes.length &&
      !fits(offset)
    ) {
      const end = offset + bytes.readUInt32LE(offset + Field.sizeBytes);
      const holdsOn = (): boolean => frame.fromId === bytes.readDoubleLE(offset + Field.endId);
      if (fits(end) && holdsOn()) return end;
    }
    for (let start = offset; start < bytes.length; start++) if (fits(start)) return start;
    return undefined;
  }

  #take(frame: FrameView, path: string): void {
    const { notes } = frame;
    checkIdentity(notes, this.head, path);
    this.#closeGaps(frame.fromId);
    this.#nextId = frame.endId;
    this.#timestamp = frame.timestamp;
    this.messages += frame.count;
    for (const note of notes) {
      this.groups.take(note);
      if (note.type !== 'opening') continue;
      this.opening = note;
      this.#gapSinceOpening = false;
    }
  }

  #addGap(segment: ExaminedSegment, offset: number, endOffset: number, problem: string): void {
    const before = { timestamp: this.#timestamp, groups: this.groups.all };
    const gap = { offset, endOffset, problem, ...before, fromId: 0, endId: 0, open: false };
    segment.gaps.push(gap);
    this.#unclosed.push(gap);
    this.#gapSinceOpening = true;
  }

  #closeGaps(endId: number): void {
    let fromId = this.#nextId ?? Math.min(this.head.state.firstId, endId);
    for (const gap of this.#unclosed.splice(0)) {
      Object.assign(gap, { fromId, endId });
      fromId = endId;
    }
  }
}
