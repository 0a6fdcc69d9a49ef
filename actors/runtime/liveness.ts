import type { Clock } from '../../protocols/ports.js';

/** Keeps the process alive for as long as the host waits for a reply, and no longer. */
export class Liveness {
  #holds = 0;

  constructor(private readonly clock: Clock) {}

  hold(): void {
    if (this.#holds++ === 0) this.clock.keepAlive(true);
  }

  release(): void {
    if (--this.#holds === 0) this.clock.keepAlive(false);
  }
}
