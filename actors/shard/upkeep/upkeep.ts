import { DISK_CACHE_BYTES } from '../../../protocols/limits.js';
import { Chore } from '../../runtime/chore.js';
import { Slots } from '../../runtime/slots.js';
import type { Task } from '../../runtime/task.js';
import type { Journal } from '../journal/journal.js';
import { mergeRuns, runsToMerge } from '../keys/merge.js';
import type { Segment } from '../log/segment.js';
import type { Source } from '../reading/walk.js';
import type { Writer } from '../writing/writer.js';
import { Checkpoints } from './checkpoint.js';
import { Compaction, segmentsToCompact } from './compaction.js';
import { Retention } from './retention.js';
import { SizeLimit } from './size-limit.js';

/** A sealed segment waits this long for others to share its checkpoint. */
const CHECKPOINT_DELAY_MS = 1000;
/** With this many runs' worth of keys in RAM, publishes wait for the index. */
const MAX_KEY_FULLNESS = 1.35;
/** A recovery writes a checkpoint when it has replayed this many. */
const MAX_UNINDEXED_SEGMENTS = 8;

/** The shard's background work: checkpoints, merging keys, retention, and freeing disk. */
export class Upkeep {
  readonly checkpoints: Checkpoints;
  readonly retention: Retention;
  readonly sizeLimit: SizeLimit;
  readonly #checkpointer: Chore;
  readonly #merger: Chore;
  readonly #reclaimer: Chore;
  readonly #reclaimTurn = new Slots(1);
  #stopping = false;

  constructor(
    private readonly source: Source,
    private readonly journal: Journal,
    private readonly writer: () => Pick<Writer, 'retireSegment' | 'recordMissed'>,
  ) {
    const { tools, log } = source;
    this.checkpoints = new Checkpoints(tools, log, journal);
    this.retention = new Retention(source, () => this.#afterTrim());
    this.sizeLimit = new SizeLimit(tools, log, this.retention);
    this.#checkpointer = new Chore(tools.scope, () => this.checkpoint());
    this.#merger = new Chore(tools.scope, () => this.#merge());
    this.#reclaimer = new Chore(tools.scope, () => this.reclaim());
  }

  /** Catches up on all chores, after recovery or a change of settings. */
  begin(): void {
    const { tools, log } = this.source;
    this.sizeLimit.publish();
    this.retention.reconsider();
    this.sizeLimit.enforce();
    if (tools.settings().storage === 'disk')
      log.cache.relieve(log.cache.ramBytes - DISK_CACHE_BYTES);
    if (log.segments.length < 2) return;
    if (log.messages === 0) this.writer().retireSegment();
    this.afterSeal();
  }

  /** Whether `clearForPublishes` has anything to do. */
  get holdsPublishes(): boolean {
    const { tools, log } = this.source;
    const { volatile, space, allocator } = tools;
    const short = volatile ? allocator.usedBytes > allocator.yellowBytes : space.full;
    return short || log.keys.fullness >= MAX_KEY_FULLNESS || this.retention.due;
  }

  /** Waits until messages can be stored, or throws why they cannot. */
  *clearForPublishes(round: { readonly urgentBytes: number }): Task {
    const { tools, log } = this.source;
    const { scope } = tools;
    if (this.retention.due) yield* scope.tolerate(this.retention.catchUp());
    if (tools.volatile) yield* log.cache.makeRoom();
    else if (tools.space.full) yield* this.#findSpace(round.urgentBytes);
    if (log.keys.fullness >= MAX_KEY_FULLNESS) yield* this.checkpoints.settle();
    if (log.keys.fullness >= MAX_KEY_FULLNESS) yield* this.checkpoint();
  }

  afterAppend(withNotes: boolean): void {
    const { log } = this.source;
    this.retention.noteAppend(withNotes);
    if (log.keys.fullness >= 1 && !this.checkpoints.busy) this.#checkpointer.request();
    if (withNotes && this.#trimmedSegments().length > 0) this.#reclaimer.request();
    if (log.superseded.changed.size > 0) this.#reclaimer.requestAfter(CHECKPOINT_DELAY_MS);
  }

  afterSeal(): void {
    this.#checkpointer.requestAfter(CHECKPOINT_DELAY_MS);
    this.#reclaimer.request();
  }

  relieve(bytes: number): void {
    if (this.#free(bytes) > 0) this.#checkpointer.requestAfter(CHECKPOINT_DELAY_MS / 10);
  }

  /** Keeps a recovery within the budget: `pressure` waits in the mailbox until the shard has started. */
  *afterReplay(): Task {
    const { tools, log } = this.source;
    const { allocator, scope } = tools;
    this.#free(allocator.usedBytes - allocator.yellowBytes);
    const { fullness } = log.keys;
    const crowding = fullness > 0 && allocator.usedBytes > allocator.limitBytes;
    const unindexed = log.segments.at(-MAX_UNINDEXED_SEGMENTS)?.indexedBytes === 0;
    if (fullness >= 1 || crowding || unindexed) yield* scope.tolerate(this.checkpoint());
  }

  *checkpoint(): Task {
    yield* this.checkpoints.write();
    this.#merger.request();
  }

  /** Frees the disk of trimmed and superseded messages. */
  reclaim(): Task {
    return this.#reclaimTurn.run(this.#reclaim());
  }

  *finish(): Task {
    const { scope, volatile } = this.source.tools;
    this.#stopping = true;
    // The merger is first: once cancelled, it would begin again and again with no wait in between.
    for (const chore of [this.#merger, this.retention, this.#reclaimer, this.#checkpointer])
      yield* chore.finish();
    if (volatile) return;
    yield* scope.tolerate(this.reclaim());
    // Without it the next start only replays more.
    yield* scope.tolerate(this.checkpoints.write());
  }

  /** Gives memory back, what is cheapest to get again first. Returns what it could not. */
  #free(bytes: number): number {
    const { cache, tables, builder, keys } = this.source.log;
    let wantedBytes = cache.relieve(bytes);
    if (wantedBytes > 0 && builder.ramBytes > 0) {
      builder.seal();
      wantedBytes = cache.relieve(wantedBytes + cache.spillingBytes);
    }
    return keys.relieve(tables.relieve(wantedBytes));
  }

  *#findSpace(urgentBytes: number): Task {
    const { scope, files } = this.source.tools;
    if (urgentBytes < Infinity)
      yield* scope.ask(files, { type: 'findRoom', sizeBytes: urgentBytes });
    else yield* scope.ask(files, { type: 'setReserve', held: true });
  }

  #afterTrim(): void {
    const { log } = this.source;
    this.sizeLimit.publish();
    this.journal.syncSoon();
    if (log.messages === 0) this.writer().retireSegment();
    if (this.#trimmedSegments().length > 0) this.#reclaimer.request();
  }

  /** The newest segment that has frames stays: its opening holds the cursors. */
  #sealedSegments(): Segment[] {
    const { segments } = this.source.log;
    return segments.slice(
      0,
      Math.max(
        0,
        segments.findLastIndex((segment) => !segment.empty),
      ),
    );
  }

  #trimmedSegments(): Segment[] {
    const { segments, firstId } = this.source.log;
    if (segments.length < 2 || segments[0]!.endId > firstId) return [];
    return this.#sealedSegments().filter((segment) => segment.endId <= firstId);
  }

  *#reclaim(): Task {
    const { tools } = this.source;
    yield* this.#deleteTrimmed();
    // Stored segments stay as they are under `wal.mode: none`: what replaces them is not durable.
    const candidates = this.#sealedSegments().filter(({ file }) => !file === tools.volatile);
    const inputs = segmentsToCompact(candidates);
    if (inputs.length === 0) return;
    yield* this.#compact(inputs);
    this.#reclaimer.request();
  }

  *#deleteTrimmed(): Task {
    const { log } = this.source;
    const trimmed = this.#trimmedSegments();
    if (trimmed.length === 0) return;
    const lastStored = trimmed.findLast((segment) => segment.file);
    const recorded = !lastStored || (yield* this.writer().recordMissed());
    if (lastStored) {
      yield* this.journal.sync();
      const changes = { firstSegment: lastStored.last + 1, firstId: log.firstId };
      yield* this.journal.head.write(changes, true);
    }
    log.segments.splice(0, trimmed.length);
    log.superseded.removeRange(0, log.segments[0]!.fromId);
    yield* this.#discard(trimmed);
    // On a full disk, there is room only now.
    if (!recorded) yield* this.writer().recordMissed();
    this.#checkpointer.requestAfter(CHECKPOINT_DELAY_MS);
  }

  *#compact(inputs: readonly Segment[]): Task {
    const { scope } = this.source.tools;
    const compaction = new Compaction(this.source, this.journal, inputs);
    try {
      yield* compaction.write();
    } catch (error) {
      yield* scope.tolerate(this.#discard([compaction.output]));
      throw error;
    }
    compaction.swap();
    // While the index lists the inputs, a start without them has to replay everything.
    yield* scope.tolerate(this.checkpoint());
    yield* this.#discard(inputs);
  }

  *#discard(segments: readonly Segment[]): Task {
    const { log, tools } = this.source;
    for (const segment of segments) segment.gone = true;
    for (const segment of segments) {
      log.tables.drop(segment);
      yield* tools.scope.tolerate(log.cache.drop(segment));
      yield* tools.scope.tolerate(this.journal.remove(segment));
    }
  }

  *#merge(): Task {
    const { tools, log } = this.source;
    const inputs = runsToMerge(log.keys.runs.filter((run) => !run.unwritten));
    if (inputs.length === 0) return;
    const keys = inputs.reduce((sum, run) => sum + run.keys, 0);
    const output = log.keys.beginRun(keys, inputs.at(-1)!.endId);
    const order = { inputs, output, firstId: log.firstId, cancelled: () => this.#stopping };
    this.checkpoints.merging = output;
    try {
      if (yield* mergeRuns(tools, log.keys, order)) log.keys.replace(inputs, output);
    } finally {
      this.checkpoints.merging = undefined;
    }
    this.#checkpointer.requestAfter(CHECKPOINT_DELAY_MS);
    this.#merger.request();
  }
}
