import { MAX_SYNC_BACKLOG_MS } from '../../../protocols/limits.js';
import type { Clock } from '../../../protocols/ports.js';

/** How far a journal's syncs are behind its appends. */
export class SyncLag {
  /** Of the oldest acknowledged append that waits for a flush, and of the oldest that is in one. */
  #waitingSinceMs: number | undefined;
  #flushingSinceMs: number | undefined;
  #stepStartMs: number | undefined;
  #lastSegmentMs = 0;

  constructor(private readonly clock: Clock) {}

  /** The age of the oldest acknowledged append that a power loss could take. */
  get unsyncedMs(): number {
    return this.#since(this.#flushingSinceMs ?? this.#waitingSinceMs);
  }

  /** Whether so many segments would take too long to sync, at the present pace. One never does. */
  isBacklog(segments: number): boolean {
    const eachMs = Math.max(this.#lastSegmentMs, this.#since(this.#stepStartMs));
    return segments > 1 && segments * eachMs > MAX_SYNC_BACKLOG_MS;
  }

  acknowledged(): void {
    this.#waitingSinceMs ??= this.clock.elapsedMs();
  }

  flushBegan(): void {
    this.#flushingSinceMs ??= this.#waitingSinceMs;
    this.#waitingSinceMs = undefined;
    this.#stepStartMs = this.clock.elapsedMs();
  }

  segmentSynced(): void {
    this.#lastSegmentMs = this.#since(this.#stepStartMs);
    this.#stepStartMs! += this.#lastSegmentMs;
  }

  flushSucceeded(): void {
    this.#flushingSinceMs = this.#stepStartMs = undefined;
  }

  #since(startMs: number | undefined): number {
    return startMs === undefined ? 0 : this.clock.elapsedMs() - startMs;
  }
}
