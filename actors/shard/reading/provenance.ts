import { foreignCursor } from '../../../protocols/cursor.js';
import type { StampedPosition } from '../../../protocols/shard.js';
import type { Task } from '../../runtime/task.js';
import { everything, findFirst, type Source } from './walk.js';

/**
 * Tells this journal's positions from others. A restored copy gives out ids again, but later: so a
 * position is from a history that was lost if a message below it is newer than its stamp.
 */
export class Provenance {
  /** A history can only have been lost before this. */
  readonly startedAtMs: number;
  /** No earlier incarnation has given out a position above it. */
  firstNewId = 0;

  constructor(
    private readonly source: Source,
    /** Above every id that has been given out. */
    private readonly nextId: () => number,
  ) {
    this.startedAtMs = source.tools.scope.clock.now();
  }

  /** For a position that is handed out now. */
  get stampMs(): number {
    return Math.max(this.startedAtMs, this.source.log.lastTimestamp);
  }

  /** Spares nearly every scan the `check`. */
  isSure(from: StampedPosition): boolean {
    return this.#isPossible(from) && (from.stampMs === 0 || from.stampMs >= this.startedAtMs);
  }

  *check(from: StampedPosition): Task {
    if (this.isSure(from)) return;
    const { source } = this;
    const endId = Math.min(from.position, source.log.endId);
    if (
      !this.#isPossible(from) ||
      from.position > this.firstNewId ||
      (yield* findFirst(source, everything(0, from.stampMs + 1), endId))
    ) {
      throw foreignCursor(source.tools.settings().name);
    }
  }

  #isPossible({ identity, position }: StampedPosition): boolean {
    return (identity === 0 || identity === this.source.log.identity) && position <= this.nextId();
  }
}
