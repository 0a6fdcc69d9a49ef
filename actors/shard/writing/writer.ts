import Denque from 'denque';
import { expected, SpillwayError } from '../../../protocols/errors.js';
import { GROUP_COMMIT_BYTES, GROUP_COMMIT_MESSAGES } from '../../../protocols/limits.js';
import { letGo } from '../../../protocols/lists.js';
import type { Origin } from '../../../protocols/shard.js';
import { Chore } from '../../runtime/chore.js';
import { Signal, type Task } from '../../runtime/task.js';
import type { Source } from '../reading/walk.js';
import type { Upkeep } from '../upkeep/upkeep.js';
import type { Appender } from './appender.js';
import { BucketSpreader } from './bucket-spreader.js';
import { GroupCommit } from './group-commit.js';
import { type AppendLetter, type RecordLetter, Round } from './round.js';

/** A place among the appends at which the writer stands still. */
class Pause {
  readonly reached = new Signal();
  readonly ended = new Signal();
}

class MissedOrder {
  readonly ended = new Signal();
  stored = false;
}

/** The shard's single writer. What arrives during one append goes into the next, together. */
export class Writer {
  /** Above every id that has been given out. */
  nextId = 1;
  readonly #appends = new Denque<AppendLetter | Pause>();
  readonly #spreader: BucketSpreader;
  readonly #chore: Chore;
  #records: RecordLetter[] = [];
  /** Its frames may have reached the journal. A note can safely be stored twice, and a publish not. */
  #underWay: Round | undefined;
  #segmentWanted = false;
  /** For the next rounds, until one is stored. Only one task at a time waits for it. */
  #missedOrder: MissedOrder | undefined;
  #finished = false;

  constructor(
    private readonly source: Source,
    private readonly appender: Appender,
    private readonly upkeep: Upkeep,
    private readonly onStored: () => void,
  ) {
    this.#spreader = new BucketSpreader(source.tools.partitions);
    this.#chore = new Chore(source.tools.scope, () => this.#writeNext());
  }

  add(letter: AppendLetter | RecordLetter): void {
    if (letter.type === 'append') this.#appends.push(letter);
    else this.#records.push(letter);
    this.#chore.request();
  }

  /** Begins a new segment, so that retention can delete the active one. */
  retireSegment(): void {
    this.#segmentWanted = true;
    this.#chore.request();
  }

  /** Stores what the groups have missed, which no start can count in a deleted segment. False if it could not. */
  *recordMissed(): Task<boolean> {
    if (!this.source.log.groups.anyMissed) return true;
    if (this.#finished) return yield* this.#appendMissed();
    const order = (this.#missedOrder = new MissedOrder());
    this.#chore.request();
    yield* order.ended.wait();
    return order.stored;
  }

  /** Runs a task after all that has been added so far is answered, and before what comes later. */
  *between(task: Task): Task {
    const pause = new Pause();
    this.#appends.push(pause);
    this.#chore.request();
    yield* pause.reached.wait();
    try {
      yield* task;
    } finally {
      pause.ended.fire();
    }
  }

  /** After it, only `recordMissed` writes. */
  *finish(): Task {
    yield* this.#chore.finish();
    for (let order; (order = this.#takeMissedOrder()); order.ended.fire())
      order.stored = yield* this.#appendMissed();
    this.#finished = true;
  }

  /** After a crash: only a restart can tell whether the append that was under way is stored. */
  abandon(): void {
    const message = 'The shard crashed while it wrote this. It may or may not have been stored.';
    this.#underWay?.refuseAppends(new SpillwayError('OUTCOME_UNKNOWN', message));
  }

  *#writeNext(): Task {
    const { source, upkeep } = this;
    const { sizeLimit } = upkeep;
    const round = new Round(this.#takeAppends(), this.#takeRecords());
    const commit = new GroupCommit(source, sizeLimit, this.#spreader, this.nextId);
    try {
      if (round.appends.length > 0 && upkeep.holdsPublishes) yield* upkeep.clearForPublishes(round);
      if (sizeLimit.applies) yield* sizeLimit.prepare(round.publications);
      for (const { event } of round.appends)
        round.outcomes.push(
          commit.needsJudging(event) ? yield* commit.judge(event) : commit.accept(event),
        );
    } catch (error) {
      round.refuseAppends(expected(error));
    }
    this.nextId = commit.nextId;

    const { entries, hashes } = commit;
    const notes = round.notes(source.log.groups);
    const missedOrder = this.#takeMissedOrder();
    if (missedOrder) notes.unshift(...source.log.groups.missedNotes());
    const recording = this.#retire() || round.records.length > 0;
    // Another process goes on while the log takes the frames in, unless a limit is to be kept first.
    const onDurable = (): void => void (sizeLimit.applies || round.answer());
    let failure: SpillwayError | undefined;
    this.#underWay = round;
    try {
      if (entries.length + notes.length > 0 || recording)
        yield* this.appender.append({ entries, hashes, notes, onDurable });
    } catch (error) {
      failure = expected(error);
    }
    if (failure) this.#missedOrder ??= missedOrder;
    else if (missedOrder) missedOrder.stored = true;
    missedOrder?.ended.fire();
    sizeLimit.settle();
    if (failure) yield* this.#refuse(round, failure, recording);
    else if (sizeLimit.overflows) yield* source.tools.scope.tolerate(sizeLimit.dropOldest());
    round.answer();
    this.#underWay = undefined;

    if (entries.length > 0) this.onStored();
    letGo(entries);
    upkeep.afterAppend(recording);
    const next = this.#appends.peekFront();
    if (next) this.#chore.request();
    if (next instanceof Pause && !this.#segmentWanted) yield* this.#standStill(next);
  }

  /** Whether the next append opens the segment that `retireSegment` has asked for. */
  #retire(): boolean {
    const { active, segments, endId, messages } = this.source.log;
    const wanted = this.#segmentWanted;
    this.#segmentWanted = false;
    if (!wanted || !active || messages > 0) return false;
    if (active.fromId < endId) return (active.retired = true);
    // It was begun already, and its opening could not be written.
    return active.empty && segments.length > 1;
  }

  *#appendMissed(): Task<boolean> {
    const notes = this.source.log.groups.missedNotes();
    try {
      yield* this.appender.append({ entries: [], hashes: [], notes });
      return true;
    } catch (error) {
      expected(error);
      return false;
    }
  }

  /** On a full disk it gives up the reserve, which is for what the round is `recording`. */
  *#refuse(round: Round, failure: SpillwayError, recording: boolean): Task {
    const { scope, files } = this.source.tools;
    const full = failure.code === 'NO_SPACE';
    if (full) yield* scope.tolerate(scope.ask(files, { type: 'setReserve', held: false }));
    round.refuseAppends(failure);
    if (!full || !recording) return round.refuseRecords(failure);
    try {
      yield* this.appender.append({
        entries: [],
        hashes: [],
        notes: round.notes(this.source.log.groups),
      });
    } catch (error) {
      yield* this.#refuse(round, expected(error), false);
    }
  }

  *#standStill(pause: Pause): Task {
    this.#appends.shift();
    pause.reached.fire();
    yield* pause.ended.wait();
  }

  /** False if the publications are new. */
  #answerRepeat(letter: AppendLetter, origin: Origin): boolean {
    const { tools, log } = this.source;
    try {
      const outcomes = log.producers.recall(origin, letter.event.publications, tools.scope.clock);
      if (!outcomes) return false;
      letter.reply({ type: 'appended', outcomes, repeated: true });
    } catch (error) {
      letter.fail(expected(error));
    }
    return true;
  }

  #takeMissedOrder(): MissedOrder | undefined {
    const order = this.#missedOrder;
    this.#missedOrder = undefined;
    return order;
  }

  #takeRecords(): RecordLetter[] {
    const records = this.#records;
    this.#records = [];
    return records;
  }

  #takeAppends(): AppendLetter[] {
    const letters: AppendLetter[] = [];
    let sequences: Map<string, number> | undefined;
    let messages = 0;
    let bytes = 0;
    while (messages < GROUP_COMMIT_MESSAGES && bytes < GROUP_COMMIT_BYTES) {
      const letter = this.#appends.peekFront();
      if (!letter || letter instanceof Pause) break;
      const { origin } = letter.event;
      // What became of an attempt in this very append is known only after it.
      if (origin && origin.sequence <= (sequences?.get(origin.producer) ?? 0)) break;
      this.#appends.shift();
      if (origin && this.#answerRepeat(letter, origin)) continue;
      if (origin && !this.#appends.isEmpty())
        (sequences ??= new Map()).set(origin.producer, origin.sequence);
      letters.push(letter);
      for (const { drafts, sizeBytes } of letter.event.publications) {
        messages += drafts.length;
        bytes += sizeBytes;
      }
    }
    return letters;
  }
}
