import { KiB } from './limits.js';

const SLAB_BYTES = 256 * KiB;

/**
 * Copies of payloads, back to back in one buffer. A copy then costs no allocation, and a run of
 * them moves into a frame in one piece.
 */
export class Arena {
  /** Holds the latest copy, from `start` on. */
  slab: Buffer = Buffer.alloc(0);
  start = 0;
  #end = 0;

  /** Copies bytes, or a string as UTF-8, and returns the size of the copy. */
  copy(content: Uint8Array | string): number {
    const text = typeof content === 'string';
    let mostBytes = content.length;
    if (text) mostBytes = mostBytes < SLAB_BYTES / 16 ? 3 * mostBytes : Buffer.byteLength(content);
    if (this.#end + mostBytes > this.slab.length) {
      this.slab = Buffer.allocUnsafeSlow(Math.max(SLAB_BYTES, mostBytes));
      this.#end = 0;
    }
    this.start = this.#end;
    if (!text) this.slab.set(content, this.start);
    this.#end += text ? this.slab.write(content, this.start) : content.length;
    return this.#end - this.start;
  }

  /** Nothing refers to any copy, so the slab can be filled again. A very large one is let go. */
  reset(): void {
    if (this.slab.length > 8 * SLAB_BYTES) this.slab = Buffer.alloc(0);
    this.#end = 0;
  }
}
