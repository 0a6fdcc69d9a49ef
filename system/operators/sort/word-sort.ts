import { endianness } from 'node:os';
import type { RecordStore } from '../runs/record-store.js';
import { RecordView } from '../runs/record.js';

/** Where the halves of a 64-bit entry lie. */
const WORD = endianness() === 'LE' ? 1 : 0;
const NUMBER = 1 - WORD;
const WORD_BYTES = 4;
/** Up to this many records, comparing whole keys costs less than a native call. */
const INSERTION_SORT_RECORDS = 6;

/**
 * Sorts records by their keys, four bytes at a time. An entry is a word of the key above the
 * record's number, so V8 sorts entries natively, with no comparator, and ties keep their order.
 * Each range of equal words is then sorted by the next word, in a step of its own.
 */
export class WordSort {
  /** How many records the last step went through. */
  lastStepSize = 0;
  readonly #entries: BigUint64Array;
  readonly #halves: Uint32Array;
  /** The start, the end and the key offset of each range that is left. */
  readonly #ranges: number[];
  readonly #view = new RecordView();
  readonly #otherView = new RecordView();

  constructor(private readonly store: RecordStore) {
    this.#entries = new BigUint64Array(store.count);
    this.#halves = new Uint32Array(this.#entries.buffer);
    for (let number = 0; number < store.count; number++) this.#halves[2 * number + NUMBER] = number;
    this.#ranges = [0, store.count, 0];
  }

  /** False once all is sorted. */
  step(): boolean {
    const ranges = this.#ranges;
    if (ranges.length === 0) return false;
    const offset = ranges.pop()!;
    const end = ranges.pop()!;
    const start = ranges.pop()!;
    this.lastStepSize = end - start;
    if (end - start <= INSERTION_SORT_RECORDS) this.#sortByInsertion(start, end);
    else this.#sortByWord(start, end, offset);
    return true;
  }

  result(): Uint32Array {
    const numbers = new Uint32Array(this.store.count);
    for (let at = 0; at < numbers.length; at++) numbers[at] = this.#numberAt(at);
    return numbers;
  }

  #numberAt(at: number): number {
    return this.#halves[2 * at + NUMBER]!;
  }

  #sortByWord(start: number, end: number, offset: number): void {
    const halves = this.#halves;
    let sorted = true;
    let unfinished = false;
    for (let at = start, previous = 0; at < end; at++) {
      const { key } = this.store.read(this.#numberAt(at), this.#view);
      const word = (halves[2 * at + WORD] = key.wordAt(offset));
      sorted &&= previous <= word;
      unfinished ||= key.sizeBytes > offset + WORD_BYTES;
      previous = word;
    }
    if (!sorted) this.#entries.subarray(start, end).sort();
    if (!unfinished) return;
    for (let first = start, next = start + 1; first < end; first = next++) {
      while (next < end && halves[2 * next + WORD] === halves[2 * first + WORD]) next++;
      if (next - first > 1) this.#ranges.push(first, next, offset + WORD_BYTES);
    }
  }

  #sortByInsertion(start: number, end: number): void {
    const { store } = this;
    for (let next = start + 1; next < end; next++) {
      const number = this.#numberAt(next);
      const { key } = store.read(number, this.#view);
      let at = next;
      for (; at > start; at--) {
        const before = this.#numberAt(at - 1);
        if (store.read(before, this.#otherView).key.compare(key) <= 0) break;
        this.#halves[2 * at + NUMBER] = before;
      }
      this.#halves[2 * at + NUMBER] = number;
    }
  }
}
