import type { ItemCodec } from '../encoding/item-codec.js';
import { KeyEncoder } from '../encoding/key-encoder.js';
import type { Job } from '../job/job.js';
import type { RecordStore } from '../runs/record-store.js';
import type { Head, Order } from './order.js';
import { WordSort } from './word-sort.js';

/** Sorts by encoded keys. An item is decoded only on its way out. */
export class KeyOrder<Item> implements Order<Item> {
  readonly entryBytes = 12;
  readonly #keys: KeyEncoder;

  constructor(
    private readonly job: Job,
    private readonly codec: ItemCodec<Item>,
    private readonly keyOf: (item: Item) => unknown,
    descending: boolean,
  ) {
    this.#keys = new KeyEncoder(job.own('key'), descending);
  }

  add(item: Item, store: RecordStore): void {
    store.append(this.#keys.encode(this.keyOf(item)), this.codec.encode(item), false);
  }

  async arrange(store: RecordStore): Promise<Uint32Array> {
    const sort = new WordSort(store);
    while (sort.step()) if (this.job.isDue(sort.lastStepSize)) await this.job.pause();
    return sort.result();
  }

  prepare(): void {}

  compare(left: Head<Item>, right: Head<Item>): number {
    return left.record.key.compare(right.record.key);
  }

  itemOf(head: Head<Item>): Item {
    return this.codec.decode(head.record.value);
  }
}
