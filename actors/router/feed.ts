import type { Ref } from '../../protocols/exchange.js';
import { IDLE_SCAN_SPACING_MS } from '../../protocols/limits.js';
import type { Cancel } from '../../protocols/ports.js';
import type { ShardProtocol, Survey } from '../../protocols/shard.js';
import type { Scope } from '../runtime/context.js';
import type { Interests } from './interest.js';
import { Lookout } from './lookout.js';

/** Where a poll stands, by shard. */
export interface Place {
  readonly identities: readonly number[];
  readonly positions: number[];
  readonly stamps: number[];
}

/** Wakes one queue's waiting polls when a shard has more, at most once for each `latency`. */
export class Feed {
  /** Rises with each report, so that a poll can tell whether it missed one while it scanned. */
  version = 0;
  /** Those that any message wakes. */
  readonly sleepers = new Set<() => void>();
  /** The others, by shard and field. */
  readonly #lookouts: readonly Map<Survey['field'], Lookout>[];
  /** The shards whose lookouts have more to look at. */
  readonly #advanced = new Set<number>();
  /** What each shard calls. */
  readonly watchers: readonly (() => void)[];
  #watching = 0;
  #latencyMs = 0;
  #wokeAtMs = -Infinity;
  #planned = false;

  constructor(
    private readonly scope: Scope,
    private readonly shards: readonly Ref<ShardProtocol>[],
    report: (shard: number) => void,
  ) {
    this.watchers = shards.map((_, shard) => () => report(shard));
    this.#lookouts = shards.map(() => new Map());
  }

  /** How much longer an idle poll should sleep, so that thousands do not all poll again at once. */
  get crowdMs(): number {
    return (this.sleepers.size + this.#watching) * this.shards.length * IDLE_SCAN_SPACING_MS;
  }

  advance(shard: number, latencyMs: number): void {
    this.#advanced.add(shard);
    this.version += 1;
    this.#latencyMs = latencyMs;
    this.#wakeSoon();
  }

  /**
   * Calls `wake` for a message of interest, also one that has come since `version`. Ending the wait
   * moves the place past the others, so that retention overtakes it no sooner than if it had read them.
   */
  watch(place: Place, interests: Interests, version: number, wake: () => void): Cancel {
    const { identities, positions, stamps } = place;
    const missed = version !== this.version;
    const cancels = interests.map((interest, shard) => {
      if (!interest) return undefined;
      const { field, traits } = interest;
      const lookout = this.#lookout(shard, field);
      const watch = {
        traits,
        identity: identities[shard]!,
        position: positions[shard]!,
        stampMs: stamps[shard]!,
        wake,
      };
      lookout.add(watch);
      if (missed) this.#advanced.add(shard);
      return (): void => {
        lookout.remove(watch);
        positions[shard] = watch.position;
        stamps[shard] = watch.stampMs;
      };
    });
    this.#watching += 1;
    if (missed) this.scope.later(() => this.#wakeSoon());
    return () => {
      this.#watching -= 1;
      for (const cancel of cancels) cancel?.();
    };
  }

  #lookout(shard: number, field: Survey['field']): Lookout {
    const { scope, shards, watchers } = this;
    let lookout = this.#lookouts[shard]!.get(field);
    if (!lookout) {
      const watcher = watchers[shard]!;
      lookout = new Lookout(scope, (position) =>
        scope.ask(shards[shard]!, { type: 'survey', field, position, watcher }),
      );
      this.#lookouts[shard]!.set(field, lookout);
    }
    return lookout;
  }

  #wakeSoon(): void {
    if (this.sleepers.size + this.#watching === 0 || this.#planned) return;
    const nowMs = this.scope.clock.elapsedMs();
    const earlyMs = this.#wokeAtMs + this.#latencyMs - nowMs;
    if (earlyMs > 0) {
      this.#planned = true;
      this.scope.after(earlyMs, () => {
        this.#planned = false;
        this.#wakeSoon();
      });
      return;
    }
    this.#wokeAtMs = nowMs;
    for (const wake of this.sleepers) wake();
    for (const shard of this.#advanced)
      for (const lookout of this.#lookouts[shard]!.values()) lookout.advance();
    this.#advanced.clear();
  }
}
