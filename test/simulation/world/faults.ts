import type { Random } from '../../support/random.js';
import type { History } from '../history.js';
import type { Loop } from './loop.js';

/** How likely each fault is at most, for each chance that it gets. */
const MAX_RATES = {
  'slow operation': 0.03,
  'short transfer': 0.2,
  'torn write': 0.04,
  'failed read': 0.03,
  'failed sync': 0.15,
  'failed file operation': 0.04,
  'failed index write': 0.2,
  'damaged index value': 0.02,
} as const;

const SLOW_MS = 400;

export type Fault = keyof typeof MAX_RATES;

export function systemError(code: string): Error {
  return Object.assign(new Error(`${code}: simulated`), { code });
}

/** Decides when the hardware fails, and how long it takes. */
export class Faults {
  /** The disk is full at this size. */
  capacityBytes = Infinity;
  /** Until when a fault may have kept the system from syncing. */
  troubledUntilMs = 0;
  /** Hears of each change to the disk that a crash could separate from the next. */
  onChange: (delicate?: boolean) => void = () => undefined;
  #rates = new Map<string, number>();

  constructor(
    private readonly random: Random,
    private readonly loop: Loop,
    private readonly history: History,
  ) {}

  /** Turns a few kinds on. With all of them at once, little else would get done. */
  arm(): void {
    const share = this.random.pick([0, 0.2, 0.4]);
    for (const [fault, rate] of Object.entries(MAX_RATES)) {
      this.#rates.set(fault, this.random.chance(share) ? rate * this.random.fraction() : 0);
    }
  }

  heal(): void {
    this.#rates.clear();
    this.capacityBytes = Infinity;
  }

  strikes(fault: Fault): boolean {
    if (!this.random.chance(this.#rates.get(fault) ?? 0)) return false;
    this.note(fault);
    return true;
  }

  note(fault: string): void {
    this.history.count(`fault: ${fault}`);
    this.trouble(0);
  }

  trouble(lastsMs: number): void {
    this.troubledUntilMs = Math.max(this.troubledUntilMs, this.loop.elapsedMs() + lastsMs);
  }

  /** Work in the thread pool: it takes effect at one time, and is reported at a later one. */
  inPool<Result>(work: () => Result): Promise<Result> {
    const { loop, random } = this;
    const slow = this.strikes('slow operation');
    const delayMs = (): number => random.skewed(slow ? SLOW_MS : 1.5);
    if (slow) this.trouble(2 * SLOW_MS);
    return new Promise((resolve, reject) => {
      loop.after(delayMs(), () => {
        try {
          const result = work();
          loop.after(delayMs(), () => resolve(result));
        } catch (error) {
          loop.after(delayMs(), () => reject(error as Error));
        }
      });
    });
  }
}
