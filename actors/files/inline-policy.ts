import { MAX_INLINE_BYTES, SLOW_TRANSFER_MS } from '../../protocols/limits.js';

/** Fast transfers through the thread pool that earn the right to run inline. */
const PROOF_TRANSFERS = 8;
/** Slow inline transfers may take one part in this many of the time, after a first allowance. */
const STALL_RATIO = 20;
const STALL_ALLOWANCE_MS = 25;

/**
 * Decides whether writes, or reads, may run on the event loop. That is twenty times cheaper than the
 * thread pool while the page cache serves them, and stalls the host when it does not.
 */
export class InlinePolicy {
  #fastTransfers = 0;
  /** When the stalls so far will have been made up for. */
  #repaidAtMs = -Infinity;

  constructor(private readonly enabled: boolean) {}

  allows(sizeBytes: number): boolean {
    return sizeBytes <= MAX_INLINE_BYTES && this.#fastTransfers >= PROOF_TRANSFERS;
  }

  record(inline: boolean, sizeBytes: number, startMs: number, endMs: number): void {
    if (sizeBytes > MAX_INLINE_BYTES || !this.enabled) return;
    if (endMs - startMs <= SLOW_TRANSFER_MS) {
      if (this.#repaidAtMs - endMs <= STALL_ALLOWANCE_MS * STALL_RATIO) this.#fastTransfers += 1;
    } else if (inline) {
      // A slow one in the thread pool proves nothing: it may have waited for a busy event loop.
      this.#fastTransfers = 0;
      this.#repaidAtMs = Math.max(this.#repaidAtMs, endMs) + (endMs - startMs) * STALL_RATIO;
    }
  }
}
