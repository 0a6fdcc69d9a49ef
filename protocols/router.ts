/**
 * Publishers and readers talk to the Router alone. It checks a request, finds its shards, and
 * answers when they have. A poll stays open until its batch is ready, its time is up or its reader
 * cancels it; nothing of a reader is kept between polls but the cursor that it holds itself.
 */
import { z } from 'zod';
import type { Publication } from './drafts.js';
import type { Done, Exchange, Notice } from './exchange.js';
import { PATIENT_POLL_MS } from './limits.js';
import type { BatchItem, Filter, Message, PublishResult, ReadOptions } from './messages.js';
import { readOptionsShape } from './messages.js';
import type { Outlet } from './outlet.js';
import type { Appended, Origin, Selection } from './shard.js';

export const rawRouterRequestSchema = z.lazy(() =>
  z.discriminatedUnion('type', [
    z.strictObject({
      type: z.literal('publish'),
      queue: z.string(),
      // The messages themselves are checked where those of the handles are.
      messages: z.custom<readonly BatchItem[]>(Array.isArray, 'expected an array'),
      shardingKey: z.string().optional(),
    }),
    z.strictObject({ type: z.literal('poll'), queue: z.string(), ...readOptionsShape }),
  ]),
);

/** All of the messages are stored, or none. */
export interface Publish {
  readonly type: 'publish';
  readonly queue: string;
  /** The sender leaves their payloads alone until the reply. */
  readonly messages: readonly BatchItem[];
  readonly shardingKey?: string | undefined;
  /** @internal The one group that is to see the messages. */
  readonly audience?: string;
  /** @internal See `Publication`. */
  readonly urgent?: boolean;
}

export interface Published {
  readonly type: 'published';
  readonly results: PublishResult[];
}

/** Whoever reads, for as long as they may want to cancel a poll. */
export type ReaderKey = symbol | number | string;

export type ShardEnds = readonly (number | null)[];

export interface Poll extends ReadOptions {
  readonly type: 'poll';
  readonly queue: string;
  /** @internal The keys above, as a handle has prepared them once for all of its polls. */
  readonly filter?: Filter;
  /** @internal */
  readonly reader?: ReaderKey;
  /** @internal See `emptyWaitMs`. */
  readonly patient?: boolean;
  /** @internal It returns what one scan of each shard finds, with `ends`. */
  readonly atOnce?: boolean;
  /** @internal By shard: it reads only below this id, if there is one. */
  readonly endIds?: ShardEnds | undefined;
  /** @internal Set for a reader in another process, who gets payloads as they are encoded. */
  readonly outlet?: Outlet | undefined;
  /** @internal It takes up to this many batches at once. All but the last are full. */
  readonly batches?: number | undefined;
}

/**
 * How long a poll with no messages waits. A `patient` one comes from a loop that would only poll
 * again, and that a short timeout would make spin.
 */
export function emptyWaitMs(pollBatchTimeoutMs: number, patient: boolean | undefined): number {
  return patient ? Math.max(pollBatchTimeoutMs, PATIENT_POLL_MS) : pollBatchTimeoutMs;
}

export interface Polled {
  readonly type: 'polled';
  readonly messages: Message[];
  /** The next poll's `from`. */
  readonly cursor: string;
  /** @internal If the poll had `batches`: the messages in a full one. */
  readonly batchSize?: number;
  /** @internal And the cursor after each but the last. */
  readonly cursors?: readonly string[];
  /** @internal By shard: the position at which an `atOnce` poll found no more, if it did. */
  readonly ends?: ShardEnds | undefined;
}

/** In the dump: a poll that has messages and waits for more. */
export interface ShortPoll {
  readonly queue: string;
  readonly messages: number;
  readonly minBatch: number;
  readonly forMs: number;
}

export type RawRouterProtocol = Exchange<Publish, Published> | Exchange<Poll, Polled>;

/** The publishes that the handles of one queue were given in one tick. */
export interface Store {
  readonly type: 'store';
  readonly queue: string;
  readonly publications: readonly Publication[];
  readonly origin?: Origin | undefined;
  /** The first refusal is also the outcome of all later publications, on whichever shard. */
  readonly chained?: boolean | undefined;
}

/** Makes a cursor for the place after all that is stored now. */
export interface FindEnd {
  readonly type: 'findEnd';
  readonly queue: string;
  readonly reader?: ReaderKey | undefined;
}

export interface EndFound {
  readonly type: 'endFound';
  readonly cursor: string;
}

/** A poll by a ConsumerGroup, which keeps the positions itself. */
export interface Gather {
  readonly type: 'gather';
  readonly queue: string;
  /** By shard. Unset for a shard that is not to be read. */
  readonly selections: readonly (Selection | undefined)[];
  readonly firstShard: number;
  readonly minBatch: number | undefined;
  readonly maxBatch: number | undefined;
  readonly reader: ReaderKey | undefined;
  readonly patient: boolean | undefined;
  readonly atOnce?: boolean | undefined;
  readonly outlet: Outlet | undefined;
  readonly batches: number | undefined;
}

export interface Gathered {
  readonly type: 'gathered';
  readonly messages: Message[];
  readonly sizeBytes: number;
  readonly batchSize: number;
  /** By shard: all that was selected below it is among the messages. */
  readonly positions: readonly number[];
  /** The latest of their stamps. */
  readonly stampMs: number;
  /** Where the next poll should start, so that no shard starves another. */
  readonly nextShard: number;
  /** It did not have to wait for its messages, and they were all that there were. */
  readonly trickled: boolean;
}

/** Makes a reader's open poll return what it has. */
export interface CancelPoll {
  readonly type: 'cancel';
  readonly reader: ReaderKey;
}

/** From a shard that a poll has read to its end: there is more now. */
export interface Advanced {
  readonly type: 'advanced';
  readonly queue: string;
}

export interface ShardAdvanced extends Advanced {
  /** Its index. */
  readonly shard: number;
}

/** The queue has left the topology. Its open polls return, and the next find it unknown. */
export interface QueueRemoved {
  readonly type: 'queueRemoved';
  readonly queue: string;
}

export interface GetStats {
  readonly type: 'stats';
  readonly queue: string;
}

export interface GroupStats {
  /** Retained messages that the group has not committed. */
  readonly lag: number;
  /** Messages that retention dropped before the group committed them. */
  readonly missed: number;
  /** The lag of each partition, by its number. */
  readonly partitions: number[];
}

export interface QueueStats {
  readonly messages: number;
  /** Their payloads, keys and metadata. */
  readonly bytes: number;
  readonly groups: Record<string, GroupStats>;
}

export interface StatsFound {
  readonly type: 'statsFound';
  readonly stats: QueueStats;
}

export interface PurgeQueue {
  readonly type: 'purge';
  readonly queue: string;
}

export type RouterProtocol =
  | RawRouterProtocol
  | Exchange<Store, Appended>
  | Exchange<FindEnd, EndFound>
  | Exchange<Gather, Gathered>
  | Exchange<GetStats, StatsFound>
  | Exchange<PurgeQueue, Done>
  | Exchange<CancelPoll, Done>
  | Notice<QueueRemoved>
  | Notice<ShardAdvanced>;
