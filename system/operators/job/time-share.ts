import { setImmediate as nextTurn } from 'node:timers/promises';
import Denque from 'denque';
import { OPERATOR_SLICE_MS } from '../../../protocols/limits.js';

/** Gives a system's operators one slice of each turn of the event loop, however many they are. */
export class TimeShare {
  readonly #waiting = new Denque<() => void>();
  #serving = false;
  #endsAtMs = 0;

  get spent(): boolean {
    return performance.now() >= this.#endsAtMs;
  }

  /** Resolves within a later slice, after those that have waited longer. */
  wait(): Promise<void> {
    if (!this.#serving) void this.#serve();
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  async #serve(): Promise<void> {
    this.#serving = true;
    do {
      await nextTurn();
      this.#endsAtMs = performance.now() + OPERATOR_SLICE_MS;
      do {
        this.#waiting.shift()!();
        // A tick comes after all microtasks, and so once that operator waits again.
        await new Promise((resolve) => process.nextTick(resolve));
      } while (this.#waiting.length > 0 && !this.spent);
    } while (this.#waiting.length > 0);
    this.#serving = false;
  }
}
