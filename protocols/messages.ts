/** Messages as publishers give them and as readers get them. */
import { types } from 'node:util';
import { z } from 'zod';
import { listOf } from './check.js';
import { MAX_BATCH_MESSAGES, MAX_FILTER_KEYS } from './limits.js';

export interface BatchItem<Payload = unknown> {
  /** Bytes come back as a Buffer, strings as strings, and other values through MessagePack. */
  readonly payload: Payload;
  /** What subscribers filter by. At most 8 KiB, as is each key. */
  readonly routingKey?: string | undefined;
  /** Makes later messages with this key duplicates, for as long as this one is retained. */
  readonly deduplicationKey?: string | undefined;
  /** At most 256 KiB as JSON. */
  readonly metadata?: Readonly<Record<string, string>> | undefined;
}

export interface NewMessage<Payload = unknown> extends BatchItem<Payload> {
  /** Picks the shard. Messages with one key are delivered in the order of their publishes. */
  readonly shardingKey?: string | undefined;
}

export interface PublishResult {
  /** Rises within the queue's shard, with gaps. */
  readonly id: number;
  readonly shard: string;
  /** An earlier message held its deduplication key. */
  readonly duplicate: boolean;
}

export interface Message<Payload = unknown> {
  id: number;
  shard: string;
  bucket: number;
  /** When it was stored, in ms since 1970. It never falls within a shard. */
  timestamp: number;
  payload: Payload;
  routingKey?: string;
  shardingKey?: string;
  deduplicationKey?: string;
  metadata?: Record<string, string>;
}

function fillMessage(
  this: Message,
  id: number,
  shard: string,
  bucket: number,
  timestamp: number,
  payload: unknown,
): void {
  this.id = id;
  this.shard = shard;
  this.bucket = bucket;
  this.timestamp = timestamp;
  this.payload = payload;
}
fillMessage.prototype = Object.prototype;

/**
 * Makes a plain object. If V8 once sees many of a literal's objects survive, it puts all later ones
 * in the old generation, where they keep their payloads alive and halve the speed of every read.
 */
export const PlainMessage = fillMessage as unknown as new (
  ...fields: Parameters<typeof fillMessage>
) => Message;

export interface GroupMessage<Payload = unknown> extends Message<Payload> {
  partition: number;
}

export function isMetadata(value: unknown): value is Record<string, string> {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return false;
  // `Object.values` takes three times as long for a large one.
  return Object.keys(value).every(
    (key) => typeof (value as Record<string, unknown>)[key] === 'string',
  );
}

const itemShape = {
  payload: z.unknown().optional(),
  routingKey: z.string().optional(),
  deduplicationKey: z.string().optional(),
  // `z.record` would copy it, and report every wrong field.
  metadata: z
    .unknown()
    .refine(isMetadata, { error: 'expected a plain object whose values are strings' })
    .optional(),
};

export const batchItemsSchema = listOf(z.strictObject(itemShape));
export const newMessageSchema = z.strictObject({
  ...itemShape,
  shardingKey: z.string().optional(),
});
export const batchOptionsSchema = z.strictObject({ shardingKey: z.string().optional() });

/** Where reading starts: at the oldest message, at the next one, at a time, or after a cursor. */
export type From = 'start' | 'end' | Date | (string & {});

export interface ReadOptions {
  /** Default: `'start'`. */
  readonly from?: From | undefined;
  /** Only messages with this routing key, or one of these. At most 10,000. */
  readonly routingKey?: string | readonly string[] | undefined;
  readonly shardingKey?: string | readonly string[] | undefined;
  /** Default: the queue's `poll_min_batch`. Never above the maximum. */
  readonly minBatch?: number | undefined;
  /** Default, and at most: the queue's `poll_max_batch`. */
  readonly maxBatch?: number | undefined;
}

const filterKeySchema = z.string().refine((key) => key.isWellFormed(), 'has a lone surrogate');
export const filterKeysSchema = z
  .union([filterKeySchema, listOf(filterKeySchema).min(1).max(MAX_FILTER_KEYS)], {
    error: `expected a string, or a list of 1 to ${MAX_FILTER_KEYS} strings`,
  })
  .optional();
const batchSizeSchema = z.int().min(1).max(MAX_BATCH_MESSAGES).optional();
/** A copy, which its caller cannot change, and which is of this realm. */
const dateSchema = z
  .custom<Date>((value) => types.isDate(value) && !Number.isNaN(value.getTime()))
  .overwrite((date) => new Date(date));

export const readOptionsShape = {
  from: z
    .union([z.string(), dateSchema], { error: "expected 'start', 'end', a valid Date or a cursor" })
    .optional(),
  routingKey: filterKeysSchema,
  shardingKey: filterKeysSchema,
  minBatch: batchSizeSchema,
  maxBatch: batchSizeSchema,
};

/** Each list is sorted and has no repeats, so that equal filters compare equal. */
export interface Filter {
  readonly routingKeys?: readonly string[];
  readonly shardingKeys?: readonly string[];
}

export const NO_FILTER: Filter = {};

export function filterOf({ routingKey, shardingKey }: ReadOptions): Filter {
  if (routingKey === undefined && shardingKey === undefined) return NO_FILTER;
  const list = (keys: string | readonly string[]): string[] => [...new Set([keys].flat())].sort();
  return {
    ...(routingKey !== undefined && { routingKeys: list(routingKey) }),
    ...(shardingKey !== undefined && { shardingKeys: list(shardingKey) }),
  };
}

export function isFiltered({ routingKeys, shardingKeys }: Filter): boolean {
  return routingKeys !== undefined || shardingKeys !== undefined;
}
