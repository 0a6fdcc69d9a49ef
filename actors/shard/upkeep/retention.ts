import { firstIndex } from '../../../protocols/search.js';
import { Chore } from '../../runtime/chore.js';
import { Slots } from '../../runtime/slots.js';
import type { Task } from '../../runtime/task.js';
import type { RecordView } from '../format/record.js';
import { uncommitted } from '../log/group-cursors.js';
import type { Segment } from '../log/segment.js';
import { LagCounter } from '../reading/lag.js';
import { everything, findFirst, type Source, Walk } from '../reading/walk.js';

/** While messages expire without pause, readers trim this often at most, and the timer this often. */
const MIN_CHECK_MS = 10;
const MIN_TIMER_MS = 250;

/** Decides which messages are dropped, and takes them out of the log. Their disk is freed later. */
export class Retention {
  readonly #turn = new Slots(1);
  readonly #chore: Chore;
  /** Publishes may wait for its counts, so they take no turns with those of `stats()`. */
  readonly #lags: LagCounter;
  /** The wall time from which something may have to be dropped. */
  #dueMs = Infinity;
  /** What was due by `max_age` is being dropped, and must not be read or deduplicated against. */
  #expiring = false;
  /** The groups had committed all below `id`, which holds until their cursors are put elsewhere. */
  #committed = { id: 0, placings: 0 };

  constructor(
    private readonly source: Source,
    private readonly onTrimmed: () => void,
  ) {
    this.#lags = new LagCounter(source);
    this.#chore = new Chore(source.tools.scope, () => this.enforce());
  }

  /** Whether reads and publishes have to wait for `catchUp`. */
  get due(): boolean {
    if (this.#expiring) return true;
    return this.#dueMs < Infinity && this.source.tools.scope.clock.now() >= this.#dueMs;
  }

  /** Messages have been stored, or if `committed`, a group's cursors have changed. */
  noteAppend(committed: boolean): void {
    const { maxAgeMs, consumed } = this.source.tools.settings().retention;
    if (consumed && committed) this.#plan(MIN_TIMER_MS);
    else if (this.#dueMs === Infinity && maxAgeMs < Infinity) this.#plan(maxAgeMs);
    else if (this.#dueMs === Infinity && consumed) this.#plan(MIN_TIMER_MS);
  }

  /** The settings are new, or the log is. */
  reconsider(): void {
    const { maxAgeMs, consumed } = this.source.tools.settings().retention;
    if (maxAgeMs === Infinity && !consumed) return;
    this.#dueMs = -Infinity;
    this.#chore.request();
  }

  /** As `enforce`, unless another has done it meanwhile. */
  catchUp(): Task {
    return this.#turn.run(this.#catchUp());
  }

  /** Drops what is past `max_age`, or consumed and past `min_age`. */
  enforce(): Task {
    return this.#turn.run(this.#enforce());
  }

  /** Drops the oldest messages until `bytes` are gone, or up to one that is not committed. */
  shedCommitted(bytes: number): Task {
    return this.#turn.run(this.#shedCommitted(bytes));
  }

  /** The same, up to one that is newer than `untilMs`. Returns the time of the oldest that stays. */
  shedUntil(bytes: number, untilMs: number): Task<number> {
    return this.#turn.run(this.#shedUntil(bytes, untilMs));
  }

  trimAll(): Task {
    return this.#turn.run(this.#trimAll());
  }

  /** Repeats the trimming of an earlier incarnation, whose last messages may be compacted away. */
  *restore(firstId: number): Task {
    const { log } = this.source;
    yield* this.#turn.run(this.#trimTo(firstId));
    log.firstId = Math.max(log.firstId, firstId);
    // A crash can come between the journal's count of what a group has missed and the head's `firstId`.
    const missedId = log.groups.all.reduce((id, group) => Math.max(id, group.missedUpToId), 0);
    yield* this.#turn.run(this.#trimTo(Math.min(missedId, log.endId)));
  }

  finish(): Task {
    return this.#chore.finish();
  }

  *#catchUp(): Task {
    if (this.due) yield* this.#enforce();
  }

  *#enforce(): Task {
    const { tools, log } = this.source;
    const { maxAgeMs, consumed, minAgeMs } = tools.settings().retention;
    const nowMs = tools.scope.clock.now();
    const { endId } = log;
    this.#expiring = this.due;
    this.#dueMs = Infinity;
    try {
      if (maxAgeMs < Infinity) yield* this.#trimOlder(maxAgeMs, endId, nowMs);
      this.#expiring = false;
      if (consumed) yield* this.#trimOlder(minAgeMs, yield* this.#committedUpTo(endId), nowMs);
    } catch (error) {
      this.#expiring = false;
      this.#plan(100 * MIN_TIMER_MS);
      throw error;
    }
  }

  *#trimOlder(ageMs: number, endId: number, nowMs: number): Task {
    const selection = everything(0, ageMs > 0 ? nowMs - ageMs + 1 : Infinity);
    const kept = yield* findFirst(this.source, selection, endId);
    yield* this.#trimTo(kept?.id ?? endId);
    if (kept) this.#plan(kept.timestamp + ageMs - nowMs);
  }

  #plan(delayMs: number): void {
    const dueMs = this.source.tools.scope.clock.now() + Math.max(MIN_CHECK_MS, delayMs);
    this.#dueMs = Math.min(this.#dueMs, dueMs);
    this.#chore.requestAfter(Math.max(MIN_TIMER_MS, delayMs));
  }

  /** Every group has committed all that it wants below the result. With no group, nothing is. */
  *#committedUpTo(endId: number): Task<number> {
    const { groups } = this.source.log;
    let committedId = groups.count > 0 ? endId : 0;
    for (const group of groups.all) {
      if (committedId <= this.source.log.firstId) break;
      const first = yield* findFirst(this.source, uncommitted(group), committedId);
      committedId = first?.id ?? committedId;
    }
    return committedId;
  }

  /** Every publish to a full queue comes here, so the groups are asked once for each block that goes. */
  *#shedCommitted(bytes: number): Task {
    const { log } = this.source;
    const wantedId = yield* this.#idAfter(bytes, log.endId);
    if (!this.#isCommittedBelow(wantedId)) {
      const { placings } = log.groups;
      const id = yield* this.#committedUpTo(log.blockEndAt(wantedId));
      this.#committed = { id, placings };
    }
    yield* this.#trimTo(Math.min(wantedId, this.#committed.id));
  }

  #isCommittedBelow(id: number): boolean {
    return id <= this.#committed.id && this.#committed.placings === this.source.log.groups.placings;
  }

  *#shedUntil(bytes: number, untilMs: number): Task<number> {
    const { source } = this;
    const { endId, lastTimestamp } = source.log;
    const anyNewer = lastTimestamp > untilMs;
    const newer = anyNewer
      ? yield* findFirst(source, everything(0, untilMs + 1), endId)
      : undefined;
    yield* this.#trimTo(yield* this.#idAfter(bytes, newer?.id ?? endId));
    const oldest = yield* findFirst(source, everything(0), source.log.endId);
    return oldest?.timestamp ?? Infinity;
  }

  /** Just past the oldest messages that have `bytes` together, or `endId` if that comes first. */
  *#idAfter(bytes: number, endId: number): Task<number> {
    const { log } = this.source;
    let wantedBytes = bytes;
    let position = log.firstId;
    for (const segment of log.segments) {
      if (segment.endId > endId || segment.bytes >= wantedBytes) break;
      wantedBytes -= segment.bytes;
      position = Math.max(position, segment.endId);
    }
    const walk = new Walk(this.source, everything(position));
    const visit = ({ sizeBytes }: RecordView): 'more' | 'enough' =>
      (wantedBytes -= sizeBytes) > 0 ? 'more' : 'enough';
    yield* walk.to(endId, { visit }, false);
    return walk.position;
  }

  *#trimAll(): Task {
    yield* this.#trimTo(this.source.log.endId);
  }

  /** `firstId` ends just past a dropped message, so that a cursor which missed none stays valid. */
  *#trimTo(id: number): Task {
    const { log, tools } = this.source;
    if (id <= log.firstId) return;
    const before = log.firstId;
    if (!this.#isCommittedBelow(id)) yield* tools.scope.tolerate(this.#countMissed(id));
    for (const segment of this.#wholeSegments(id)) {
      log.countOut(segment);
      log.firstId = Math.max(log.firstId, segment.endId);
    }
    const visit = (record: RecordView, segment: Segment): 'more' => {
      log.count(segment, record, -1);
      log.firstId = record.id + 1;
      return 'more';
    };
    try {
      yield* new Walk(this.source, everything(log.firstId)).to(id, { visit });
    } finally {
      if (log.firstId > before) this.onTrimmed();
    }
  }

  /** The segments below `id` that can go unread: a dropped message is at their end or after it. */
  #wholeSegments(id: number): Segment[] {
    const { segments, endId } = this.source.log;
    const below = segments.slice(
      0,
      firstIndex(segments, (segment) => segment.endId > id),
    );
    // Nothing has superseded the newest message.
    if (id === endId) return below;
    const last = below.findLastIndex((segment) => segment.messages > 0);
    if (last < 0) return [];
    const { generation, supersededWeight } = below[last]!;
    return below.slice(0, generation === 0 && supersededWeight === 0 ? last + 1 : last);
  }

  *#countMissed(endId: number): Task {
    const { groups } = this.source.log;
    for (const group of groups.all) {
      if (endId <= group.missedUpToId) continue;
      const lags = yield* this.#lags.count(group, group.missedUpToId, endId);
      const missed = lags.reduce((sum, lag) => sum + lag, 0);
      groups.addMissed(group.name, missed, endId);
    }
  }
}
