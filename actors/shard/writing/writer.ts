import Denque from 'denque';
import { expected, SpillwayError } from '../../../protocols/errors.js';
import { DONE } from '../../../protocols/exchange.js';
import { GROUP_COMMIT_BYTES, GROUP_COMMIT_MESSAGES } from '../../../protocols/limits.js';
import type { Outcomes } from '../../../protocols/outcomes.js';
import type { Origin, ShardProtocol } from '../../../protocols/shard.js';
import type { Letter } from '../../runtime/actor.js';
import { Chore } from '../../runtime/chore.js';
import { Signal, type Task } from '../../runtime/task.js';
import type { Note } from '../format/frame.js';
import type { Source } from '../reading/walk.js';
import type { Upkeep } from '../upkeep/upkeep.js';
import type { Addition, Appender } from './appender.js';
import { BucketSpreader } from './bucket-spreader.js';
import { receiptsOf } from './receipts.js';
import { GroupCommit } from './group-commit.js';

type AppendLetter = Extract<Letter<ShardProtocol>, { type: 'append' }>;
type RecordLetter = Extract<Letter<ShardProtocol>, { type: 'record' }>;

/** A place among the appends at which the writer stands still. */
class Pause {
  readonly reached = new Signal();
  readonly ended = new Signal();
}

/** The shard's single writer. What arrives during one append goes into the next, together. */
export class Writer {
  /** Above every id that has been given out. */
  nextId = 1;
  readonly #appends = new Denque<AppendLetter | Pause>();
  readonly #spreader: BucketSpreader;
  readonly #chore: Chore;
  #records: RecordLetter[] = [];
  /** The publishes whose frames may have reached the journal. A note can safely be stored twice. */
  #underWay: readonly AppendLetter[] = [];
  #segmentWanted = false;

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

  finish(): Task {
    return this.#chore.finish();
  }

  /** After a crash: only a restart can tell whether the append that was under way is stored. */
  abandon(): void {
    const message = 'The shard crashed while it wrote this. It may or may not have been stored.';
    for (const letter of this.#underWay) letter.fail(new SpillwayError('OUTCOME_UNKNOWN', message));
  }

  *#writeNext(): Task {
    const { log } = this.source;
    const { sizeLimit } = this.upkeep;
    const records = this.#records.splice(0);
    let appends = this.#takeAppends();
    const commit = new GroupCommit(this.source, sizeLimit, this.#spreader, this.nextId);
    const outcomes: Outcomes[] = [];
    try {
      if (appends.length > 0 && this.upkeep.holdsPublishes) yield* this.upkeep.clearForPublishes();
      for (const { event } of appends)
        outcomes.push(
          commit.needsJudging(event) ? yield* commit.judge(event) : commit.accept(event),
        );
    } catch (error) {
      for (const letter of appends) letter.fail(expected(error));
      appends = [];
    }
    this.nextId = commit.nextId;

    const notes: Note[] = records.map(({ event }) => event.note);
    const receipts = receiptsOf(appends, outcomes);
    const { entries, hashes } = commit;
    const retiring = this.#segmentWanted && log.active!.fromId < log.endId && log.messages === 0;
    this.#segmentWanted = false;
    if (retiring) log.active!.retired = true;
    this.#underWay = appends;
    const answer = (): void => {
      appends.forEach((letter, index) =>
        letter.reply({ type: 'appended', outcomes: outcomes[index]! }),
      );
      for (const letter of records) letter.reply(DONE);
    };
    let failure: SpillwayError | undefined;
    if (entries.length + notes.length + receipts.length > 0 || retiring) {
      const allNotes = receipts.length > 0 ? notes.concat(receipts) : notes;
      // Another process goes on while the log takes the frames in, unless a limit is to be kept first.
      const onDurable = (): void => void (sizeLimit.applies || answer());
      failure = yield* this.#append({ entries, hashes, notes: allNotes, onDurable });
    }
    sizeLimit.settle();
    if (failure) for (const letter of appends) letter.fail(failure);
    // The reserve has been given up by now, and it is for these.
    if (failure?.code === 'NO_SPACE' && (notes.length > 0 || retiring)) {
      failure = yield* this.#append({ entries: [], hashes: [], notes });
    }
    if (failure) for (const letter of records) letter.fail(failure);
    else if (sizeLimit.overflows) yield* this.source.tools.scope.tolerate(sizeLimit.dropOldest());

    answer();
    this.#underWay = [];
    if (entries.length > 0) this.onStored();
    // If the list is in V8's old generation, it would keep its entries alive until a full collection.
    entries.length = 0;
    this.upkeep.afterAppend(notes.length > 0 || retiring);
    const next = this.#appends.peekFront();
    if (next) this.#chore.request();
    if (next instanceof Pause && !this.#segmentWanted) yield* this.#standStill(next);
  }

  *#standStill(pause: Pause): Task {
    this.#appends.shift();
    pause.reached.fire();
    yield* pause.ended.wait();
  }

  *#append(addition: Addition): Task<SpillwayError | undefined> {
    const { scope, files } = this.source.tools;
    try {
      yield* this.appender.append(addition);
      return undefined;
    } catch (error) {
      const failure = expected(error);
      if (failure.code === 'NO_SPACE') {
        yield* scope.tolerate(scope.ask(files, { type: 'setReserve', held: false }));
      }
      return failure;
    }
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
