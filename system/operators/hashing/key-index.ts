import type { Slice } from '../encoding/slice.js';
import type { RecordStore } from '../runs/record-store.js';
import { RecordView } from '../runs/record.js';

export const NOT_FOUND = -1;
/** Two integers for each slot, in a table that is between a quarter and half full. */
export const INDEX_ENTRY_BYTES = 32;
/** Partitions are cut under other seeds, so that the keys of one still spread here. */
const SEED = 0;
const FIRST_SLOTS = 64;

/**
 * Finds a store's records by their key, with open addressing. Unlike a Map, it compares arrays and
 * Dates by value, and leaves the collector nothing to trace.
 */
export class KeyIndex {
  /** For each slot a hash, and a record's number plus one. */
  #slots = new Int32Array(2 * FIRST_SLOTS);
  #count = 0;
  /** Where the last search ended. */
  #lastHash = 0;
  #lastAt = 0;
  readonly #view = new RecordView();

  constructor(private readonly store: RecordStore) {}

  /** The number of the record with this key. */
  find(key: Slice): number {
    const slots = this.#slots;
    const mask = slots.length - 2;
    const hash = key.hash(SEED);
    for (let at = hash & mask; ; at = (at + 2) & mask) {
      const number = slots[at + 1]! - 1;
      const found =
        number === NOT_FOUND ||
        (slots[at] === hash && this.store.read(number, this.#view).key.compare(key) === 0);
      if (!found) continue;
      this.#lastHash = hash;
      this.#lastAt = at;
      return number;
    }
  }

  /** Makes the key of the last `find` lead to this record. */
  assign(number: number): void {
    const slots = this.#slots;
    if (slots[this.#lastAt + 1] === 0) this.#count += 1;
    slots[this.#lastAt] = this.#lastHash;
    slots[this.#lastAt + 1] = number + 1;
    if (4 * this.#count > slots.length) this.#grow();
  }

  #grow(): void {
    const old = this.#slots;
    const slots = (this.#slots = new Int32Array(2 * old.length));
    const mask = slots.length - 2;
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue;
      let at = old[from]! & mask;
      while (slots[at + 1] !== 0) at = (at + 2) & mask;
      slots[at] = old[from]!;
      slots[at + 1] = old[from + 1]!;
    }
  }
}
