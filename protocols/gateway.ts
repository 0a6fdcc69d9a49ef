/**
 * Whoever is not the embedding program has a session, and sends each request inside a `Call`. The
 * Gateway checks the caller's rights, and passes it on. It keeps the session's polls and
 * memberships, and ends them with the session, or when a reload takes the right to them away.
 */
import type { Dump, TraceEvent } from './dump.js';
import type { Done, Event, Exchange, Notice, Ref } from './exchange.js';
import type { GroupRequests, OrchestratorProtocol } from './groups.js';
import type { Outlet } from './outlet.js';
import type { CancelPoll, EndFound, FindEnd, GetStats, Poll, Polled } from './router.js';
import type { PurgeQueue, StatsFound, Store } from './router.js';
import type { Appended } from './shard.js';

export interface Login {
  readonly user: string;
  readonly password: string;
}

/** Who is calling. Rights are looked up at each use, so that a reload applies at once. */
export type Principal =
  | { readonly kind: 'anonymous' }
  /** The embedding program, or one that could open the data directory. */
  | { readonly kind: 'owner' }
  /** Another node of the cluster. */
  | { readonly kind: 'node' }
  | { readonly kind: 'user'; readonly name: string; readonly passwordDigest: Buffer };

export interface Session {
  /** Unique within the process. */
  readonly id: number;
  readonly principal: Principal;
  /** Set if its replies leave the process. */
  readonly outlet: Outlet | undefined;
  /** For a node, the one that runs here. For all others, whatever leads to it. */
  readonly orchestrator: Ref<OrchestratorProtocol>;
}

/** What the handles of a queue ask of the Router. */
export type QueueRequests =
  | Exchange<Store, Appended>
  | Exchange<Poll, Polled>
  | Exchange<FindEnd, EndFound>
  | Exchange<GetStats, StatsFound>
  | Exchange<PurgeQueue, Done>
  | Exchange<CancelPoll, Done>;

/** These pass no mailbox, so that they work when one is stuck. */
export type SystemRequests =
  | Exchange<{ readonly type: 'dump' }, { readonly type: 'dumped'; readonly dump: Dump }>
  // Turns the session's trace on, or starts it anew. `readTrace` waits for its next events.
  | Exchange<{ readonly type: 'trace'; readonly path?: string | undefined }, Done>
  | Exchange<
      { readonly type: 'readTrace' },
      { readonly type: 'traced'; readonly events: readonly TraceEvent[] }
    >
  | Exchange<{ readonly type: 'backup'; readonly directory: string }, Done>
  | Exchange<{ readonly type: 'deleteQueue'; readonly queue: string }, Done>;

/** All that a handle can ask, by whom it is for. */
export interface Protocols {
  readonly router: QueueRequests;
  readonly orchestrator: GroupRequests;
  readonly system: SystemRequests;
}

export type Addressee = keyof Protocols;

export type Addressed<To extends Addressee = Addressee> = To extends Addressee
  ? { readonly to: To; readonly request: Protocols[To]['event'] }
  : never;

/** What a handle has to know of its queue to refuse a mistake at the call. */
export interface QueueFacts {
  readonly name: string;
  readonly maxMessageBytes: number;
  readonly disabledFilters: readonly string[];
  readonly walMode: string;
  readonly deduplicationMode: string;
  readonly retention: { readonly maxBytes: number };
}

/** The system as one caller may see it. */
export interface Listing {
  readonly type: 'listing';
  readonly queues: readonly QueueFacts[];
  /** The names that it has a right to, of queues that exist or not. Unset: all. */
  readonly permitted: readonly string[] | undefined;
  readonly shardCount: number;
  /** Each append waits for a database's commit. */
  readonly clustered: boolean;
  readonly validation: boolean;
  /** The memory budget, by which a client bounds its publishes in flight. */
  readonly limitBytes: number;
  /** A command has opened the directory for want of a program, and another may take it over. */
  readonly standIn?: boolean;
}

export type Call = Addressed<'router' | 'orchestrator'> & {
  /** A `change` that a crash leaves unanswered may have taken effect. */
  readonly type: 'call' | 'change';
  readonly session: Session;
};

const CHANGES = [
  'store',
  'append',
  'purge',
  'commit',
  'seek',
  'deleteGroup',
  'redrive',
  'backup',
  'deleteQueue',
];

/** Whether a request that gets no reply leaves its sender in doubt. */
export function isChange({ type }: Event): boolean {
  return CHANGES.includes(type);
}

export interface EndSession {
  readonly type: 'endSession';
  readonly session: Session;
  /** Its caller waits for the replies, so a publish that is being checked is still stored. */
  readonly orderly: boolean;
}

/** The session's process is at work, though its members' syncs are stuck behind its publishes. */
export interface Vouch {
  readonly type: 'vouch';
  readonly session: Session;
}

/** The credentials may have changed. */
export interface ReviewSessions {
  readonly type: 'reviewSessions';
}

export type GatewayProtocol =
  Exchange<Call, Event> | Exchange<EndSession, Done> | Notice<Vouch> | Notice<ReviewSessions>;
