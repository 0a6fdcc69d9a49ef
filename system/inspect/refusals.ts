import type { ErrorCode, SpillwayError } from '../../protocols/errors.js';
import type { Clock } from '../../protocols/ports.js';

/** The failures that are about the actor's means, not about one request. */
const SHORTAGES: readonly ErrorCode[] = ['QUEUE_FULL', 'NO_SPACE', 'SPILL_LIMIT', 'IO_ERROR'];
/** With no request since, nothing tells whether an older shortage lasts. */
const REMEMBERED_MS = 60_000;

export interface Refusal {
  readonly path: string;
  readonly error: SpillwayError;
  readonly agoMs: number;
}

/** The actors whose latest write was refused for lack of room, or of a working disk. */
export class Refusals {
  readonly #latest = new Map<string, { error: SpillwayError; atMs: number }>();

  constructor(private readonly clock: Clock) {}

  get current(): Refusal[] {
    const nowMs = this.clock.elapsedMs();
    return [...this.#latest]
      .map(([path, { error, atMs }]) => ({ path, error, agoMs: nowMs - atMs }))
      .filter(({ agoMs }) => agoMs < REMEMBERED_MS);
  }

  note(path: string, error: SpillwayError | undefined): void {
    if (!error) {
      if (this.#latest.size > 0) this.#latest.delete(path);
    } else if (SHORTAGES.includes(error.code)) {
      this.#latest.set(path, { error, atMs: this.clock.elapsedMs() });
    }
  }
}
