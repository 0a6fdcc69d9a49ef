/// <reference lib="esnext.disposable" preserve="true" />
export { start, type StartOptions } from './start.js';
export { type Config, loadConfig } from '../config/index.js';
export { bucketOf } from './bucket-of.js';
export { formatDump } from './inspect/format-dump.js';
export { type ErrorCode, SpillwayError } from '../protocols/errors.js';

export type { QueueOptions, Refs, Spillway } from './api/spillway.js';
export type { BatchOptions, Queue } from './api/queue.js';
export type { Batch, SubscribeOptions, Subscription } from './api/subscription.js';
export type { GroupBatch, GroupMember } from './api/groups/member.js';
export type { JoinOptions } from './api/groups/options.js';
export type { Worker } from './api/groups/worker.js';
export type { ConsumeOptions, Handler, HandlerContext } from './api/groups/consume-options.js';
export type { Group } from './api/groups/group.js';
export type { Offset, RevokeReason } from '../protocols/groups.js';
export type { Spill } from './api/spill.js';
export type { BlobStore } from './api/blob-store.js';
export type { Memory } from './api/memory.js';
export type { OnPressure, Reservation } from './api/reservation.js';
export type {
  BatchItem,
  From,
  GroupMessage,
  Message,
  NewMessage,
  PublishResult,
} from '../protocols/messages.js';
export type { GroupStats, QueueStats } from '../protocols/router.js';
export type { BlobId } from '../protocols/spilling.js';
export type { ActorStatus, Dump, DumpNode, TraceEvent } from '../protocols/dump.js';
export type { Trace, TraceOptions } from './inspect/trace.js';
export type { PageHandler } from './net/page/handler.js';
export type { Logger } from '../protocols/ports.js';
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
