import type { Cancel } from '../../protocols/ports.js';
import type { Scope } from './context.js';
import { Signal, type Task } from './task.js';

/** Background work that never runs twice at once. Requests that meet a run cause one more. */
export class Chore {
  readonly #idle = new Signal();
  #begin: (() => void) | undefined;
  #running = false;
  #wanted = false;
  #finished = false;
  #timer: { readonly delayMs: number; readonly dueMs: number; readonly cancel: Cancel } | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly work: () => Task,
  ) {}

  /** Runs it after the events that are in the mailbox now. */
  request(): void {
    this.#wanted = true;
    if (this.#running || this.#finished) return;
    this.#running = true;
    (this.#begin ??= this.scope.series(() => this.#next()))();
  }

  /** Runs it after a delay, unless it is due sooner already. */
  requestAfter(delayMs: number): void {
    if (this.#finished || delayMs >= (this.#timer?.delayMs ?? Infinity)) return;
    const dueMs = this.scope.clock.elapsedMs() + delayMs;
    if (dueMs >= (this.#timer?.dueMs ?? Infinity)) return;
    this.#timer?.cancel();
    const cancel = this.scope.after(delayMs, () => {
      this.#timer = undefined;
      this.request();
    });
    this.#timer = { delayMs, dueMs, cancel };
  }

  /** Waits for the run that is under way, and starts no more. */
  *finish(): Task {
    this.#finished = true;
    this.#timer?.cancel();
    while (this.#running) yield* this.#idle.wait();
  }

  #next(): Task | undefined {
    this.#running = this.#wanted && !this.#finished;
    this.#wanted = false;
    if (this.#running) return this.work();
    this.#idle.fire();
    return undefined;
  }
}
