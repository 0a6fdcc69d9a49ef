/** Plain counters on the hot path. metrics.ts reads them when Prometheus asks. */
import type { Observer } from '../../actors/runtime/actor.js';
import type { FeatureSettings } from '../../config/settings.js';
import type { ErrorCode } from '../../protocols/errors.js';
import type { Event, Failed } from '../../protocols/exchange.js';
import type { Appended, Scanned } from '../../protocols/shard.js';

export const DURATION_BOUNDS_MS = [0.025, 0.1, 0.25, 1, 2.5, 10, 25, 100, 250, 1000, 2500, 10_000];

export type Role = 'router' | 'storage' | 'spilling';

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
    for (const outcome of (reply as Appended).outcomes) {
      if (!Array.isArray(outcome)) this.fail(outcome.code);
    }
  }
}

export interface QueueMeter {
  published: number;
  duplicates: number;
  delivered: number;
}

/** The method that each event counts as. Events that are not listed are internal. */
const METHODS: Record<Role, Record<string, string>> = {
  router: { store: 'publish', publish: 'publish', poll: 'poll', stats: 'stats', purge: 'purge' },
  storage: { append: 'append', scan: 'scan', record: 'commit' },
  spilling: { write: 'write', read: 'read', delete: 'delete', close: 'close' },
};

export class Meters {
  readonly methods: MethodMeter[] = [];
  readonly queues = new Map<string, QueueMeter>();
  readonly router: Observer;
  readonly spilling: Observer;
  readonly #storage: Observer;

  constructor(private readonly features: () => FeatureSettings) {
    this.router = this.#observer('router', () => features().routerMetrics);
    this.#storage = this.#observer('storage', () => features().storageMetrics);
    this.spilling = this.#observer('spilling', () => features().storageMetrics);
  }

  shard(queue: string): Observer {
    const meter = this.queues.get(queue) ?? { published: 0, duplicates: 0, delivered: 0 };
    this.queues.set(queue, meter);
    return (request, reply, elapsedMs) => {
      this.#storage(request, reply, elapsedMs);
      if (reply.type === 'scanned') meter.delivered += (reply as Scanned).messages.length;
      else if (reply.type === 'appended') countOutcomes(meter, reply as Appended);
    };
  }

  /** A publish that a handle refused, and that the Router therefore never saw. */
  refusePublish(code: ErrorCode): void {
    if (!this.features().routerMetrics) return;
    const meter = this.#meter('router', 'publish');
    meter.record(1, 0);
    meter.fail(code);
  }

  #observer(role: Role, enabled: () => boolean): Observer {
    const meters = new Map(
      Object.entries(METHODS[role]).map(([type, method]) => [type, this.#meter(role, method)]),
    );
    return (request, reply, elapsedMs) => {
      if (enabled()) meters.get(request.type)?.observe(request, reply, elapsedMs);
    };
  }

  #meter(role: Role, method: string): MethodMeter {
    const known = this.methods.find((meter) => meter.role === role && meter.method === method);
    if (known) return known;
    this.methods.push(new MethodMeter(role, method));
    return this.methods.at(-1)!;
  }
}

function countOutcomes(meter: QueueMeter, { outcomes }: Appended): void {
  for (const outcome of outcomes) {
    if (Array.isArray(outcome)) {
      meter.published += outcome.length;
      for (const { duplicate } of outcome) if (duplicate) meter.duplicates += 1;
    } else if (outcome.code === 'DUPLICATE') meter.duplicates += 1;
  }
}
