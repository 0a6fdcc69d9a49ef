import { MAX_MERGE_FAN_IN, MAX_SORT_RUN_ITEMS } from '../../../protocols/limits.js';
import { itemCodec } from '../encoding/item-codec.js';
import { Batch, type Batches } from '../job/batch.js';
import type { Feed } from '../job/feed.js';
import type { Job } from '../job/job.js';
import { clamp } from '../job/sizes.js';
import type { SortOptions } from '../options.js';
import { RecordStore } from '../runs/record-store.js';
import { copyRecord, RecordView } from '../runs/record.js';
import { Run } from '../runs/run.js';
import { CompareOrder } from './compare-order.js';
import { KeyOrder } from './key-order.js';
import { BLOCKS_PER_RUN, Merge } from './merge.js';
import type { Order } from './order.js';

const MIN_FAN_IN = 2;

/** An external merge sort. Only neighbouring runs are merged, which keeps it stable. */
export class Sort<Item> {
  readonly #order: Order<Item>;
  /** Sorted each, in the order of the source. */
  #runs: Run[] = [];
  /** Where the next merge of a pass begins. */
  #passIndex = 0;
  #largestBlockBytes: number;

  constructor(
    private readonly job: Job,
    options: SortOptions<Item>,
  ) {
    const codec = itemCodec(job.own('item'), options.codec);
    const { descending = false } = options;
    this.#order = options.key
      ? new KeyOrder(job, codec, options.key, descending)
      : new CompareOrder(job, codec, options.compare, descending);
    this.#largestBlockBytes = job.budget.blockBytes;
  }

  async *run(feed: Feed<Item>): Batches<Item> {
    while (!feed.done) await this.#addRun(feed);
    while (this.#runs.length > 0) {
      const laneBytes = BLOCKS_PER_RUN * this.#largestBlockBytes;
      const fitting = Math.floor(this.job.budget.plan() / laneBytes);
      const fanIn = clamp(fitting, MIN_FAN_IN, MAX_MERGE_FAN_IN);
      if (this.#runs.length > fanIn) await this.#mergeSome(fanIn);
      else yield* this.#mergeAll();
      this.#runs = this.#runs.filter((run) => !run.empty);
    }
  }

  async #addRun(feed: Feed<Item>): Promise<void> {
    const { job } = this;
    const order = this.#order;
    const limitBytes = job.budget.plan();
    const store = new RecordStore(job, order.entryBytes);
    await feed.fill((item) => {
      order.add(item, store);
      return store.sizeBytes >= limitBytes || store.count >= MAX_SORT_RUN_ITEMS;
    });
    const numbers = await order.arrange(store);
    const run = new Run(job);
    const view = new RecordView();
    await job.repeat(numbers.length, (at) => copyRecord(store.read(numbers[at]!, view), run));
    store.clear();
    if (!run.empty) this.#runs.push(run.seal());
    this.#largestBlockBytes = Math.max(this.#largestBlockBytes, run.largestRecordBytes);
  }

  /** Merges no more runs than it takes for the rest to fit the last merge. */
  async #mergeSome(fanIn: number): Promise<void> {
    const { job } = this;
    const runs = this.#runs;
    const count = Math.min(fanIn, runs.length - fanIn + 1);
    if (this.#passIndex + count > runs.length) this.#passIndex = 0;
    const inputs = runs.slice(this.#passIndex, this.#passIndex + count);
    const merge = new Merge(job, inputs, this.#order);
    const output = new Run(job);
    const canShrink = count > 2 * MIN_FAN_IN;
    while (!(canShrink && job.budget.crowded) && (await merge.ready())) {
      do copyRecord(merge.head.record, output);
      while (merge.next() && !job.isDue());
      await job.pause();
    }
    merge.release();
    // If it stopped early, its output is still less than all that is left of its inputs.
    runs.splice(this.#passIndex++, 0, output.seal());
  }

  async *#mergeAll(): Batches<Item> {
    const { job } = this;
    const merge = new Merge(job, this.#runs, this.#order);
    while (await merge.ready()) {
      yield this.#takeBatch(merge);
      if (job.budget.crowded) break;
    }
    merge.release();
    yield [];
  }

  #takeBatch(merge: Merge<Item>): Item[] {
    const batch = new Batch<Item>(this.job);
    do batch.push(this.#order.itemOf(merge.head), merge.head.record.sizeBytes);
    while (merge.next() && !batch.full);
    return batch.items;
  }
}
