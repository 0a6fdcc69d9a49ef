import { invalidRequest } from '../../../protocols/errors.js';
import { type ItemCodec, itemCodec } from '../encoding/item-codec.js';
import { KeyDecoder } from '../encoding/key-decoder.js';
import { KeyEncoder } from '../encoding/key-encoder.js';
import type { Key } from '../encoding/key-format.js';
import type { Slice } from '../encoding/slice.js';
import { fanOut, Partitions, PARTITIONS_SHARE } from '../hashing/partitions.js';
import { Batch, type Batches } from '../job/batch.js';
import type { Feed } from '../job/feed.js';
import type { Job } from '../job/job.js';
import type { GroupByOptions } from '../options.js';
import { RunReader } from '../runs/run-reader.js';
import { Run } from '../runs/run.js';
import { GroupTable } from './group-table.js';

/**
 * Aggregates in a table. Whenever that is full, its groups go to partitions as partial results.
 * Each partition is then merged in a table of its own, or cut again if it does not fit.
 */
export class GroupBy<Item, GroupKey extends Key, Accumulator> {
  readonly #codec: ItemCodec<Accumulator>;
  readonly #keyEncoder: KeyEncoder;
  readonly #keyDecoder = new KeyDecoder();
  /** Each has all the partial results of its keys, oldest first. */
  readonly #pending: Run[] = [];
  #cuts = 0;

  constructor(
    private readonly job: Job,
    private readonly options: GroupByOptions<Item, GroupKey, Accumulator>,
  ) {
    this.#keyEncoder = new KeyEncoder(job.own('key'));
    this.#codec = itemCodec(job.own('accumulator'), options.codec);
  }

  async *run(feed: Feed<Item>): Batches<[GroupKey, Accumulator]> {
    yield* this.#consume(feed);
    for (let run; (run = this.#pending.pop());) {
      const table = await this.#merge(run);
      if (table) yield* this.#deliver(table, 'checked');
    }
  }

  async *#consume(feed: Feed<Item>): Batches<[GroupKey, Accumulator]> {
    const { job } = this;
    let table = await this.#aggregate(feed, job.budget.plan());
    if (feed.done) return yield* this.#deliver(table, 'unchecked');
    const partitions = new Partitions(job, fanOut(job, job.budget.plan()), ++this.#cuts);
    await table.moveTo(partitions);
    while (!feed.done) {
      const limitBytes = job.budget.plan() * (1 - PARTITIONS_SHARE);
      table = await this.#aggregate(feed, limitBytes);
      await table.moveTo(partitions);
      if (job.budget.crowded) partitions.relieve();
    }
    this.#postpone(partitions);
  }

  /** Fills a table, until it is full, the budget is crowded or the source ends. */
  async #aggregate(feed: Feed<Item>, limitBytes: number): Promise<GroupTable<Accumulator>> {
    const { key: keyOf, init, add } = this.options;
    const table = new GroupTable(this.job, this.#codec, limitBytes);
    await feed.fill((item) => {
      const key = keyOf(item);
      const encoded = this.#keyEncoder.encode(key);
      const group = table.groupOf(encoded);
      const accumulator =
        group < table.count ? table.accumulators[group]! : init(this.#copy(key, encoded));
      table.set(group, returned('add', accumulator, add(accumulator, item)), item);
      return table.full || table.sizes.hasBulky;
    });
    return table;
  }

  /** The source may reuse an array or a Date, and `init` may keep it. */
  #copy(key: GroupKey, encoded: Slice): GroupKey {
    return typeof key === 'object' ? (this.#keyDecoder.decode(encoded) as GroupKey) : key;
  }

  /** Returns the finished groups, or else postpones smaller partitions. */
  async #merge(run: Run): Promise<GroupTable<Accumulator> | undefined> {
    const { job } = this;
    const { merge } = this.options;
    const limitBytes = job.budget.plan();
    const table = new GroupTable(job, this.#codec, limitBytes);
    let mergedCount = 0;
    // The run is kept: cutting it again costs less than encoding accumulators that have grown.
    const overflowed = await new RunReader(job, run, { keep: true }).scan(({ key, value }) => {
      const partial = this.#codec.decode(value);
      const group = table.groupOf(key);
      const known = group < table.count;
      const earlier = table.accumulators[group]!;
      table.set(
        group,
        known ? returned('merge', earlier, merge(earlier, partial)) : partial,
        partial,
      );
      mergedCount += 1;
      return table.full && table.count > 1;
    });
    if (!overflowed) {
      run.discard();
      return table;
    }
    const neededBytes = (table.sizeBytes * run.count) / mergedCount;
    table.free();
    const partitions = new Partitions(job, fanOut(job, limitBytes, neededBytes), ++this.#cuts);
    await new RunReader(job, run).copyTo(partitions);
    this.#postpone(partitions);
    return undefined;
  }

  #postpone(partitions: Partitions): void {
    for (const run of partitions.seal()) if (!run.empty) this.#pending.push(run);
  }

  /** Accumulators that never had to be encoded are checked now, as a spill would have done. */
  async *#deliver(
    table: GroupTable<Accumulator>,
    origin: 'checked' | 'unchecked',
  ): Batches<[GroupKey, Accumulator]> {
    const { job } = this;
    let group = 0;
    while (group < table.count) {
      const batch = this.#takeBatch(table, group);
      if (origin === 'unchecked') for (const [, result] of batch) this.#codec.check(result);
      group += batch.length;
      yield batch;
      if (job.budget.crowded) {
        const rest = new Run(job);
        await table.moveTo(rest, group);
        this.#pending.push(rest.seal());
        return yield [];
      }
    }
    table.free();
  }

  #takeBatch(table: GroupTable<Accumulator>, first: number): [GroupKey, Accumulator][] {
    const batch = new Batch<[GroupKey, Accumulator]>(this.job);
    for (let group = first; group < table.count && !batch.full; group++) {
      const key = this.#keyDecoder.decode(table.keyOf(group)) as GroupKey;
      batch.push([key, table.accumulators[group]!], table.sizes.bytesOf(group));
    }
    return batch.items;
  }
}

/** A `merge` that forgets its `return` would pass every test that is too small to spill. */
function returned<Accumulator>(name: string, given: Accumulator, result: Accumulator): Accumulator {
  if (result !== undefined || given === undefined) return result;
  throw invalidRequest(name, 'it returned undefined, and has to return the accumulator');
}
