import type { Index, IndexEntry } from '../../../protocols/ports.js';
import type { History } from '../history.js';
import type { SimulatedDisk } from './disk.js';
import { type Faults, systemError } from './faults.js';

/** An index in RAM. Its transactions are atomic and durable, and commit in order. */
export class SimulatedIndex implements Index {
  readonly #values = new Map<string, Buffer>();
  #lent: Buffer | undefined;
  #transactions: (() => void)[] = [];

  constructor(
    private readonly disk: SimulatedDisk,
    private readonly faults: Faults,
    private readonly history: History,
  ) {}

  /** What a dead process had not committed is gone. */
  reopen(): this {
    this.#transactions = [];
    return this;
  }

  get(key: string): Buffer | undefined {
    // Whoever kept the last value past this call now has garbage, as with LMDB.
    this.#lent?.fill(0xa5);
    if (this.#values.has(key) && this.faults.strikes('damaged index value'))
      this.#values.delete(key);
    const value = this.#values.get(key);
    return (this.#lent = value && Buffer.from(new Uint8Array(value).buffer));
  }

  put(entries: readonly IndexEntry[]): Promise<void> {
    const copies = entries.map(([key, value]) => [key, Buffer.from(value)] as const);
    const has = (part: string): boolean => entries.some(([key]) => key.includes(part));
    if (has('/snapshot')) this.history.count('path: checkpoint');
    if (has('/keys/')) this.history.count(has('/snapshot') ? 'path: key run' : 'path: key merge');
    return this.#commit(() => copies.forEach(([key, value]) => this.#values.set(key, value)));
  }

  children(path: string): string[] {
    const names = this.#under(path).map((key) => key.slice(path.length + 1).split('/')[0]!);
    return [...new Set(names)].sort();
  }

  removeAll(path: string): Promise<void> {
    const keys = this.#under(path);
    if (keys.length === 0) return Promise.resolve();
    return this.#commit(() => keys.forEach((key) => this.#values.delete(key)));
  }

  close(): Promise<void> {
    return this.faults.inPool(() => undefined);
  }

  #under(path: string): string[] {
    return [...this.#values.keys()].filter((key) => key.startsWith(`${path}/`));
  }

  #commit(apply: () => void): Promise<void> {
    let failure: Error | undefined;
    const transaction = (): void => {
      this.faults.onChange();
      if (this.disk.freeBytes === 0) failure = systemError('ENOSPC');
      else if (this.faults.strikes('failed index write')) failure = systemError('EIO');
      else apply();
    };
    this.#transactions.push(transaction);
    return this.faults.inPool(() => {
      const due = this.#transactions.splice(0, this.#transactions.indexOf(transaction) + 1);
      for (const one of due) one();
      if (failure) throw failure;
    });
  }
}
