/** What one node asks of another, besides what a client may. It goes to `shard`. */
import { type ErrorCode, SpillwayError } from '../../protocols/errors.js';
import type { Event, Failed } from '../../protocols/exchange.js';
import type { ShardProtocol } from '../../protocols/shard.js';
import { quote } from '../../protocols/text.js';

const OWNERS_FAILURES: readonly ErrorCode[] = ['UNKNOWN_QUEUE', 'UNAVAILABLE', 'OUTCOME_UNKNOWN'];

/** What a node knows of a queue's shards for `max_bytes`, by their index. */
export interface Sizes {
  readonly bytes: readonly number[];
  readonly oldestMs: readonly number[];
}

/** Asks for the sizes of several queues on one shard. */
export interface Gauge {
  readonly type: 'gauge';
  readonly shard: number;
  readonly queues: readonly string[];
}

export interface Gauged {
  readonly type: 'gauged';
  /** In the order of the queues. Null for one that the shard does not run. */
  readonly sizes: readonly (readonly [bytes: number, oldestMs: number] | null)[];
}

export type ShardRequest = ShardProtocol['event'] & {
  readonly queue: string;
  readonly shard: number;
  /** On what an Orchestrator asks: rises with each node that takes that role. */
  readonly term?: number | undefined;
  /** Its sender has promised that it outlives the owner. */
  readonly durable?: boolean;
  /** On `shed`, so that both ends see the same excess. */
  readonly sizes?: Sizes;
};

export interface Sized extends Event {
  readonly sizes: Sizes;
}

/** Whether only an Orchestrator asks this. */
export function isOfGroups(request: ShardProtocol['event']): boolean {
  const { type } = request;
  return (
    type === 'record' || type === 'listGroups' || (type === 'scan' && !!request.selection.group)
  );
}

export function notDurable(queue: string): SpillwayError {
  const problem = `The shard's owner has wal.mode: none for ${quote(queue)}, and the node that was asked has not.`;
  return new SpillwayError('UNAVAILABLE', `${problem} Give both the same, and restart one.`);
}

/**
 * The reply of a role's owner, about a queue that this node has. A failure that may be the owner's
 * alone names it. One that does not know the queue is behind, and can be asked again.
 */
export function passedOn(reply: Event, ownerName: () => string | undefined): Event {
  const { error: cause } = reply as Partial<Failed>;
  if (!cause || !OWNERS_FAILURES.includes(cause.code)) return reply;
  const name = ownerName();
  const owner = name === undefined ? 'The node that has the role' : `The node ${quote(name)}`;
  const behind = cause.code === 'UNKNOWN_QUEUE';
  if (!behind && name === undefined) return reply;
  const message = behind
    ? `${owner} says: ${cause.message} Reload that node.`
    : `${cause.message} ${owner} has the role.`;
  const error = new SpillwayError(behind ? 'UNAVAILABLE' : cause.code, message, { cause });
  return { type: 'failed', error } as Event;
}
