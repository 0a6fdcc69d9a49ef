import type { Task } from './task.js';

interface Claim<Owner> {
  readonly owner: Owner;
  wake?: (excused: boolean) => void;
}

/** As `Slots`, for tasks that their owners can take out again. They may be those of several actors. */
export class OwnedSlots<Owner> {
  readonly #held = new Set<Claim<Owner>>();
  readonly #waiting = new Set<Claim<Owner>>();

  constructor(private readonly count: number) {}

  /** `whenExcused` runs in place of `task`, with no slot, after a call of `excuse`. */
  *run<Result>(owner: Owner, task: Task<Result>, whenExcused = task): Task<Result> {
    const claim: Claim<Owner> = { owner };
    if (this.#held.size < this.count) this.#held.add(claim);
    else if (yield (wake) => this.#waiting.add(Object.assign(claim, { wake })))
      return yield* whenExcused;
    try {
      return yield* task;
    } finally {
      this.#release(claim);
    }
  }

  /** Ends the wait of an owner's tasks. */
  excuse(owner: Owner): void {
    for (const claim of this.#waiting) if (claim.owner === owner) this.#wake(claim, true);
  }

  /** A crash drops an actor's tasks as they are, so its `dispose` has to call this. */
  leave(owner: Owner): void {
    this.excuse(owner);
    for (const claim of this.#held) if (claim.owner === owner) this.#release(claim);
  }

  #release(claim: Claim<Owner>): void {
    this.#held.delete(claim);
    const [next] = this.#waiting;
    if (!next) return;
    this.#held.add(next);
    this.#wake(next, false);
  }

  #wake(claim: Claim<Owner>, excused: boolean): void {
    this.#waiting.delete(claim);
    claim.wake!(excused);
  }
}
