import { getEventListeners } from 'node:events';

/** `AbortSignal.any` leaves a record in its sources, which no listener shows. */
const MAX_CALLS = 256;

export class CallSignal {
  readonly controller = new AbortController();
  readonly signal: AbortSignal = this.controller.signal;
  calls = 0;
  nextSpare: CallSignal | undefined = undefined;
}

/**
 * Gives each running handler a signal of its own, so that listeners do not pile up on one. A new
 * signal costs more than all the rest of a call, so one that comes back clean is used again.
 */
export class CallSignals {
  aborted = false;
  /** Those that are lent, and the spare ones. */
  readonly #all = new Set<CallSignal>();
  #spare: CallSignal | undefined = undefined;

  lend(): CallSignal {
    const one = this.#spare ?? new CallSignal();
    if (one.calls++ === 0) this.#all.add(one);
    this.#spare = one.nextSpare;
    one.nextSpare = undefined;
    return one;
  }

  takeBack(one: CallSignal): void {
    if (one.calls === MAX_CALLS || getEventListeners(one.signal, 'abort').length > 0)
      return void this.#all.delete(one);
    one.nextSpare = this.#spare;
    this.#spare = one;
  }

  /** No call starts after this. */
  abort(reason: unknown): void {
    this.aborted = true;
    for (const { controller } of this.#all) controller.abort(reason);
  }
}
