import { POOL_SLOTS } from '../../protocols/limits.js';
import { Slots } from '../runtime/slots.js';
import type { Task } from '../runtime/task.js';

interface Queued {
  readonly path: string;
  readonly wake: (hurried: boolean) => void;
}

/** One IOWorker's places in the thread pool: some for work that is waited for, and one for the rest. */
export class Lanes {
  readonly #foreground = new Slots(POOL_SLOTS);
  readonly #queued = new Set<Queued>();
  #behindBusy = false;

  run<Result>(task: Task<Result>): Task<Result> {
    return this.#foreground.run(task);
  }

  *runBehind(path: string, task: Task): Task {
    const hurried = this.#behindBusy && (yield (wake) => this.#queued.add({ path, wake }));
    if (hurried) return yield* this.run(task);
    this.#behindBusy = true;
    try {
      yield* task;
    } finally {
      const [next] = this.#queued;
      if (next) this.#wake(next, false);
      else this.#behindBusy = false;
    }
  }

  /** Moves a file's work that has not begun to the foreground. */
  hurry(path: string): void {
    for (const queued of this.#queued) if (queued.path === path) this.#wake(queued, true);
  }

  #wake(queued: Queued, hurried: boolean): void {
    this.#queued.delete(queued);
    queued.wake(hurried);
  }
}
