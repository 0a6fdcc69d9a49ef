import { KiB } from './limits.js';
import { SpareBuffers } from './spare-buffers.js';

const SLAB_BYTES = 256 * KiB;
const MAX_KEPT_BYTES = 8 * SLAB_BYTES;

/**
 * Copies of payloads, back to back in slabs. A copy then costs no allocation, and a run of them
 * moves into a frame in one piece. A slab is filled again once all of its copies are released.
 */
export class Arena {
  /** Holds the latest copy, from `start` on. */
  slab: Buffer = Buffer.alloc(0);
  start = 0;
  #end = 0;
  #copies = 0;
  /** The earlier slabs' copies. The collector takes a slab with one that is never released. */
  readonly #earlier = new WeakMap<Buffer, { copies: number }>();
  readonly #spares = new SpareBuffers();

  /** Copies bytes, or a string as UTF-8, and returns the size of the copy. */
  copy(content: Uint8Array | string): number {
    const text = typeof content === 'string';
    let mostBytes = content.length;
    if (text) mostBytes = mostBytes < SLAB_BYTES / 16 ? 3 * mostBytes : Buffer.byteLength(content);
    if (this.#end + mostBytes > this.slab.length)
      this.#changeSlab(this.#spares.take(Math.max(SLAB_BYTES, mostBytes), 0));
    this.start = this.#end;
    this.#copies += 1;
    if (!text) this.slab.set(content, this.start);
    this.#end += text ? this.slab.write(content, this.start) : content.length;
    return this.#end - this.start;
  }

  /** Nothing refers to one of this slab's copies any more. */
  release(slab: Buffer): void {
    if (slab === this.slab) this.#copies -= 1;
    else if (--this.#earlier.get(slab)!.copies === 0) this.#spares.recycle(slab, MAX_KEPT_BYTES);
  }

  /** Nothing refers to any copy, released or not. A very large slab is let go. */
  reset(): void {
    this.#end = this.#copies = 0;
    if (this.slab.length > MAX_KEPT_BYTES) this.#changeSlab(Buffer.alloc(0));
  }

  #changeSlab(next: Buffer): void {
    if (this.#copies > 0) this.#earlier.set(this.slab, { copies: this.#copies });
    else this.#spares.recycle(this.slab, MAX_KEPT_BYTES);
    this.slab = next;
    this.#end = this.#copies = 0;
  }
}
