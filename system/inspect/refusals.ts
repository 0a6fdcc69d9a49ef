import type { DumpNode, DumpRefusal } from '../../protocols/dump.js';
import type { ErrorCode, SpillwayError } from '../../protocols/errors.js';
import type { Clock } from '../../protocols/ports.js';
import { allNodes } from './nodes.js';

/** The failures that are about the actor's means, not about one request. */
const SHORTAGES: readonly ErrorCode[] = ['QUEUE_FULL', 'NO_SPACE', 'SPILL_LIMIT', 'IO_ERROR'];
/** With no request since, nothing tells whether an older shortage lasts. */
const REMEMBERED_MS = 60_000;

/** The actors whose latest write was refused for lack of room, or of a working disk. */
export class Refusals {
  readonly #latest = new Map<string, { error: SpillwayError; atMs: number }>();

  constructor(private readonly clock: Clock) {}

  /** Adds them to the nodes of a tree that has just been described. */
  mark(root: DumpNode): void {
    if (this.#latest.size === 0) return;
    const nowMs = this.clock.elapsedMs();
    for (const node of allNodes(root)) {
      const latest = this.#latest.get(node.path);
      if (!latest || nowMs - latest.atMs >= REMEMBERED_MS) continue;
      const { code, message } = latest.error;
      const refusal: DumpRefusal = { code, message, agoMs: Math.round(nowMs - latest.atMs) };
      Object.assign(node, { refusal });
    }
  }

  note(path: string, error: SpillwayError | undefined): void {
    if (!error) {
      if (this.#latest.size > 0) this.#latest.delete(path);
    } else if (SHORTAGES.includes(error.code)) {
      this.#latest.set(path, { error, atMs: this.clock.elapsedMs() });
    }
  }
}
