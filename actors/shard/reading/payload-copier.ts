import { KiB } from '../../../protocols/limits.js';
import { NO_SLAB, Slab } from '../../../protocols/payloads.js';
import { RangeJoiner } from '../../../protocols/range-joiner.js';

/** A reader that keeps one payload keeps its slab alive. */
const MAX_SLAB_BYTES = 64 * KiB;

/**
 * Copies a batch's payloads out of the cache. An allocation and a copy each cost more than a small
 * payload, so many share a slab, and those that lie back to back are copied as one by `flush`.
 */
export class PayloadCopier {
  /** Of the payload that was taken last. */
  slab = NO_SLAB;
  #usedBytes = 0;
  #capacityBytes = 0;
  /** Below `#usedBytes` by the range that has yet to be copied. */
  #copiedBytes = 0;
  readonly #ranges = new RangeJoiner<Slab>((source, start, end) => {
    this.slab.bytes.set(source.view(start, end), this.#copiedBytes);
    this.#copiedBytes += end - start;
  });

  hasRoom(sizeBytes: number): boolean {
    return this.#usedBytes + sizeBytes <= this.#capacityBytes;
  }

  /** Begins a slab for a payload, and for the `expected` ones like it that may follow. */
  makeRoom(sizeBytes: number, expected: number): void {
    this.flush();
    this.#capacityBytes = Math.max(sizeBytes, Math.min(MAX_SLAB_BYTES, sizeBytes * expected));
    this.slab = new Slab(Buffer.allocUnsafe(this.#capacityBytes));
    this.#usedBytes = this.#copiedBytes = 0;
  }

  /** Where the slab has the bytes after the next `flush`. */
  take(source: Slab, start: number, end: number): number {
    const sizeBytes = end - start;
    this.#ranges.add(source, start, end);
    this.#usedBytes += sizeBytes;
    return this.#usedBytes - sizeBytes;
  }

  /** Has to come before the source can change. */
  flush(): void {
    this.#ranges.flush();
  }
}
