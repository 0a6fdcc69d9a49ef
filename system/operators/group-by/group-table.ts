import { MAX_TABLE_ENTRIES } from '../../../protocols/limits.js';
import { HeapMeter } from '../encoding/heap-meter.js';
import type { ItemCodec } from '../encoding/item-codec.js';
import { EMPTY_SLICE, type Slice } from '../encoding/slice.js';
import { INDEX_ENTRY_BYTES, KeyIndex, NOT_FOUND } from '../hashing/key-index.js';
import type { Job } from '../job/job.js';
import { RecordStore } from '../runs/record-store.js';
import { type RecordSink, RecordView } from '../runs/record.js';
import { AccumulatorSizes } from './accumulator-sizes.js';

/** A slot in the list of accumulators, and one in that of their sizes. */
const GROUP_BYTES = 24;

/** Live accumulators by key. Groups are numbered in the order in which their keys first came. */
export class GroupTable<Accumulator> {
  readonly accumulators: Accumulator[] = [];
  readonly sizes: AccumulatorSizes;
  readonly #keys: RecordStore;
  readonly #index: KeyIndex;
  readonly #view = new RecordView();

  constructor(
    private readonly job: Job,
    private readonly codec: ItemCodec<Accumulator>,
    private readonly limitBytes: number,
  ) {
    this.#keys = new RecordStore(job, INDEX_ENTRY_BYTES + GROUP_BYTES);
    this.#index = new KeyIndex(this.#keys);
    this.sizes = new AccumulatorSizes(codec.meter, new HeapMeter());
  }

  get count(): number {
    return this.accumulators.length;
  }

  get sizeBytes(): number {
    return this.#keys.sizeBytes;
  }

  get full(): boolean {
    return this.sizeBytes >= this.limitBytes || this.count >= MAX_TABLE_ENTRIES;
  }

  /** The number of the key's group. For a new key that is `count`, until `set` has been called. */
  groupOf(key: Slice): number {
    const group = this.#index.find(key);
    if (group !== NOT_FOUND) return group;
    this.#index.assign(this.count);
    this.#keys.append(key, EMPTY_SLICE, false);
    return this.count;
  }

  /** `input` is what has just gone into the accumulator. */
  set(group: number, accumulator: Accumulator, input: unknown): void {
    this.accumulators[group] = accumulator;
    const grownBytes = this.sizes.update(group, accumulator, input);
    if (grownBytes !== 0) this.#keys.charge(grownBytes);
  }

  keyOf(group: number): Slice {
    return this.#keys.read(group, this.#view).key;
  }

  /** Writes the groups from `first` on as partial results, and frees the table. */
  async moveTo(sink: RecordSink, first = 0): Promise<void> {
    await this.job.repeat(this.count - first, (index) => {
      const group = first + index;
      sink.append(this.keyOf(group), this.codec.encode(this.accumulators[group]!), false);
    });
    this.free();
  }

  free(): void {
    this.#keys.clear();
    this.accumulators.length = 0;
  }
}
