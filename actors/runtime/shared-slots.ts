import type { Scope } from './context.js';
import type { Task } from './task.js';

/** As `Slots`, for several actors, with one task of each at a time. */
export class SharedSlots {
  readonly #holders = new Set<Scope>();
  readonly #sleepers = new Map<Scope, () => void>();

  constructor(private readonly count: number) {}

  *run(scope: Scope, task: Task): Task {
    if (this.#holders.size < this.count) this.#holders.add(scope);
    else yield (wake) => this.#sleepers.set(scope, wake);
    try {
      yield* task;
    } finally {
      this.leave(scope);
    }
  }

  /** A crash drops an actor's tasks as they are, so its `dispose` has to call this. */
  leave(scope: Scope): void {
    this.#sleepers.delete(scope);
    if (!this.#holders.delete(scope)) return;
    const [next] = this.#sleepers;
    if (!next) return;
    const [heir, wake] = next;
    this.#sleepers.delete(heir);
    this.#holders.add(heir);
    wake();
  }
}
