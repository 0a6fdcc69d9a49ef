import { MAX_WATCHED_TRAITS } from '../../protocols/limits.js';
import type { Selection, Survey, Trait } from '../../protocols/shard.js';

/** Only a message that has one of `traits` in `field` can match a selection. */
export interface Interest {
  readonly field: Survey['field'];
  readonly traits: readonly Trait[];
}

/** By shard, for those that a poll reads. */
export type Interests = readonly (Interest | undefined)[];

/** Nothing for a poll that most messages may be for. */
export function interestsOf(
  selections: readonly (Selection | undefined)[],
  partitions: number,
): Interests | undefined {
  const { routingKeys, shardingKeys } = selections.find(Boolean)?.filter ?? {};
  if (shardingKeys && shardingKeys.length <= MAX_WATCHED_TRAITS)
    return selections.map((one) => one && { field: 'shardingKey', traits: shardingKeys });
  if (routingKeys && routingKeys.length <= MAX_WATCHED_TRAITS)
    return selections.map((one) => one && { field: 'routingKey', traits: routingKeys });
  const held = selections.reduce((sum, one) => sum + (one?.group?.positions.length ?? 0), 0);
  if (held === 0 || held > Math.min(MAX_WATCHED_TRAITS, partitions / 2)) return undefined;
  return selections.map(
    (one) => one && { field: 'partition', traits: one.group!.positions.map(([id]) => id) },
  );
}
