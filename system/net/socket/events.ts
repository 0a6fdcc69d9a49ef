/**
 * What another process may ask. It sends a request with a `requestId` of its own, and gets exactly
 * one reply that repeats it, in any order. Nothing is sent unasked, so a slow reader only asks less
 * often. A connection that ends takes its open polls and its trace with it.
 */
import type { QueueSettings } from '../../../config/settings.js';
import type { Dump, TraceEvent } from '../../../protocols/dump.js';
import type { ErrorCode } from '../../../protocols/errors.js';
import type { Done, Exchange, ReplyTo } from '../../../protocols/exchange.js';
import type { BatchItem, From, Message, ReadOptions } from '../../../protocols/messages.js';
import type { GroupStats } from '../../../protocols/router.js';

/** The WebSocket subprotocol. It changes with any change that an older peer would misread. */
export const SUBPROTOCOL = 'spillway.v1';

export interface WireError {
  readonly code: ErrorCode;
  readonly message: string;
}

export interface WireBatch {
  readonly messages: readonly BatchItem[];
  readonly shardingKey?: string | undefined;
}

/** The batches are stored in order, each whole or not at all, up to the first refusal. */
export interface Publish {
  readonly type: 'publish';
  readonly queue: string;
  readonly batches: readonly WireBatch[];
}

export interface StoredBatch {
  readonly shard: string;
  readonly ids: readonly number[];
  /** The indexes of the messages whose deduplication key was held. */
  readonly duplicates: readonly number[];
}

export interface Published {
  readonly type: 'published';
  readonly stored: readonly StoredBatch[];
  /** Of the first batch that is not among `stored`. `OUTCOME_UNKNOWN` covers the later ones too. */
  readonly refusal?: WireError;
}

export interface Poll extends ReadOptions {
  readonly type: 'poll';
  readonly queue: string;
  /** It waits until there are messages. Otherwise it returns what one scan finds. */
  readonly wait: boolean;
}

export interface Polled {
  readonly type: 'polled';
  readonly messages: readonly Message[];
  readonly cursor: string;
}

export type ListedQueue = Pick<QueueSettings, 'name' | 'maxMessageBytes' | 'walMode'>;

export interface QueuesListed {
  readonly type: 'queuesListed';
  readonly queues: readonly ListedQueue[];
}

export interface StatsFound {
  readonly type: 'statsFound';
  readonly messages: number;
  readonly bytes: number;
  readonly groups: readonly (GroupStats & { readonly name: string })[];
}

interface ToGroup {
  readonly queue: string;
  readonly group: string;
}

export type WireProtocol =
  | Exchange<{ readonly type: 'listQueues' }, QueuesListed>
  | Exchange<Publish, Published>
  | Exchange<Poll, Polled>
  | Exchange<{ readonly type: 'stats'; readonly queue: string }, StatsFound>
  | Exchange<ToGroup & { readonly type: 'seek'; readonly to: From }, Done>
  | Exchange<ToGroup & { readonly type: 'deleteGroup' }, Done>
  | Exchange<
      ToGroup & { readonly type: 'redrive'; readonly deadLetter: string },
      { readonly type: 'redriven'; readonly count: number }
    >
  | Exchange<{ readonly type: 'dump' }, { readonly type: 'dumped'; readonly dump: Dump }>
  // Turns the connection's trace on, or starts it anew. `readTrace` waits for its next events.
  | Exchange<{ readonly type: 'trace'; readonly path?: string | undefined }, Done>
  | Exchange<
      { readonly type: 'readTrace' },
      { readonly type: 'traced'; readonly events: readonly TraceEvent[] }
    >
  | Exchange<{ readonly type: 'backup'; readonly directory: string }, Done>;

export type WireRequest = WireProtocol['event'];
export type WireReply =
  WireProtocol['reply'] | { readonly type: 'failed'; readonly error: WireError };

/** Either end of the protocol: the system itself, or a connection to it. A failure rejects. */
export interface Answerer {
  ask<const Request extends WireRequest>(request: Request): Promise<ReplyTo<WireProtocol, Request>>;
  close(): void;
}
