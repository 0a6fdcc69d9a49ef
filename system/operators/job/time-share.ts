import { setImmediate } from 'node:timers';
import Denque from 'denque';
import { OPERATOR_SLICE_MS } from '../../../protocols/limits.js';

/** Gives a system's operators one slice of each turn of the event loop, however many they are. */
export class TimeShare {
  readonly #waiting = new Denque<() => void>();
  #slices = 0;
  #endsAtMs = 0;

  get spent(): boolean {
    return performance.now() >= this.#endsAtMs;
  }

  /** Resolves within a later slice, after those that have waited longer. */
  wait(): Promise<void> {
    this.#planWake();
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  /** One for each that waits. Node runs all ticks and microtasks between two, so each gets as far as it can. */
  #planWake(): void {
    setImmediate(this.#wake, this.#slices + 1);
  }

  readonly #wake = (slice: number): void => {
    if (slice > this.#slices) {
      this.#slices = slice;
      this.#endsAtMs = performance.now() + OPERATOR_SLICE_MS;
    } else if (this.spent) return this.#planWake();
    this.#waiting.shift()!();
  };
}
