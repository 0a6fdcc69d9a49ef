import { expected } from '../../protocols/errors.js';
import { MAX_WOKEN_BLIND } from '../../protocols/limits.js';
import { SetMap } from '../../protocols/set-map.js';
import type { Surveyed, Trait } from '../../protocols/shard.js';
import { Chore } from '../runtime/chore.js';
import type { Scope } from '../runtime/context.js';
import type { Task } from '../runtime/task.js';

/** Listing this many takes about two milliseconds. */
const TRAITS_PER_TURN = 4096;

/** A sleeping poll, on one shard. Only a message with one of `traits` can match it. */
export interface Watch {
  readonly traits: readonly Trait[];
  /** Where its scan has ended, and once it is removed, where the next can start. */
  readonly identity: number;
  position: number;
  stampMs: number;
  /** Ends the sleep, and with it `remove`s the watch. */
  readonly wake: () => void;
}

/**
 * Reads one field of a shard's new messages once for all sleeping polls, and wakes those that they
 * concern. A publish then costs nothing for a reader whose filter or partitions it misses.
 */
export class Lookout {
  /** No survey has begun since these went to sleep. */
  readonly #arriving = new Set<Watch>();
  /** The survey that is under way is their first. */
  readonly #checking = new Set<Watch>();
  /** Nothing below `#clearedTo` is for these. */
  readonly #cleared = new Set<Watch>();
  #clearedTo = 0;
  /** From the latest survey. */
  #shard = { identity: 0, stampMs: 0, startedAtMs: 0 };
  /** Those that are checking or cleared. */
  readonly #byTrait = new SetMap<Trait, Watch>();
  readonly #chore: Chore;

  constructor(
    private readonly scope: Scope,
    private readonly survey: (position: number) => Task<Surveyed>,
  ) {
    this.#chore = new Chore(scope, () => this.#look());
  }

  add(watch: Watch): void {
    this.#arriving.add(watch);
  }

  remove(watch: Watch): void {
    if (this.#arriving.delete(watch)) return;
    for (const trait of watch.traits) this.#byTrait.delete(trait, watch);
    this.#checking.delete(watch);
    if (!this.#cleared.delete(watch) || watch.position >= this.#clearedTo) return;
    watch.position = this.#clearedTo;
    watch.stampMs = this.#shard.stampMs;
  }

  /** The shard may have more. */
  advance(): void {
    const watches = this.#arriving.size + this.#checking.size + this.#cleared.size;
    if (watches > MAX_WOKEN_BLIND) this.#chore.request();
    else wakeAll(this.#arriving, this.#checking, this.#cleared);
  }

  *#look(): Task {
    const position = yield* this.#admit();
    if (position === Infinity) return;
    try {
      this.#sort(yield* this.survey(position));
    } catch (error) {
      // Each poll's own scan reports it.
      expected(error);
      wakeAll(this.#checking, this.#cleared);
    }
  }

  /** Returns where the survey has to start. */
  *#admit(): Task<number> {
    let position = this.#cleared.size > 0 ? this.#clearedTo : Infinity;
    let listed = 0;
    // Those that arrive meanwhile are left to the next survey, or this one might never begin.
    for (const watch of [...this.#arriving]) {
      if (!this.#arriving.delete(watch)) continue;
      position = Math.min(position, watch.position);
      this.#checking.add(watch);
      for (const trait of watch.traits) this.#byTrait.add(trait, watch);
      if ((listed += watch.traits.length) < TRAITS_PER_TURN) continue;
      listed = 0;
      yield* this.scope.giveWay();
    }
    return position;
  }

  #sort({ identity, position, stampMs, startedAtMs, sightings, more }: Surveyed): void {
    if (!sightings) return wakeAll(this.#checking, this.#cleared);
    if (identity !== this.#shard.identity || startedAtMs !== this.#shard.startedAtMs)
      wakeAll(this.#cleared);
    this.#shard = { identity, stampMs, startedAtMs };
    for (const watch of this.#checking) {
      if (watch.identity === identity && watch.stampMs >= startedAtMs) this.#cleared.add(watch);
      else watch.wake();
    }
    this.#checking.clear();
    for (const [trait, firstId, lastId] of sightings) {
      this.#clearedTo = firstId;
      for (const watch of this.#byTrait.get(trait)) {
        if (lastId >= watch.position) watch.wake();
      }
    }
    this.#clearedTo = position;
    if (more) this.#chore.request();
  }
}

function wakeAll(...sets: ReadonlySet<Watch>[]): void {
  for (const watches of sets) for (const watch of watches) watch.wake();
}
