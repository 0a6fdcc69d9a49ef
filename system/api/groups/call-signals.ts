import { getEventListeners } from 'node:events';
import { Chain, Link } from '../../../actors/runtime/chain.js';

/** `AbortSignal.any` leaves a record in its sources, which no listener shows. */
const MAX_CALLS = 256;

export class CallSignal extends Link {
  readonly controller = new AbortController();
  readonly signal: AbortSignal = this.controller.signal;
  calls = 0;
}

/**
 * Gives each running handler a signal of its own, so that listeners do not pile up on one. A new
 * signal costs as much as all the rest of a call, so one that comes back clean is used again.
 */
export class CallSignals {
  aborted = false;
  readonly #lent = new Chain<CallSignal>();
  readonly #spare: CallSignal[] = [];

  lend(): CallSignal {
    const one = this.#spare.pop() ?? new CallSignal();
    this.#lent.add(one);
    return one;
  }

  takeBack(one: CallSignal): void {
    this.#lent.delete(one);
    if (this.aborted || ++one.calls === MAX_CALLS) return;
    if (getEventListeners(one.signal, 'abort').length === 0) this.#spare.push(one);
  }

  /** No call starts after this. */
  abort(reason: unknown): void {
    this.aborted = true;
    for (const { controller } of this.#lent.toArray()) controller.abort(reason);
  }
}
