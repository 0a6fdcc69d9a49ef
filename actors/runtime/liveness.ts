import type { Clock } from '../../protocols/ports.js';

/** Keeps the process alive for as long as the host waits for a reply, and no longer. */
export class Liveness {
  #holds = 0;
  #keptAlive = false;
  #deferring = false;

  constructor(private readonly clock: Clock) {}

  hold(): void {
    this.#holds += 1;
    this.#apply();
  }

  release(): void {
    this.#holds -= 1;
    this.#apply();
  }

  /** A hold that comes and goes within `work` costs nothing: no process ends within a call. */
  defer(work: () => void): void {
    this.#deferring = true;
    try {
      work();
    } finally {
      this.#deferring = false;
      this.#apply();
    }
  }

  #apply(): void {
    const wanted = this.#holds > 0;
    if (!this.#deferring && wanted !== this.#keptAlive)
      this.clock.keepAlive((this.#keptAlive = wanted));
  }
}
