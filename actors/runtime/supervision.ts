/** A crashed child is restarted after a delay that doubles, until its budget is spent. */
export interface Supervision {
  readonly firstBackoffMs: number;
  readonly maxBackoffMs: number;
  /** The budget: this many restarts in any `windowMs`. */
  readonly maxRestarts: number;
  readonly windowMs: number;
}

export const DEFAULT_SUPERVISION: Supervision = {
  firstBackoffMs: 10,
  maxBackoffMs: 1000,
  maxRestarts: 10,
  windowMs: 60_000,
};

export interface Verdict {
  readonly delayMs: number;
  /** The budget is spent: requests fail at once instead of waiting for the restart. */
  readonly exhausted: boolean;
}

/** One child's recent crashes. */
export class CrashHistory {
  #timesMs: number[] = [];
  #windowMs = 0;

  countAt(nowMs: number): number {
    return this.#timesMs.filter((timeMs) => nowMs - timeMs < this.#windowMs).length;
  }

  judge(supervision: Supervision, nowMs: number): Verdict {
    const { firstBackoffMs, maxBackoffMs, maxRestarts, windowMs } = supervision;
    this.#timesMs = [...this.#timesMs.filter((timeMs) => nowMs - timeMs < windowMs), nowMs];
    this.#windowMs = windowMs;
    const crashes = this.#timesMs.length;
    if (crashes > maxRestarts) return { delayMs: windowMs, exhausted: true };
    const delayMs = Math.min(maxBackoffMs, firstBackoffMs * 2 ** (crashes - 1));
    return { delayMs, exhausted: false };
  }
}
