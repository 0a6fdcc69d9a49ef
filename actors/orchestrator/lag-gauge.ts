import type { Measured } from '../../protocols/shard.js';
import { Chore } from '../runtime/chore.js';
import type { Task } from '../runtime/task.js';
import { type GroupTools, queueOf } from './group-tools.js';

/** Counting reads the journal, so it is done this often at most. */
const MEASURE_MS = 1000;

/** A group's lag for the dump, which cannot wait: the last count, and what has happened since. */
export class LagGauge {
  missed = 0;
  /** The last count failed. */
  unknown = false;
  readonly #chore: Chore;
  #counted = 0;
  #storedAtCount = 0;
  #committedSince = 0;

  constructor(private readonly tools: GroupTools) {
    this.#chore = new Chore(tools.scope, () => this.#count());
    this.#storedAtCount = tools.storedCount(tools.queue);
  }

  /** Which new messages a filter lets through is known only at the next count. */
  lag(filtered: boolean): number {
    const stored = filtered ? 0 : this.tools.storedCount(this.tools.queue) - this.#storedAtCount;
    return Math.max(0, this.#counted + stored - this.#committedSince);
  }

  committed(messages: number): void {
    this.#committedSince += messages;
  }

  countNow(): void {
    this.#chore.request();
  }

  countSoon(): void {
    this.#chore.requestAfter(MEASURE_MS);
  }

  finish(): Task {
    return this.#chore.finish();
  }

  *#count(): Task {
    const { scope, group, queue, storedCount, topology } = this.tools;
    if (!topology().queues.has(queue)) return;
    const [stored, committed] = [storedCount(queue), this.#committedSince];
    const { shards } = queueOf(this.tools);
    let measures: Measured[] | undefined;
    try {
      measures = yield* scope.all(
        shards.map((shard) => scope.ask(shard, { type: 'measure', group })),
      );
    } finally {
      this.unknown = !measures;
    }
    const groups = measures.flatMap((measure) => measure.groups);
    this.#counted = groups.flatMap(({ lags }) => lags).reduce((sum, [, lag]) => sum + lag, 0);
    this.missed = groups.reduce((sum, { missed }) => sum + missed, 0);
    this.#storedAtCount = stored;
    this.#committedSince -= committed;
  }
}
