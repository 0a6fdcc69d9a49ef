/** What became of an append's publications, in a form that is small on the wire and in the journal. */
import type { Publication } from './drafts.js';
import { type ErrorCode, invalidRequest, SpillwayError } from './errors.js';
import type { PublishResult } from './messages.js';
import type { PublishOutcome } from './shard.js';

export interface PackedOutcomes {
  /** Messages with consecutive ids make one run. */
  readonly runs: readonly Run[];
  readonly refusals: readonly (readonly [publication: number, code: ErrorCode, message: string])[];
}

type Run = [shard: string, firstId: number, count: number, duplicate: boolean];

export function packOutcomes(outcomes: readonly PublishOutcome[]): PackedOutcomes {
  const runs: Run[] = [];
  const refusals: [number, ErrorCode, string][] = [];
  let run: Run | undefined;
  outcomes.forEach((outcome, index) => {
    if (!Array.isArray(outcome)) return void refusals.push([index, outcome.code, outcome.message]);
    for (const { shard, id, duplicate } of outcome) {
      if (run?.[0] === shard && run[1] + run[2] === id && run[3] === duplicate) run[2] += 1;
      else runs.push((run = [shard, id, 1, duplicate]));
    }
  });
  return { runs, refusals };
}

export function unpackOutcomes(
  { runs, refusals }: PackedOutcomes,
  publications: readonly Publication[],
): PublishOutcome[] {
  let nextRefusal = 0;
  let nextRun = 0;
  let taken = 0;
  const nextResult = (): PublishResult => {
    const run = runs[nextRun];
    if (!run) throw invalidRequest('publish', 'it repeats the number of a smaller one');
    const result = { id: run[1] + taken, shard: run[0], duplicate: run[3] };
    if (++taken < run[2]) return result;
    nextRun += 1;
    taken = 0;
    return result;
  };
  return publications.map(({ drafts }, index) => {
    const refusal = refusals[nextRefusal];
    if (refusal?.[0] !== index) return drafts.map(nextResult);
    nextRefusal += 1;
    return new SpillwayError(refusal[1], refusal[2]);
  });
}

/** For a publish that was sent before: whatever refuses it now cannot tell what became of that. */
export function inDoubt(error: SpillwayError): SpillwayError {
  if (error.code === 'OUTCOME_UNKNOWN') return error;
  const message = `${error.message} An earlier attempt lost its reply, and may have been stored.`;
  return new SpillwayError('OUTCOME_UNKNOWN', message, { cause: error });
}
