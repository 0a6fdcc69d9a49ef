import type { Scope } from './context.js';
import type { Task } from './task.js';

interface Claim {
  readonly scope: Scope;
  wake?: () => void;
}

/** As `Slots`, for the tasks of several actors. */
export class SharedSlots {
  readonly #held = new Set<Claim>();
  readonly #waiting = new Set<Claim>();

  constructor(private readonly count: number) {}

  *run<Result>(scope: Scope, task: Task<Result>): Task<Result> {
    const claim: Claim = { scope };
    if (this.#held.size < this.count) this.#held.add(claim);
    else yield (wake) => this.#waiting.add(Object.assign(claim, { wake }));
    try {
      return yield* task;
    } finally {
      this.#release(claim);
    }
  }

  /** A crash drops an actor's tasks as they are, so its `dispose` has to call this. */
  leave(scope: Scope): void {
    for (const claim of this.#waiting) if (claim.scope === scope) this.#waiting.delete(claim);
    for (const claim of this.#held) if (claim.scope === scope) this.#release(claim);
  }

  #release(claim: Claim): void {
    this.#held.delete(claim);
    const [next] = this.#waiting;
    if (!next) return;
    this.#waiting.delete(next);
    this.#held.add(next);
    next.wake!();
  }
}
