import { KiB } from '../../protocols/limits.js';

const SMALLEST_BYTES = 4 * KiB;

/** Rounds up to one of four sizes between two powers of two, so that under a fifth is wasted. */
function sizeClass(sizeBytes: number): number {
  if (sizeBytes <= SMALLEST_BYTES) return SMALLEST_BYTES;
  const step = 2 ** (29 - Math.clz32(sizeBytes - 1));
  return Math.ceil(sizeBytes / step) * step;
}

/**
 * Buffers that nobody uses. A cached buffer lives long enough to reach V8's old generation, and
 * would stay resident until a full collection, far past the budget. Reusing it avoids that, and the
 * weak reference lets the collector take those that are not wanted again.
 */
export class SpareBuffers {
  readonly #shelves = new Map<number, WeakRef<Buffer>[]>();

  take(sizeBytes: number): Buffer {
    const capacity = sizeClass(sizeBytes);
    const shelf = this.#shelves.get(capacity);
    while (shelf?.length) {
      const buffer = shelf.pop()!.deref();
      if (buffer) return buffer;
    }
    return Buffer.allocUnsafeSlow(capacity);
  }

  recycle(buffer: Buffer): void {
    const shelf = this.#shelves.get(buffer.length);
    if (shelf) shelf.push(new WeakRef(buffer));
    else this.#shelves.set(buffer.length, [new WeakRef(buffer)]);
  }
}
