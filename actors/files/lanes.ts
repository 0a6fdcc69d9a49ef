import { POOL_SLOTS } from '../../protocols/limits.js';
import { OwnedSlots } from '../runtime/owned-slots.js';
import { Slots } from '../runtime/slots.js';
import type { Task } from '../runtime/task.js';

/** One IOWorker's places in the thread pool: some for work that is waited for, and one for the rest. */
export class Lanes {
  readonly #foreground = new Slots(POOL_SLOTS);
  readonly #background = new OwnedSlots<string>(1);

  run<Result>(task: Task<Result>): Task<Result> {
    return this.#foreground.run(task);
  }

  runBehind(path: string, task: Task): Task {
    return this.#background.run(path, task, this.run(task));
  }

  /** Moves a file's work that has not begun to the foreground. */
  hurry(path: string): void {
    this.#background.excuse(path);
  }
}
