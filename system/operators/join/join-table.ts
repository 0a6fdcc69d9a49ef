import { MAX_TABLE_ENTRIES } from '../../../protocols/limits.js';
import type { Slice } from '../encoding/slice.js';
import { INDEX_ENTRY_BYTES, KeyIndex, NOT_FOUND } from '../hashing/key-index.js';
import type { Job } from '../job/job.js';
import { IntList } from '../runs/int-list.js';
import { PLACE_BYTES, RecordStore } from '../runs/record-store.js';
import { copyRecord, type RecordSink, RecordView } from '../runs/record.js';
import type { Run } from '../runs/run.js';

const ENTRY_BYTES = INDEX_ENTRY_BYTES + 8;

/** The memory that a table of a run's records would take, at most. */
export function tableBytes({ empty, sizeBytes, count }: Run): number {
  return empty ? 0 : sizeBytes + count * (PLACE_BYTES + ENTRY_BYTES);
}

/** The encoded records of one side, by key. Those of one key are found in the order of their coming. */
export class JoinTable implements RecordSink {
  readonly #store: RecordStore;
  /** Leads to a key's last record. */
  readonly #index: KeyIndex;
  /** The record after each. After a key's last comes its first, so each key makes a ring. */
  readonly #successors = new IntList();
  readonly #view = new RecordView();

  constructor(private readonly job: Job) {
    this.#store = new RecordStore(job, ENTRY_BYTES);
    this.#index = new KeyIndex(this.#store);
  }

  get count(): number {
    return this.#store.count;
  }

  exceeds(limitBytes: number): boolean {
    return this.#store.sizeBytes > limitBytes || this.count > MAX_TABLE_ENTRIES;
  }

  append(key: Slice, value: Slice, matched: boolean): void {
    const successors = this.#successors;
    const number = this.count;
    const last = this.#index.find(key);
    this.#index.assign(number);
    this.#store.append(key, value, matched);
    successors.push(last === NOT_FOUND ? number : successors.get(last));
    if (last !== NOT_FOUND) successors.set(last, number);
  }

  /** The number of the first record with this key. */
  first(key: Slice): number {
    const last = this.#index.find(key);
    return last === NOT_FOUND ? NOT_FOUND : this.#successors.get(last);
  }

  /** The number of the next record with the same key. */
  after(number: number): number {
    const successor = this.#successors.get(number);
    return successor > number ? successor : NOT_FOUND;
  }

  /** The view holds until the next call. */
  read(number: number): RecordView {
    return this.#store.read(number, this.#view);
  }

  /** Copies the records from `first` on, and frees the table. */
  async moveTo(sink: RecordSink, first = 0): Promise<void> {
    await this.job.repeat(this.count - first, (at) => copyRecord(this.read(first + at), sink));
    this.free();
  }

  free(): void {
    this.#store.clear();
  }
}
