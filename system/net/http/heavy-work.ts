import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises';
import { Turns } from '../../api/turns.js';

/** Node accepts one connection in each turn of the event loop, so other callers need many short ones. */
const REST_SHARE = 1 / 10;

/** Large bodies and replies hold the event loop while they are parsed or printed, so they take turns. */
export class HeavyWork {
  readonly #turns = new Turns();

  /** The caller's turn lasts until it next waits for more than a microtask. */
  turn(): Promise<void> {
    return new Promise((begin) => void this.#turns.take(() => this.#give(begin)));
  }

  async #give(begin: () => void): Promise<void> {
    // Between the two, sockets are read, which shows whose caller has gone.
    await nextTurn();
    await nextTurn();
    const startMs = performance.now();
    begin();
    await nextTurn();
    const restMs = (performance.now() - startMs) * REST_SHARE;
    if (restMs >= 1) await delay(restMs);
  }
}
