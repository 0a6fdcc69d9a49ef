/// <reference lib="esnext.disposable" preserve="true" />
export { start, type StartOptions } from './start.js';
export { type Config, loadConfig } from '../config/index.js';
export { bucketOf } from './bucket-of.js';
export { formatDump } from './inspect/format-dump.js';
export { type ErrorCode, SpillwayError } from '../protocols/errors.js';

export type { QueueOptions, Refs, Spillway } from './api/spillway.js';
export type { BatchOptions, Queue } from './api/queue.js';
export type { Batch, SubscribeOptions, Subscription } from './api/subscription.js';
export type { Spill } from './api/spill.js';
export type { BlobStore } from './api/blob-store.js';
export type { Memory } from './api/memory.js';
export type { OnPressure, Reservation } from './api/reservation.js';
export type { BatchItem, From, Message, NewMessage, PublishResult } from '../protocols/messages.js';
export type { GroupStats, QueueStats } from '../protocols/router.js';
export type { BlobId } from '../protocols/spilling.js';
export type { ActorStatus, Dump, DumpNode } from '../protocols/dump.js';
export type { Logger } from '../protocols/ports.js';
export type { Failed, NactRef, RequestId } from '../protocols/exchange.js';
export type {
  MemoryReply,
  MemoryRequest,
  RouterReply,
  RouterRequest,
  SpillingReply,
  SpillingRequest,
} from './events.js';
