import { SpillwayError } from '../protocols/errors.js';
import type { Ref } from '../protocols/exchange.js';
import type { QueueFacts } from '../protocols/gateway.js';
import type { Filter } from '../protocols/messages.js';
import type { ShardProtocol } from '../protocols/shard.js';
import { quote } from '../protocols/text.js';
import type { Partition } from './partitions.js';
import type { QueueSettings, Settings } from './settings.js';

export interface RunningQueue {
  readonly settings: QueueSettings;
  /** By their index in the layout. */
  readonly shards: readonly Ref<ShardProtocol>[];
}

/** The settings in force and the shards that serve them. A reload replaces it whole. */
export interface Topology {
  readonly settings: Settings;
  readonly partitions: readonly Partition[];
  readonly queues: ReadonlyMap<string, RunningQueue>;
}

const LISTED_QUEUES = 10;

export function findQueue<Queue>(
  { queues }: { readonly queues: ReadonlyMap<string, Queue> },
  name: string,
): Queue {
  const queue = queues.get(name);
  if (queue) return queue;
  throw new SpillwayError(
    'UNKNOWN_QUEUE',
    `There is no queue ${quote(String(name))}. Add it to \`queues\`, which has ${listQueues([...queues.keys()])}.`,
  );
}

/** For a call that also takes a queue which is no longer configured. */
export function checkStored(names: readonly string[], name: string): void {
  if (names.includes(name)) return;
  const problem = `No queue ${quote(String(name))} is stored.`;
  throw new SpillwayError('UNKNOWN_QUEUE', `${problem} There is data of ${listQueues(names)}.`);
}

export function listQueues(names: readonly string[]): string {
  const listed = names.slice(0, LISTED_QUEUES).map(quote).join(', ');
  return names.length > LISTED_QUEUES ? `${listed}, …` : listed || 'none';
}

export function checkFilter({ name, disabledFilters }: QueueFacts, filter: Filter): void {
  const field = disabledFilters.find((one) =>
    one === 'routing_key' ? filter.routingKeys : filter.shardingKeys,
  );
  if (!field) return;
  throw new SpillwayError(
    'FILTER_DISABLED',
    `The queue ${quote(name)} cannot be filtered by ${field}. Take it off disabled_filters_by.`,
  );
}
