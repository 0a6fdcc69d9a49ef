/** What the workloads need of a queue. Each contender implements it in its own fastest way. */

import { netModules } from '../net/net-modules.js';

export type PayloadKind = 'bytes' | 'string' | 'unicode' | 'object' | 'document';

export interface Message {
  readonly payload: unknown;
  readonly routingKey?: string;
  readonly shardingKey?: string;
  readonly deduplicationKey?: string;
}

export interface QueueOptions {
  /** What an acknowledgement survives: a kill (`write`, the default), power loss, or nothing. */
  readonly walMode?: 'write' | 'fsync' | 'none';
  readonly memoryLimitBytes?: number;
  /** Every message has a deduplication key, and a duplicate must cancel its whole batch. */
  readonly deduplicates?: boolean;
  readonly payloadKind?: PayloadKind;
  /** Of each payload. Default: `MESSAGE_BYTES`. */
  readonly sizeBytes?: number;
  /** Several requests will be in flight at once. */
  readonly concurrent?: boolean;
  /** Publishes go to this many queues in turn. Default: 1. */
  readonly queues?: number;
  /** In the `net-` rows, the connections to publish over and to read over. Default: 1 of each. */
  readonly publishers?: number;
  readonly readers?: number;

  // Spillway alone reads these.
  readonly storage?: 'memory' | 'disk';
  readonly sharded?: boolean;
  readonly metrics?: boolean;
  /** More queues beside the measured one, each given one message and then left alone. */
  readonly idleQueues?: number;
}

export interface ReadOptions {
  /** Spillway alone reads this. */
  readonly routingKey?: string;
  /** Which of several `queues` to read. Default: the first. */
  readonly queue?: number;
  /** Spillway's default, `READ_BATCH`, unless given. */
  readonly maxBatch?: number;
}

export const READ_BATCH = 100;

export interface Stored {
  readonly messages: number;
  /** At least the size of the payloads. */
  readonly bytes: number;
}

/** Gives the next batch, starting from the oldest message; an empty one at the end. */
export type ReadNext = () => Promise<readonly Message[]>;

export interface Queue {
  publish(message: Message): Promise<unknown>;
  publishBatch(messages: Message[]): Promise<unknown>;
  reader(options: ReadOptions): ReadNext;
  stored(): Promise<Stored>;
  close(): Promise<void>;
}

export type OpenQueue = (directory: string, options: QueueOptions) => Promise<Queue>;

/** Loaded on demand, so that a process holds no code but its own contender's. */
const modules = {
  ...netModules,
  bare: () => import('../floors/bare-queue.js'),
  'net-bare': () => import('../floors/bare-client.js'),
  'http-spillway': () => import('../http/spillway.js'),
  'http-sqlite': async () => (await import('../http/front.js')).inFrontOf('sqlite'),
  'http-redis': async () => (await import('../http/front.js')).inFrontOf('redis'),
  'http-bare': async () => (await import('../http/front.js')).inFrontOf('bare'),
  spillway: () => import('./spillway.js'),
  dispatch: () => import('./spillway-dispatch.js'),
  sqlite: () => import('./sqlite.js'),
  redis: () => import('./redis.js'),
};

export type QueueEngine = keyof typeof modules;

export async function loadQueueEngine(engine: QueueEngine): Promise<OpenQueue> {
  return (await modules[engine]()).openQueue;
}
