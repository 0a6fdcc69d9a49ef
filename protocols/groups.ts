/**
 * A member sends `join` and gets its id. It is then told `assigned` and `revoked` as partitions
 * come and go, and sends `poll` and `commit` for their messages, `sync` to show that it lives, and
 * `leave`. A revoked partition moves on once its holder has committed it, polled again or left.
 * A member that is no longer one gets `FENCED`, and joins again.
 */
import { z } from 'zod';
import { countSchema, listOf, nameSchema } from './check.js';
import type { Done, Exchange, Notice } from './exchange.js';
import { MAX_TIMER_MS } from './limits.js';
import type { Outlet } from './outlet.js';
import type { ReaderKey } from './router.js';
import type { Sifted } from './shard.js';
import { type From, type GroupMessage, type ReadOptions, readOptionsShape } from './messages.js';

export interface GroupOptions extends ReadOptions {
  /** Where a new group starts. One that exists goes on from its commits. Default: `'start'`. */
  readonly from?: From | undefined;
  /** In ms. A batch that is held longer ends the membership. Default: 5 minutes. */
  readonly maxProcessingTime?: number | undefined;
}

export const groupOptionsShape = {
  ...readOptionsShape,
  maxProcessingTime: z.number().min(1).max(MAX_TIMER_MS).optional(),
};

/** How far one partition has been read, under which grant of it. */
export interface Offset {
  readonly partition: number;
  /** Rises whenever a partition gets a new holder. */
  readonly epoch: number;
  /** All below it is done. To commit part of a batch, give the last finished id plus one. */
  readonly position: number;
  /** @internal Ids past the position that are done too. The next holder is not given them. */
  readonly done?: readonly number[] | undefined;
}

export const offsetSchema = z.strictObject({
  partition: countSchema,
  epoch: countSchema,
  position: countSchema,
});
const member = z.string();

export const rawGroupRequestSchema = z.lazy(() =>
  z.discriminatedUnion('type', [
    z.strictObject({
      type: z.literal('join'),
      queue: z.string(),
      group: nameSchema,
      ...groupOptionsShape,
    }),
    z.strictObject({ type: z.literal('sync'), member }),
    z.strictObject({ type: z.literal('poll'), member }),
    z.strictObject({ type: z.literal('commit'), member, offsets: listOf(offsetSchema) }),
    z.strictObject({ type: z.literal('leave'), member }),
  ]),
);

export interface Join extends GroupOptions {
  readonly type: 'join';
  readonly queue: string;
  readonly group: string;
  /** @internal Where a handle wants its notices. A raw sender's go to `replyTo`. */
  readonly notify?: (notice: MemberNotice) => void;
  /** @internal It lets partitions go by `release`, and times its own work: it polls as it works. */
  readonly pipelined?: boolean;
  /** @internal The same for each join of a handle that has only lost its connection in between. */
  readonly lineage?: string;
  /** @internal Names the request, so that a handle that closes need not wait for a connection. */
  readonly reader?: ReaderKey | undefined;
  /** @internal Where it will `bury` messages, so that a missing right shows at the join. */
  readonly deadLetter?: string | undefined;
}

export interface Joined {
  readonly type: 'joined';
  readonly member: string;
  readonly syncTimeoutMs: number;
  /** @internal See `Commit`. */
  readonly placing: number;
}

export interface Assigned {
  readonly type: 'assigned';
  readonly member: string;
  /** Those that are new to it. */
  readonly partitions: number[];
  readonly epoch: number;
}

/** Any but `rebalance` means that the membership is over, and commits are `FENCED`. */
export type RevokeReason =
  'rebalance' | 'silent' | 'slow' | 'restart' | 'seek' | 'closed' | 'disconnected';

export interface Revoked {
  readonly type: 'revoked';
  readonly member: string;
  readonly partitions: number[];
  readonly reason: RevokeReason;
}

export type MemberNotice = Assigned | Revoked;

/** A message whose handler keeps failing. It names the kind of error, since its text may quote the payload. */
export interface Trouble {
  readonly partition: number;
  readonly id: number;
  readonly attempts: number;
  readonly error: string;
  /** It is past its retries, and no dead-letter queue takes it. */
  readonly forever: boolean;
  /** The code with which the dead-letter queue refused it, if there is one. */
  readonly refusal?: string;
}

/** What becomes of the message, as the start of a sentence. */
export function fateOf({ forever, refusal }: Trouble): string {
  if (refusal) return `Its deadLetter queue refuses it with ${refusal}, so it is retried for ever`;
  return forever ? 'With no deadLetter queue it is retried for ever' : 'It is retried';
}

/** What a pipelined member says of its handlers, for the dump. */
export interface WorkReport {
  readonly troubles: readonly Trouble[];
  /** Of the call that has run longest. */
  readonly runningMs: number;
}

/** A member in the dump. */
export interface MemberDetails {
  readonly member: string;
  /** It is a `consume`, which runs handlers. */
  readonly worker: boolean;
  readonly partitions: readonly number[];
  readonly uncommitted: number;
  /** Revoked, and not yet let go. */
  readonly handingOver?: readonly number[];
  /** How long it has had its batch, or its slowest handler has run. */
  readonly processingMs?: number;
  readonly troubles?: readonly Trouble[];
}

export interface Sync {
  readonly type: 'sync';
  readonly member: string;
  /** @internal */
  readonly report?: WorkReport | undefined;
}

export interface Synced {
  readonly type: 'synced';
  readonly partitions: number[];
  readonly syncTimeoutMs: number;
}

export interface PollGroup {
  readonly type: 'poll';
  readonly member: string;
  /** @internal Partitions that it has enough of. */
  readonly skip?: readonly number[];
  /** @internal */
  readonly patient?: boolean;
  /** @internal */
  readonly outlet?: Outlet | undefined;
  /** @internal See `Poll`. */
  readonly batches?: number | undefined;
}

export interface GroupPolled {
  readonly type: 'polled';
  readonly messages: GroupMessage[];
  /** For each partition among the messages: what commits them, and its earlier ones. */
  readonly offsets: Offset[];
  /** Of the messages' payloads, keys and metadata. */
  readonly sizeBytes: number;
  /** @internal The messages in a full batch, if the poll had `batches`. */
  readonly batchSize?: number;
  /** @internal Of the offsets' positions, if the poll had `batches`. See `StampedPosition`. */
  readonly stampMs?: number;
}

/** Refused whole if any of its partitions has had another holder since. */
export interface Commit {
  readonly type: 'commit';
  readonly member: string;
  readonly offsets: readonly Offset[];
  /** @internal Set if they are from an earlier membership of its lineage: what that one's `joined` had. */
  readonly placing?: number | undefined;
  /** @internal With `placing`: the latest that its polls had. */
  readonly stampMs?: number | undefined;
}

export interface Committed {
  readonly type: 'committed';
}

export interface Leave {
  readonly type: 'leave';
  readonly member: string;
}

export interface Left {
  readonly type: 'left';
}

export type RawGroupProtocol =
  | Exchange<Join, Joined>
  | Exchange<Sync, Synced>
  | Exchange<PollGroup, GroupPolled>
  | Exchange<Commit, Committed>
  | Exchange<Leave, Left>;

/** Makes the member's open poll return what it has. */
export interface Interrupt {
  readonly type: 'interrupt';
  readonly member: string;
}

/** Gives back the end of the member's last poll, as if that had never been delivered. */
export interface Unread {
  readonly type: 'unread';
  readonly member: string;
  /** Each partition's first message that goes back. */
  readonly from: readonly Offset[];
}

/** A pipelined member has finished with a revoked partition. */
export interface ReleasePartition {
  readonly type: 'release';
  readonly member: string;
  readonly partition: number;
  readonly epoch: number;
}

/** Reads a message that the member has been given again, as it was published. */
export interface Reread {
  readonly type: 'reread';
  readonly member: string;
  readonly partition: number;
  readonly epoch: number;
  readonly id: number;
  readonly outlet?: Outlet | undefined;
}

export interface MessageFound {
  readonly type: 'messageFound';
  /** Unset if retention or `keep_latest` has deleted it meanwhile. */
  readonly message: GroupMessage | undefined;
}

/** Finds those of a member's messages that the queue has dropped since they were read. */
export interface Sift {
  readonly type: 'sift';
  readonly member: string;
  readonly places: readonly (readonly [partition: number, id: number])[];
}

/** Copies a message that the member has been given to a dead-letter queue. */
export interface Bury extends Omit<Reread, 'type' | 'outlet'> {
  readonly type: 'bury';
  readonly deadLetter: string;
  readonly attempts: number;
  readonly error: string;
}

export interface Buried {
  readonly type: 'buried';
  /** The queue has dropped the message since it was read, so there is no letter. */
  readonly dropped: boolean;
}

interface ToGroup {
  readonly queue: string;
  readonly group: string;
}

/** Moves every cursor. The members lose their partitions, and join again. */
export interface Seek extends ToGroup {
  readonly type: 'seek';
  readonly to: From;
}

export interface DeleteGroup extends ToGroup {
  readonly type: 'deleteGroup';
}

export interface Redrive extends ToGroup {
  readonly type: 'redrive';
  readonly deadLetter: string;
}

export interface Redriven {
  readonly type: 'redriven';
  readonly count: number;
}

/** What the Orchestrator passes on to the group that it is for. */
export type GroupRequests =
  | RawGroupProtocol
  | Exchange<Interrupt, Done>
  | Exchange<Unread, Done>
  | Exchange<ReleasePartition, Done>
  | Exchange<Reread, MessageFound>
  | Exchange<Sift, Sifted>
  | Exchange<Bury, Buried>
  | Exchange<Seek, Done>
  | Exchange<DeleteGroup, Done>
  | Exchange<Redrive, Redriven>;

/** Has the groups count their lag anew, for the dump. */
export interface MeasureLag {
  readonly type: 'measureLag';
}

/** In a cluster. A shard that has moved has forgotten the groups of its queues with no journal. */
export interface OwnersChanged {
  readonly type: 'ownersChanged';
}

/** From the Orchestrator. */
export interface Rebalance {
  readonly type: 'rebalance';
}

/** From an Orchestrator that has restarted: replies to the members may have been lost. */
export interface DropMembers {
  readonly type: 'dropMembers';
}

export type ConsumerGroupProtocol =
  | GroupRequests
  | Notice<Rebalance>
  | Notice<DropMembers>
  | Notice<MeasureLag>
  | Notice<OwnersChanged>;

/** From a group, whose members have changed. */
export interface MembersChanged {
  readonly type: 'membersChanged';
  readonly serial: string;
}

/** Starts the groups that the running queues have stored, and stops those of other queues. */
export interface FollowTopology {
  readonly type: 'followTopology';
}

export type OrchestratorProtocol =
  | GroupRequests
  | Exchange<FollowTopology, Done>
  | Notice<MembersChanged>
  | Notice<MeasureLag>
  | Notice<OwnersChanged>;
