import { MAX_INLINE_BYTES, SLOW_WRITE_MS } from '../../protocols/limits.js';

/** Fast writes through the thread pool that earn the right to write inline. */
const PROOF_WRITES = 8;
/** After a slow inline write, this many times its duration passes before the next. */
const PENALTY_FACTOR = 20;

/**
 * Decides whether a write may run on the event loop. That is twenty times cheaper than the thread
 * pool while the page cache takes the bytes, and stalls the host when it does not.
 */
export class InlinePolicy {
  #fastWrites = 0;
  #bannedUntilMs = -Infinity;

  allows(sizeBytes: number): boolean {
    return sizeBytes <= MAX_INLINE_BYTES && this.#fastWrites >= PROOF_WRITES;
  }

  record(inline: boolean, sizeBytes: number, startMs: number, endMs: number): void {
    if (sizeBytes > MAX_INLINE_BYTES) return;
    if (endMs - startMs > SLOW_WRITE_MS) {
      this.#fastWrites = 0;
      if (inline) this.#bannedUntilMs = endMs + (endMs - startMs) * PENALTY_FACTOR;
    } else if (endMs >= this.#bannedUntilMs) this.#fastWrites += 1;
  }
}
