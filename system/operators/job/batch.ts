import { MAX_RESULT_BATCH_ITEMS } from '../../../protocols/limits.js';
import type { Job } from './job.js';

/**
 * An operator's own code, which yields its results. If the budget is crowded after a batch, it
 * gives up its working memory and yields an empty batch, so that it rests until more is wanted.
 */
export type Batches<Item, Outcome = void> = AsyncGenerator<Item[], Outcome, undefined>;

/** Results on their way out. They are outside the budget, so there are never many. */
export class Batch<Item> {
  readonly items: Item[] = [];
  /** Whether to yield it now. */
  full = false;
  #roomBytes: number;

  constructor(private readonly job: Job) {
    this.#roomBytes = job.budget.blockBytes;
  }

  push(item: Item, sizeBytes: number): void {
    this.#roomBytes -= sizeBytes;
    const count = this.items.push(item);
    this.full = count >= MAX_RESULT_BATCH_ITEMS || this.#roomBytes <= 0 || this.job.isDue();
  }

  /** Counts a step that gave no result. */
  skip(): void {
    this.full = this.job.isDue();
  }
}
