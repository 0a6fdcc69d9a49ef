/** A clock that moves only when it is told to. Pass it as `ports.clock`. */
export class ManualClock {
  #wallMs = Date.UTC(2030, 0, 1);
  #elapsedMs = 0;
  #timers = new Set();

  now() {
    return this.#wallMs;
  }

  elapsedMs() {
    return this.#elapsedMs;
  }

  after(delayMs, fire) {
    const timer = { dueMs: this.#elapsedMs + delayMs, fire };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  keepAlive() {}

  /** Lets time pass. Each timer fires at its moment, and the actors get some turns after it. */
  async advance(delayMs) {
    const endMs = this.#elapsedMs + delayMs;
    for (let next; await turns(), (next = this.#nextBefore(endMs));) {
      this.block(Math.max(0, next.dueMs - this.#elapsedMs));
      this.#timers.delete(next);
      next.fire();
    }
    this.block(endMs - this.#elapsedMs);
  }

  /** Goes on to the next timer if that is near. Otherwise time stands, and cannot outrun real I/O. */
  skipPause(mostMs) {
    const next = this.#nextBefore(this.#elapsedMs + mostMs);
    return this.advance(next ? Math.max(0, next.dueMs - this.#elapsedMs) : 0);
  }

  /** Time passes and nothing runs, as when the event loop is blocked. Timers then fire late. */
  block(delayMs) {
    this.#elapsedMs += delayMs;
    this.#wallMs += delayMs;
  }

  /** Moves the wall clock alone. */
  step(delayMs) {
    this.#wallMs += delayMs;
  }

  #nextBefore(endMs) {
    const due = [...this.#timers].filter(({ dueMs }) => dueMs <= endMs);
    return due.sort((left, right) => left.dueMs - right.dueMs)[0];
  }
}

async function turns() {
  for (let turn = 0; turn < 8; turn++) await new Promise(setImmediate);
}
