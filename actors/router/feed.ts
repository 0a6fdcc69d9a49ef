import type { Scope } from '../runtime/context.js';

/** Wakes one queue's waiting polls when a shard has more, at most once for each `latency`. */
export class Feed {
  /** Rises with each report, so that a poll can tell whether it missed one while it scanned. */
  version = 0;
  readonly sleepers = new Set<() => void>();
  #wokeAtMs = -Infinity;
  #planned = false;

  constructor(
    private readonly scope: Scope,
    /** What the shards call. */
    readonly watcher: () => void,
  ) {}

  advance(latencyMs: number): void {
    this.version += 1;
    if (this.sleepers.size === 0 || this.#planned) return;
    const nowMs = this.scope.clock.elapsedMs();
    const earlyMs = this.#wokeAtMs + latencyMs - nowMs;
    if (earlyMs > 0) {
      this.#planned = true;
      this.scope.after(earlyMs, () => {
        this.#planned = false;
        this.advance(latencyMs);
      });
      return;
    }
    this.#wokeAtMs = nowMs;
    for (const wake of this.sleepers) wake();
  }
}
