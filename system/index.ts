/// <reference lib="esnext.disposable" preserve="true" />
export * from './client/index.js';
export { start, type StartOptions } from './start.js';
export { type Config, loadConfig, type ReadonlyConfig } from '../config/index.js';
export { bucketOf } from './bucket-of.js';

export type { Refs, Spillway } from './api/spillway.js';
export type { Offset } from '../protocols/groups.js';
export type { Spill } from './api/spill.js';
export type { BlobStore } from './api/blob-store.js';
export type { Memory } from './api/memory.js';
export type { OnPressure, Reservation } from './api/reservation.js';
export type { BlobId } from '../protocols/spilling.js';
export type { TraceEvent } from '../protocols/dump.js';
export type { Trace, TraceOptions } from './inspect/trace.js';
export type { PageHandler } from './net/page/handler.js';
export type { Failed, NactRef, RequestId } from '../protocols/exchange.js';
export type {
  MemoryReply,
  MemoryRequest,
  OrchestratorReply,
  OrchestratorRequest,
  RouterReply,
  RouterRequest,
  SpillingReply,
  SpillingRequest,
} from './events.js';

export type { Codec } from './operators/encoding/item-codec.js';
export type { Key } from './operators/encoding/key-format.js';
export type { Batched, Source } from './operators/job/feed.js';
export type { OnProgress, Progress } from './operators/job/progress.js';
export type { Results } from './operators/job/results.js';
export type {
  ChannelOptions,
  GroupByOptions,
  HashJoinOptions,
  JoinPair,
  JoinType,
  OperatorOptions,
  SortOptions,
} from './operators/options.js';
