import { type ErrorCode, SpillwayError } from '../../../protocols/errors.js';
import type { Spillway } from '../../../system/index.js';
import type { World } from '../world/world.js';

/** What a fault may cost any request. */
const FAULT_CODES: readonly ErrorCode[] = [
  ...(['IO_ERROR', 'NO_SPACE', 'UNAVAILABLE', 'OUTCOME_UNKNOWN'] as const),
  ...(['SPILL_LIMIT', 'CLOSED'] as const),
];

/** Returns a failure that a fault explains, or that has one of `codes`. Any other is thrown on. */
export function tolerate(world: World, error: unknown, ...codes: ErrorCode[]): SpillwayError {
  const allowed = [...FAULT_CODES, ...codes];
  if (!(error instanceof SpillwayError) || !allowed.includes(error.code)) throw error;
  world.history.count(`error: ${error.code}`);
  return error;
}

/** The clients of one running system. */
export class Session {
  /** Clients start new work. */
  busy = true;
  /** Readers go on reading. */
  reading = true;
  readonly #running = { writers: new Set<Promise<void>>(), readers: new Set<Promise<void>>() };

  constructor(
    readonly world: World,
    readonly system: Spillway,
  ) {}

  /** Whatever a client throws is a violation. */
  launch(kind: 'writers' | 'readers', client: Promise<void>): void {
    const ended: Promise<void> = client
      .catch((error: Error) => this.world.history.violate(error.stack ?? error.message))
      .finally(() => this.#running[kind].delete(ended));
    this.#running[kind].add(ended);
  }

  /** Every request of theirs has had its reply. */
  async ended(kind: 'writers' | 'readers'): Promise<void> {
    while (this.#running[kind].size > 0) await Promise.all(this.#running[kind]);
  }

  pause(maxMs: number): Promise<void> {
    return this.world.loop.sleep(this.world.random.skewed(maxMs));
  }
}
