/**
 * What became of an append's publications. It has no object for each message, so only the process
 * that published pays for the results.
 */
import type { Publication } from './drafts.js';
import { type ErrorCode, invalidRequest, SpillwayError } from './errors.js';
import type { PublishResult } from './messages.js';

/** Messages with consecutive ids. */
export type Run = [shard: string, firstId: number, count: number, duplicate: boolean];

export type PackedRefusal = readonly [publication: number, code: ErrorCode, message: string];

/** As the journal and the wire have them. */
export interface PackedOutcomes {
  readonly runs: Run[];
  readonly refusals: readonly PackedRefusal[];
}

export class Outcomes {
  /** By the publication's index, in that order. */
  readonly refusals: (readonly [publication: number, error: SpillwayError])[] = [];

  /** `runs` has the messages of the publications that were not refused, in their order. */
  constructor(readonly runs: Run[] = []) {}

  static refusing(publications: readonly Publication[], error: SpillwayError): Outcomes {
    const outcomes = new Outcomes();
    outcomes.refuse(error, 0, publications.length);
    return outcomes;
  }

  /** Throws unless they fit these publications. */
  static unpack(packed: PackedOutcomes, publications: readonly Publication[]): Outcomes {
    const outcomes = new Outcomes(packed.runs);
    let unmatched = 0;
    for (const { drafts } of publications) unmatched += drafts.length;
    for (const run of packed.runs) unmatched -= run[2];
    for (const [index, code, message] of packed.refusals) {
      unmatched -= publications[index]?.drafts.length ?? NaN;
      outcomes.refuse(new SpillwayError(code, message), index);
    }
    if (unmatched !== 0) throw invalidRequest('publish', 'it repeats the number of another');
    return outcomes;
  }

  accept(shard: string, firstId: number, count: number, duplicate: boolean): void {
    const last = this.runs.at(-1);
    if (last?.[0] === shard && last[1] + last[2] === firstId && last[3] === duplicate)
      last[2] += count;
    else if (count > 0) this.runs.push([shard, firstId, count, duplicate]);
  }

  /** Refuses the publications from the index `first` up to `end`. */
  refuse(error: SpillwayError, first: number, end = first + 1): void {
    for (let index = first; index < end; index++) this.refusals.push([index, error]);
  }

  /** Adds those of later publications, of which the first has the index `first`. */
  append({ runs, refusals }: Outcomes, first: number): void {
    for (const run of runs) this.accept(run[0], run[1], run[2], run[3]);
    for (const [index, error] of refusals) this.refuse(error, first + index);
  }

  pack(): PackedOutcomes {
    const refusals: PackedRefusal[] = [];
    for (const [index, { code, message }] of this.refusals) refusals.push([index, code, message]);
    return { runs: this.runs, refusals };
  }
}

/** Steps through outcomes: to each publication in turn and, unless it was refused, its messages. */
export class OutcomeReader {
  #publication = 0;
  #refusal = 0;
  #run = 0;
  #taken = 0;

  constructor(private readonly outcomes: Outcomes) {}

  /** Returns its refusal, if it has one. */
  nextPublication(): SpillwayError | undefined {
    const { refusals } = this.outcomes;
    const index = this.#publication++;
    if (this.#refusal === refusals.length || refusals[this.#refusal]![0] !== index)
      return undefined;
    return refusals[this.#refusal++]![1];
  }

  nextResult(): PublishResult {
    const run = this.outcomes.runs[this.#run]!;
    const result = { id: run[1] + this.#taken, shard: run[0], duplicate: run[3] };
    if (++this.#taken === run[2]) {
      this.#run += 1;
      this.#taken = 0;
    }
    return result;
  }

  nextResults({ drafts }: Publication): PublishResult[] {
    return drafts.map(() => this.nextResult());
  }
}

/** For a publish that was sent before: whatever refuses it now cannot tell what became of that. */
export function inDoubt(error: SpillwayError): SpillwayError {
  if (error.code === 'OUTCOME_UNKNOWN') return error;
  const message = `${error.message} An earlier attempt lost its reply, and may have been stored.`;
  return new SpillwayError('OUTCOME_UNKNOWN', message, { cause: error });
}
