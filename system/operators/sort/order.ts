import type { RecordStore } from '../runs/record-store.js';
import type { RecordView } from '../runs/record.js';

/** The first record of a run in a merge. */
export interface Head<Item> {
  readonly record: RecordView;
  /** Decoded, for an order that needs it. */
  item: Item | undefined;
}

/** All that sorting by a key and sorting by a comparison do differently. */
export interface Order<Item> {
  /** The memory that `arrange` needs for each record. */
  readonly entryBytes: number;
  add(item: Item, store: RecordStore): void;
  /** The numbers of the records that were added, sorted stably. */
  arrange(store: RecordStore): Promise<Uint32Array>;
  /** The head has moved to another record. */
  prepare(head: Head<Item>): void;
  compare(left: Head<Item>, right: Head<Item>): number;
  itemOf(head: Head<Item>): Item;
}
