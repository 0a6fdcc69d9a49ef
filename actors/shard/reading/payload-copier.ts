import { KiB } from '../../../protocols/limits.js';
import { Slab } from '../../../protocols/payloads.js';

/** A reader that keeps one payload keeps its slab alive. */
const MAX_SLAB_BYTES = 64 * KiB;

const NO_SLAB = new Slab(Buffer.alloc(0));

/**
 * Copies a batch's payloads out of the cache. An allocation and a copy each cost more than a small
 * payload, so many share a slab, and those that lie back to back are copied as one by `flush`.
 */
export class PayloadCopier {
  /** Of the payload that was taken last. */
  slab = NO_SLAB;
  #usedBytes = 0;
  #source = NO_SLAB;
  /** The run in the source that has yet to be copied. It ends at `#usedBytes` in the slab. */
  #runStart = 0;
  #runEnd = 0;

  /** Where the slab has the bytes after the next `flush`. `expected` more like them may follow. */
  take(source: Slab, start: number, end: number, expected: number): number {
    const sizeBytes = end - start;
    const fits = this.#usedBytes + sizeBytes <= this.slab.bytes.length;
    if (!fits || source !== this.#source || start !== this.#runEnd) {
      this.flush();
      this.#source = source;
      this.#runStart = start;
    }
    if (!fits) {
      const slabBytes = Math.max(sizeBytes, Math.min(MAX_SLAB_BYTES, sizeBytes * expected));
      this.slab = new Slab(Buffer.allocUnsafe(slabBytes));
      this.#usedBytes = 0;
    }
    this.#runEnd = end;
    this.#usedBytes += sizeBytes;
    return this.#usedBytes - sizeBytes;
  }

  /** Has to come before the source can change. */
  flush(): void {
    const runBytes = this.#runEnd - this.#runStart;
    if (runBytes === 0) return;
    const run = this.#source.view(this.#runStart, this.#runEnd);
    this.slab.bytes.set(run, this.#usedBytes - runBytes);
    this.#runStart = this.#runEnd;
  }
}
