import { expected, type SpillwayError } from '../../protocols/errors.js';
import { Signal, type Task } from './task.js';

/** Collects the outcomes of tasks that run side by side. */
export class Party<Result> {
  readonly #results: Result[] = [];
  readonly #ended = new Signal();
  #failure: SpillwayError | undefined;

  constructor(private running: number) {}

  *attend(task: Task<Result>, index: number): Task {
    try {
      this.#results[index] = yield* task;
    } catch (error) {
      const failure = expected(error);
      this.#failure ??= failure;
    }
    if (--this.running === 0) this.#ended.fire();
  }

  /** Waits for all of them, and throws the first failure, if any. */
  *end(): Task<Result[]> {
    if (this.running > 0) yield* this.#ended.wait();
    if (this.#failure) throw this.#failure;
    return this.#results;
  }
}
