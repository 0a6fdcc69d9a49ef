/** Stores publications in a queue that has several shards. */
import { expected, SpillwayError } from '../../protocols/errors.js';
import type { Ref } from '../../protocols/exchange.js';
import { inDoubt, OutcomeReader, Outcomes } from '../../protocols/outcomes.js';
import type { Publication } from '../../protocols/drafts.js';
import type { Store } from '../../protocols/router.js';
import type { ShardProtocol } from '../../protocols/shard.js';
import type { Scope } from '../runtime/context.js';
import type { Task } from '../runtime/task.js';
import type { Placement } from './placement.js';

type Shards = readonly Ref<ShardProtocol>[];

/** Each shard gets its share as one append. One that fails costs only that share. */
export function* storeSideBySide(
  scope: Scope,
  shards: Shards,
  placement: Placement,
  { publications, origin }: Store,
): Task<Outcomes> {
  const shares: { readonly shard: number; readonly publications: Publication[] }[] = [];
  /** By shard: its index in `shares`. */
  const shareOf: number[] = [];
  const places = publications.map((one, index) => {
    const shard = placement.shardFor(one, origin && origin.turn + index);
    const place = (shareOf[shard] ??= shares.push({ shard, publications: [] }) - 1);
    shares[place]!.publications.push(one);
    return place;
  });
  const readers = yield* scope.all(
    shares.map((share) => appendShare(scope, shards[share.shard]!, share.publications, origin)),
  );
  return merge(publications, (index) => readers[places[index]!]!);
}

function* appendShare(
  scope: Scope,
  shard: Ref<ShardProtocol>,
  publications: readonly Publication[],
  origin: Store['origin'],
): Task<OutcomeReader> {
  try {
    const { outcomes } = yield* scope.ask(shard, { type: 'append', publications, origin });
    return new OutcomeReader(outcomes);
  } catch (error) {
    const failure = origin?.ageMs === undefined ? expected(error) : inDoubt(expected(error));
    return new OutcomeReader(Outcomes.refusing(publications, failure));
  }
}

function merge(
  publications: readonly Publication[],
  readerOf: (index: number) => OutcomeReader,
): Outcomes {
  const outcomes = new Outcomes();
  publications.forEach(({ drafts }, index) => {
    const reader = readerOf(index);
    const refusal = reader.nextPublication();
    if (refusal) return outcomes.refuse(refusal, index);
    for (let left = drafts.length; left > 0; left--) {
      const { shard, id, duplicate } = reader.nextResult();
      outcomes.accept(shard, id, 1, duplicate);
    }
  });
  return outcomes;
}

/**
 * Stores publications up to the first that is refused. Neighbours on one shard share an append. A
 * shard may get several, which one receipt cannot cover, so a chain is never tried a second time.
 */
export function* storeChain(
  scope: Scope,
  shards: Shards,
  placement: Placement,
  { publications: chain, origin }: Store,
): Task<Outcomes> {
  if (origin?.ageMs !== undefined)
    throw inDoubt(new SpillwayError('UNAVAILABLE', 'The connection was lost.'));
  const places = chain.map((one) => placement.shardFor(one, undefined));
  const outcomes = new Outcomes();
  let end = 0;
  while (end < chain.length && outcomes.refusals.length === 0) {
    const start = end;
    while (places[end] === places[start]) end++;
    try {
      const publications = chain.slice(start, end);
      const append = { type: 'append', publications, chained: true } as const;
      outcomes.append((yield* scope.ask(shards[places[start]!]!, append)).outcomes, start);
    } catch (error) {
      outcomes.refuse(expected(error), start, end);
    }
  }
  if (end < chain.length) outcomes.refuse(outcomes.refusals[0]![1], end, chain.length);
  return outcomes;
}
