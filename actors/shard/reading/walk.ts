import { READ_AHEAD_BYTES } from '../../../protocols/limits.js';
import { NO_FILTER } from '../../../protocols/messages.js';
import { Slab } from '../../../protocols/payloads.js';
import { firstIndex } from '../../../protocols/search.js';
import type { Task } from '../../runtime/task.js';
import { FrameView } from '../format/frame.js';
import { RecordView } from '../format/record.js';
import type { Log } from '../log/log.js';
import type { Block, Segment } from '../log/segment.js';
import type { ShardTools } from '../shard-tools.js';
import type { BlockLoader } from './block-loader.js';
import { Matcher, type OwnSelection } from './matcher.js';

/** What a walk reads from. */
export interface Source {
  readonly tools: ShardTools;
  readonly log: Log;
  readonly loader: BlockLoader;
}

export interface Visitor {
  /** Sees one record, which is valid during the call. `refuse` leaves it for the next walk. */
  visit(record: RecordView, segment: Segment): 'more' | 'enough' | 'refuse';
  /** The bytes of the records that it has seen may change after this. */
  leaveBlock?(): void;
  /** Asked before each wait. True ends the walk there. */
  content?(): boolean;
  /** Ends the walk if retention overtakes it. Otherwise it moves on to the oldest message. */
  readonly needsAll?: boolean;
}

/** What skipping a block costs, in messages towards `poll_yield_every`. */
const SKIPPED_BLOCK_COST = 1;

export function everything(position: number, notBeforeMs = -Infinity): OwnSelection {
  return { filter: NO_FILTER, position, notBeforeMs, everyAudience: true };
}

/** Visits the retained messages of a selection in order, waiting for blocks and giving way. */
export class Walk {
  /** All that is selected below it has been visited. */
  position: number;
  readonly matcher: Matcher;
  readonly #record = new RecordView();
  #budget: number;

  constructor(
    private readonly source: Source,
    selection: OwnSelection,
  ) {
    this.position = selection.position;
    this.matcher = new Matcher(selection, source.tools.partitions, source.log.finder);
    this.#budget = source.tools.settings().pollYieldEvery;
  }

  /** Goes on up to `endId`. True if it got there. */
  *to(endId: number, visitor: Visitor, readAhead = true): Task<boolean> {
    const { tools, log, loader } = this.source;
    while (this.position < endId) {
      if (this.#budget <= 0) {
        if (visitor.content?.()) return false;
        this.#budget = tools.settings().pollYieldEvery;
        yield* tools.scope.giveWay();
      }
      if (this.position < log.firstId) {
        if (visitor.needsAll) return false;
        this.position = log.firstId;
        continue;
      }
      const segment = log.segmentAt(this.position);
      const block = this.#nextBlock(segment, endId, readAhead);
      if (!block) continue;
      let bytes = loader.peek(segment, block);
      if (!bytes) {
        if (visitor.content?.()) return false;
        bytes = yield* loader.load(segment, block);
        if (!bytes || this.position < log.firstId) continue;
      }
      const more = this.#walkBlock(segment, block, bytes, endId, visitor);
      visitor.leaveBlock?.();
      if (!more) return this.position >= endId;
    }
    return true;
  }

  /** Has it give way before the next record. */
  tire(): void {
    this.#budget = 0;
  }

  /** Moves to the segment's next block that may match, or past the segment. */
  #nextBlock(segment: Segment, endId: number, readAhead: boolean): Block | undefined {
    const { matcher, position } = this;
    const blocks = matcher.mayMatchIn(segment) ? this.source.log.tables.of(segment) : [];
    let index = firstIndex(blocks, (block) => block.endId > position);
    while (index < blocks.length && !matcher.mayMatchInBlock(blocks[index]!)) {
      index += 1;
      this.#budget -= SKIPPED_BLOCK_COST;
    }
    const block = blocks[index];
    this.position = Math.min(endId, Math.max(position, block?.fromId ?? segment.endId));
    if (!block || this.position === endId) return undefined;
    // A reader that goes on within a block has read ahead when it entered it.
    if (readAhead && position <= block.fromId) this.#readAhead(segment, blocks, index, endId);
    return block;
  }

  #readAhead(segment: Segment, blocks: readonly Block[], first: number, endId: number): void {
    const { loader, tools } = this.source;
    // What is read ahead of a small budget would be evicted before its use.
    let roomBytes = Math.min(READ_AHEAD_BYTES, tools.allocator.limitBytes / 8);
    loader.prefetch(segment, blocks[first]!);
    for (let index = first + 1; index < blocks.length && roomBytes > 0; index++) {
      const block = blocks[index]!;
      if (block.fromId >= endId || block.sizeBytes > tools.allocator.limitBytes / 16) return;
      if (!this.matcher.mayMatchInBlock(block)) continue;
      roomBytes -= block.sizeBytes;
      loader.prefetch(segment, block);
    }
  }

  /** The hot loop of every read. False if the visitor has had enough. */
  #walkBlock(
    segment: Segment,
    block: Block,
    bytes: Buffer,
    endId: number,
    visitor: Visitor,
  ): boolean {
    const { matcher, position } = this;
    const { superseded } = this.source.log;
    const record = this.#record;
    const frame = new FrameView(new Slab(bytes), block.sizeBytes);
    frame.skipTo(block.entry, position);
    frame.skipTo(block.bookmark, position);
    while (frame.next()) {
      if (frame.endId <= position) continue;
      if (frame.fromId <= position) block.entry = frame.start;
      block.bookmark = frame.start;
      for (record.open(frame); record.step();) {
        if (record.id < position) continue;
        if (record.id >= endId || this.#budget-- <= 0) {
          this.position = Math.min(record.id, endId);
          return true;
        }
        if (!matcher.matches(record) || superseded.has(record.id)) continue;
        const verdict = visitor.visit(record, segment);
        if (verdict === 'more') continue;
        this.position = verdict === 'enough' ? record.id + 1 : record.id;
        return false;
      }
    }
    this.position = Math.min(block.endId, endId);
    return true;
  }
}

/** The id and time of the first selected message. */
export function* findFirst(
  source: Source,
  selection: OwnSelection,
  endId: number,
): Task<{ id: number; timestamp: number } | undefined> {
  let found: { id: number; timestamp: number } | undefined;
  const visit = ({ id, timestamp }: RecordView): 'enough' => {
    found = { id, timestamp };
    return 'enough';
  };
  yield* new Walk(source, selection).to(endId, { visit }, false);
  return found;
}

/** Whether a message that was once stored under this id is still there. */
export function* isRetained(source: Source, id: number): Task<boolean> {
  const { log } = source;
  if (id < log.firstId || id >= log.endId || log.superseded.has(id)) return false;
  // A compaction forgets the ids that it has left out.
  if (log.segmentAt(id).generation === 0) return true;
  return (yield* findFirst(source, everything(id), id + 1)) !== undefined;
}
