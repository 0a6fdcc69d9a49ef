/** Plain counters on the hot path. metrics.ts reads them when Prometheus asks. */
import type { Observer } from '../../actors/runtime/actor.js';
import type { FeatureSettings } from '../../config/settings.js';
import type { ErrorCode, SpillwayError } from '../../protocols/errors.js';
import type { Event, Failed } from '../../protocols/exchange.js';
import type { DeleteGroup } from '../../protocols/groups.js';
import type { Append, Appended, Scanned } from '../../protocols/shard.js';
import { type BlobRead, clientTypeOf, type SpillRequest } from '../../protocols/spilling.js';
import { printable } from '../../protocols/text.js';
import type { Refusals } from './refusals.js';

export const DURATION_BOUNDS_MS = [0.025, 0.1, 0.25, 1, 2.5, 10, 25, 100, 250, 1000, 2500, 10_000];

export type Role = 'router' | 'storage' | 'orchestrator' | 'spilling' | 'memory';

export class MethodMeter {
  /** Calls by the first bound that their duration is within. The last is for all longer ones. */
  readonly calls = new Array<number>(DURATION_BOUNDS_MS.length + 1).fill(0);
  readonly errors = new Map<ErrorCode, number>();
  totalMs = 0;

  constructor(
    readonly role: Role,
    readonly method: string,
  ) {}

  record(calls: number, elapsedMs: number): void {
    let bucket = 0;
    while (bucket < DURATION_BOUNDS_MS.length && elapsedMs > DURATION_BOUNDS_MS[bucket]!) bucket++;
    this.calls[bucket]! += calls;
    this.totalMs += calls * elapsedMs;
  }

  fail(code: ErrorCode, calls = 1): void {
    this.errors.set(code, (this.errors.get(code) ?? 0) + calls);
  }

  /** An event that carries several publishes counts as that many calls. */
  observe(request: Event, reply: Event, elapsedMs: number): void {
    const calls = (request as { publications?: readonly unknown[] }).publications?.length ?? 1;
    this.record(calls, elapsedMs);
    if (reply.type === 'failed') this.fail((reply as Failed).error.code, calls);
    if (reply.type !== 'appended') return;
    for (const [, { code }] of (reply as Appended).outcomes.refusals) this.fail(code);
  }
}

export interface QueueMeter {
  published: number;
  /** Those of them that were no duplicates. */
  stored: number;
  duplicates: number;
  delivered: number;
}

/** What the workers of one group have done. */
export interface GroupMeter {
  readonly queue: string;
  readonly group: string;
  handled: number;
  failures: number;
  deadLetters: number;
  /** What has ended a worker, until another is started. */
  fatal?: SpillwayError | undefined;
}

export interface SpillMeter {
  written: number;
  writtenBytes: number;
  read: number;
  readBytes: number;
  readonly errors: Map<ErrorCode, number>;
}

/** The method that each event counts as. Events that are not listed are internal. */
const METHODS: Record<Role, Record<string, string>> = {
  router: { store: 'publish', publish: 'publish', poll: 'poll', stats: 'stats', purge: 'purge' },
  storage: { append: 'append', scan: 'scan', record: 'commit' },
  orchestrator: {
    join: 'join',
    sync: 'sync',
    poll: 'poll',
    commit: 'commit',
    leave: 'leave',
    seek: 'seek',
    deleteGroup: 'delete',
    redrive: 'redrive',
    bury: 'dead_letter',
  },
  memory: { reserve: 'reserve', grow: 'reserve', release: 'release' },
  spilling: { write: 'write', read: 'read', delete: 'delete', close: 'close' },
};

export class Meters {
  readonly methods: MethodMeter[] = [];
  readonly queues = new Map<string, QueueMeter>();
  readonly groups = new Map<string, GroupMeter>();
  /** By the type of client. */
  readonly spills = new Map<string, SpillMeter>();
  readonly router: Observer;
  readonly orchestrator: Observer;
  readonly spilling: Observer;
  readonly memory: Observer;
  readonly #storage: Observer;

  constructor(
    private readonly features: () => FeatureSettings,
    private readonly refusals: Refusals,
  ) {
    this.router = this.#observer('router');
    const orchestrator = this.#observer('orchestrator');
    this.orchestrator = (request, reply, elapsedMs) => {
      orchestrator(request, reply, elapsedMs);
      if (request.type === 'deleteGroup' && reply.type !== 'failed')
        this.groups.delete(keyOf(request as DeleteGroup));
    };
    this.#storage = this.#observer('storage');
    this.memory = this.#observer('memory');
    const spilling = this.#observer('spilling');
    this.spilling = (request, reply, elapsedMs) => {
      spilling(request, reply, elapsedMs);
      this.#countSpill(request as SpillRequest, reply);
    };
  }

  /** Whether `metrics_enabled` is on for the role's methods. */
  measures(role: Role): boolean {
    const { routerMetrics, storageMetrics } = this.features();
    return role === 'router' || role === 'orchestrator' ? routerMetrics : storageMetrics;
  }

  shard(queue: string, shard: string): Observer {
    const path = printable(`spillway/${shard}/${queue}`);
    const meter = this.queues.get(queue) ?? {
      published: 0,
      stored: 0,
      duplicates: 0,
      delivered: 0,
    };
    this.queues.set(queue, meter);
    return (request, reply, elapsedMs) => {
      this.#storage(request, reply, elapsedMs);
      if (reply.type === 'scanned') meter.delivered += (reply as Scanned).messages.length;
      else if (reply.type === 'appended' && !(reply as Appended).repeated)
        countOutcomes(meter, reply as Appended);
      if (request.type === 'append') this.refusals.note(path, lastFailure(request, reply));
    };
  }

  group(queue: string, group: string): GroupMeter {
    const key = keyOf({ queue, group });
    const meter = this.groups.get(key) ?? { queue, group, handled: 0, failures: 0, deadLetters: 0 };
    this.groups.set(key, meter);
    return meter;
  }

  /** So that queues which come and go leave no series behind. */
  forgetQueue(queue: string): void {
    this.queues.delete(queue);
    for (const [key, meter] of this.groups) if (meter.queue === queue) this.groups.delete(key);
  }

  /** A publish that a handle refused, and that the Router therefore never saw. */
  refusePublish(code: ErrorCode): void {
    if (!this.measures('router')) return;
    const meter = this.#meter('router', 'publish');
    meter.record(1, 0);
    meter.fail(code);
  }

  #countSpill(request: SpillRequest, reply: Event): void {
    const clientType = clientTypeOf(request.client);
    let meter = this.spills.get(clientType);
    if (!meter) {
      meter = { written: 0, writtenBytes: 0, read: 0, readBytes: 0, errors: new Map() };
      this.spills.set(clientType, meter);
    }
    const failure = lastFailure(request, reply);
    if (failure) meter.errors.set(failure.code, (meter.errors.get(failure.code) ?? 0) + 1);
    else if (request.type === 'write') {
      meter.written += 1;
      meter.writtenBytes += request.blob.length;
    } else if (request.type === 'read') {
      meter.read += 1;
      meter.readBytes += (reply as BlobRead).blob.length;
    }
    if (request.type === 'write') this.refusals.note('spillway/spilling', failure);
  }

  #observer(role: Role): Observer {
    const meters = new Map(
      Object.entries(METHODS[role]).map(([type, method]) => [type, this.#meter(role, method)]),
    );
    return (request, reply, elapsedMs) => {
      if (this.measures(role)) meters.get(request.type)?.observe(request, reply, elapsedMs);
    };
  }

  #meter(role: Role, method: string): MethodMeter {
    const known = this.methods.find((meter) => meter.role === role && meter.method === method);
    if (known) return known;
    this.methods.push(new MethodMeter(role, method));
    return this.methods.at(-1)!;
  }
}

function keyOf({ queue, group }: Pick<GroupMeter, 'queue' | 'group'>): string {
  return JSON.stringify([queue, group]);
}

/** Why a request failed, or the last publish of an append. */
function lastFailure(request: Event, reply: Event): SpillwayError | undefined {
  if (reply.type === 'failed') return (reply as Failed).error;
  const last = reply.type === 'appended' ? (reply as Appended).outcomes.refusals.at(-1) : undefined;
  return last && last[0] === (request as Append).publications.length - 1 ? last[1] : undefined;
}

function countOutcomes(meter: QueueMeter, { outcomes }: Appended): void {
  for (const [, , count, duplicate] of outcomes.runs) {
    meter.published += count;
    if (duplicate) meter.duplicates += count;
    else meter.stored += count;
  }
  for (const [, { code }] of outcomes.refusals) if (code === 'DUPLICATE') meter.duplicates += 1;
}
