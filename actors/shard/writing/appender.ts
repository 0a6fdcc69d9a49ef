import { KiB, MAX_SEGMENT_BYTES, MIN_SEGMENT_BYTES } from '../../../protocols/limits.js';
import { Slab } from '../../../protocols/payloads.js';
import type { Task } from '../../runtime/task.js';
import { FrameView, type Note } from '../format/frame.js';
import { FrameWriter } from '../format/frame-writer.js';
import type { Entry } from '../format/record.js';
import type { Journal } from '../journal/journal.js';
import type { KeyHash } from '../keys/key-table.js';
import type { Log } from '../log/log.js';
import { Segment } from '../log/segment.js';
import { borrow, giveBack, type ShardTools } from '../shard-tools.js';

/** Appends up to this size reuse one buffer: for them, borrowing one costs more than filling it. */
const SMALL_APPEND_BYTES = 2 * KiB;

/** Thousands of groups make a large opening. A segment takes this many times as much after it. */
const CONTENT_PER_OPENING = 4;

export interface Addition {
  readonly entries: readonly Entry[];
  readonly hashes: readonly KeyHash[];
  readonly notes: readonly Note[];
  /** Called once it is durable. The log has it before anything else happens in the shard. */
  readonly onDurable?: (() => void) | undefined;
}

/** Turns an addition into frames, makes them as durable as `wal.mode` says, and applies them. */
export class Appender {
  #smallSlab: Slab | undefined;
  /** Of the last segment that this incarnation has begun. */
  #openingBytes = 0;

  constructor(
    private readonly tools: ShardTools,
    private readonly log: Log,
    private readonly journal: Journal,
    private readonly onSealed: () => void,
  ) {}

  *append({ entries, hashes, notes, onDurable }: Addition): Task {
    const { tools, log, journal } = this;
    const endId = entries.length > 0 ? entries[entries.length - 1]!.id + 1 : log.endId;
    if (journal.ailing) yield* journal.heal();
    if (entries.length > 0 && !journal.covers(endId)) yield* journal.lease(endId);
    if (this.#needsSegment()) yield* this.#beginSegment();
    const segment = log.active!;
    const opens = segment.empty;
    const written = opens ? [log.opening(), ...notes] : notes;
    const writer = new FrameWriter({
      fromId: log.endId,
      endId,
      timestamp: Math.max(tools.scope.clock.now(), log.lastTimestamp),
      notes: written,
      entries,
    });
    if (opens) this.#openingBytes = writer.notesBytes;
    const small = writer.maxBytes <= SMALL_APPEND_BYTES;
    const slab = small
      ? (this.#smallSlab ??= new Slab(Buffer.allocUnsafeSlow(SMALL_APPEND_BYTES)))
      : new Slab(borrow(tools, writer.maxBytes));
    try {
      const frames = writer.write(slab);
      if (segment.file)
        yield* journal.append(segment, frames, tools.settings().walMode === 'fsync');
      onDurable?.();
      log.apply(new FrameView(slab, frames.length), hashes, written);
    } finally {
      if (!small) giveBack(tools, slab.bytes);
    }
    if (opens && log.segments.length > 1) this.onSealed();
  }

  #needsSegment(): boolean {
    const { active, bytes } = this.log;
    if (!active || active.retired) return true;
    const openingBytes = this.#openingBytes;
    const wantedBytes = Math.max(MIN_SEGMENT_BYTES, bytes / 8, CONTENT_PER_OPENING * openingBytes);
    return active.sizeBytes - openingBytes >= Math.min(MAX_SEGMENT_BYTES, wantedBytes);
  }

  *#beginSegment(): Task {
    const { tools, log, journal } = this;
    yield* journal.keepPace();
    const number = (log.active?.last ?? journal.head.state.firstSegment - 1) + 1;
    const name = { first: number, last: number, generation: 0 };
    const segment = new Segment(name, log.endId, tools.partitions.length);
    if (!tools.volatile) yield* journal.createFile(segment);
    log.addSegment(segment);
  }
}
