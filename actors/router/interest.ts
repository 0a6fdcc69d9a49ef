import { MAX_WATCHED_TRAITS } from '../../protocols/limits.js';
import { type Filter, NO_FILTER } from '../../protocols/messages.js';
import { pairOf, type Selection, type Survey, type Trait } from '../../protocols/shard.js';

/** Only a message that has one of `traits` in `field` can match a selection. */
export interface Interest {
  readonly field: Survey['field'];
  readonly traits: readonly Trait[];
}

/** By shard, for those that a poll reads. */
export type Interests = readonly (Interest | undefined)[];

function interestInKeys({ routingKeys, shardingKeys }: Filter): Interest | undefined {
  const [routings, shardings] = [routingKeys?.length ?? Infinity, shardingKeys?.length ?? Infinity];
  // Either key alone may be one that all readers share.
  if (routings * shardings <= MAX_WATCHED_TRAITS) {
    const traits = routingKeys!.flatMap((one) => shardingKeys!.map((other) => pairOf(one, other)));
    return { field: 'bothKeys', traits };
  }
  if (shardings <= MAX_WATCHED_TRAITS) return { field: 'shardingKey', traits: shardingKeys! };
  return routings <= MAX_WATCHED_TRAITS ? { field: 'routingKey', traits: routingKeys! } : undefined;
}

/** Nothing for a poll that most messages may be for. */
export function interestsOf(
  selections: readonly (Selection | undefined)[],
  partitions: number,
): Interests | undefined {
  const inKeys = interestInKeys(selections.find(Boolean)?.filter ?? NO_FILTER);
  if (inKeys) return selections.map((one) => one && inKeys);
  const held = selections.reduce((sum, one) => sum + (one?.group?.positions.length ?? 0), 0);
  if (held === 0 || held > Math.min(MAX_WATCHED_TRAITS, partitions / 2)) return undefined;
  return selections.map(
    (one) => one && { field: 'partition', traits: one.group!.positions.map(([id]) => id) },
  );
}
