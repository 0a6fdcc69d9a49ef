import Denque from 'denque';
import { MAX_TURN_EVENTS, MAX_TURN_MS } from '../../protocols/limits.js';
import type { Clock } from '../../protocols/ports.js';

/**
 * An actor's events, in order. nact's own mailbox is hidden and costs a turn of the event loop for
 * each message, so events wait here and nact carries one wake-up for all that have gathered.
 */
export class Mailbox<Item> {
  readonly #items = new Denque<Item>();
  #awake = false;
  #turnOver = false;

  constructor(
    private readonly clock: Clock,
    private readonly wakeUp: () => void,
    private readonly handle: (item: Item) => void,
  ) {}

  get length(): number {
    return this.#items.length;
  }

  push(item: Item): void {
    this.#items.push(item);
    if (this.#awake) return;
    this.#awake = true;
    this.wakeUp();
  }

  /** Puts items back in front of all others. Only within a turn. */
  putBack(items: readonly Item[]): void {
    for (const item of items.toReversed()) this.#items.unshift(item);
  }

  /** Gives the event loop back after the current event. */
  endTurn(): void {
    this.#turnOver = true;
  }

  takeTurn(): void {
    this.#awake = true;
    this.#turnOver = false;
    let deadlineMs = 0;
    for (let handled = 0; handled < MAX_TURN_EVENTS && !this.#turnOver; handled++) {
      const item = this.#items.shift();
      if (item === undefined) break;
      // Most turns have one or two events, and reading the clock costs as much as a small one.
      if (handled === 1) deadlineMs = this.clock.elapsedMs() + MAX_TURN_MS;
      this.handle(item);
      if (handled > 0 && this.#items.length > 0 && this.clock.elapsedMs() > deadlineMs) break;
    }
    this.#awake = this.#items.length > 0;
    if (this.#awake) this.wakeUp();
  }
}
