import Denque from 'denque';
import type { Task } from './task.js';

/** Lets a fixed number of one actor's tasks run at a time, first come, first served. */
export class Slots {
  readonly #sleepers = new Denque<() => void>();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  get busy(): boolean {
    return this.#free === 0;
  }

  *run<Result>(task: Task<Result>): Task<Result> {
    if (this.#free > 0) this.#free -= 1;
    else yield (wake) => this.#sleepers.push(wake);
    try {
      return yield* task;
    } finally {
      const next = this.#sleepers.shift();
      if (next) next();
      else this.#free += 1;
    }
  }
}
