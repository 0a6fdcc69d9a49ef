import { BLOCK_BYTES, KiB, MiB } from './limits.js';

const SMALLEST_BYTES = 4 * KiB;
/** Once this much of one size has been made, more is made in lots, of at most this many buffers. */
const STEADY_DEMAND_BYTES = 4 * MiB;
const MAX_LOT = 512;

/** Rounds up to one of four sizes between two powers of two, so that under a fifth is wasted. */
function sizeClass(sizeBytes: number): number {
  if (sizeBytes <= SMALLEST_BYTES) return SMALLEST_BYTES;
  const step = 1 << (29 - Math.clz32(sizeBytes - 1));
  return Math.ceil(sizeBytes / step) * step;
}

interface Shelf {
  readonly held: Buffer[];
  /** The collector may take these. */
  readonly loose: WeakRef<Buffer>[];
  /** Buffers made since the last `rest`. */
  made: number;
}

/**
 * Buffers that nobody uses. A dropped one stays resident until a full collection, far past the
 * budget, and V8 starts such a collection for every few MiB of new ones. Reuse avoids both.
 */
export class SpareBuffers {
  heldBytes = 0;
  readonly #shelves = new Map<number, Shelf>();

  /** `roomBytes` is what the held buffers and the new one may take together. */
  take(sizeBytes: number, roomBytes: number): Buffer {
    const capacity = sizeClass(sizeBytes);
    const shelf = this.#shelf(capacity);
    const { held, loose } = shelf;
    if (held.length > 0) {
      this.heldBytes -= capacity;
      return held.pop()!;
    }
    while (loose.length > 0) {
      const buffer = loose.pop()!.deref();
      if (buffer) return buffer;
    }
    // A lot costs one collection, and its pages are not resident before their use. Lots of larger
    // buffers than a queue's blocks make a channel a fifth slower.
    const fitting = Math.floor((roomBytes - this.heldBytes) / capacity) - 1;
    const steady = capacity <= BLOCK_BYTES && shelf.made * capacity >= STEADY_DEMAND_BYTES;
    const lot = steady ? Math.min(shelf.made, MAX_LOT, fitting) : 0;
    while (held.length < lot) this.recycle(Buffer.allocUnsafeSlow(capacity), roomBytes);
    shelf.made += held.length + 1;
    return Buffer.allocUnsafeSlow(capacity);
  }

  /** Holds the buffer if all that are held then fit in `roomBytes`. Otherwise it lies loose. */
  recycle(buffer: Buffer, roomBytes: number): void {
    const { length } = buffer;
    if (length === 0) return;
    const { held, loose } = this.#shelf(length);
    if (this.heldBytes + length > roomBytes) return void loose.push(new WeakRef(buffer));
    held.push(buffer);
    this.heldBytes += length;
  }

  /** Leaves buffers to the collector until those that are held fit in `roomBytes`. */
  loosen(roomBytes: number): void {
    for (const [capacity, { held, loose }] of this.#shelves) {
      for (; held.length > 0 && this.heldBytes > roomBytes; this.heldBytes -= capacity)
        loose.push(new WeakRef(held.pop()!));
    }
  }

  /** Holds nothing, and forgets the demand so far. */
  rest(): void {
    this.loosen(0);
    for (const shelf of this.#shelves.values()) shelf.made = 0;
  }

  #shelf(capacity: number): Shelf {
    let shelf = this.#shelves.get(capacity);
    if (!shelf) this.#shelves.set(capacity, (shelf = { held: [], loose: [], made: 0 }));
    return shelf;
  }
}
