/** Ranges of bytes that hot loops point and re-point, where a subarray would cost an allocation. */

/** Above this, the call of a native copy costs less than a loop. */
const NATIVE_COPY_BYTES = 192;

/** A buffer with its view. */
export class Page {
  readonly view: DataView;
  /** `bytes.buffer` and `bytes.byteOffset`, whose getters are calls. */
  readonly memory: ArrayBufferLike;
  readonly memoryOffset: number;

  constructor(readonly bytes: Buffer) {
    this.memory = bytes.buffer;
    this.memoryOffset = bytes.byteOffset;
    this.view = new DataView(this.memory, this.memoryOffset, bytes.length);
  }
}

export const EMPTY_PAGE = new Page(Buffer.alloc(0));

export class Slice {
  page = EMPTY_PAGE;
  start = 0;
  end = 0;

  get sizeBytes(): number {
    return this.end - this.start;
  }

  point(page: Page, start: number, end: number): this {
    // Storing a reference costs a write barrier, and the page seldom changes.
    if (this.page !== page) this.page = page;
    this.start = start;
    this.end = end;
    return this;
  }

  /** Returns the offset after the copy. */
  copyTo(target: Page, offset: number): number {
    const { page, start, end } = this;
    const shift = offset - start;
    if (end - start > NATIVE_COPY_BYTES) {
      target.bytes.set(new Uint8Array(page.memory, page.memoryOffset + start, end - start), offset);
      return end + shift;
    }
    const from = page.view;
    const to = target.view;
    let at = start;
    // Four words at a time take half as long as one at a time.
    for (; at + 16 <= end; at += 16) {
      to.setInt32(at + shift, from.getInt32(at, true), true);
      to.setInt32(at + shift + 4, from.getInt32(at + 4, true), true);
      to.setInt32(at + shift + 8, from.getInt32(at + 8, true), true);
      to.setInt32(at + shift + 12, from.getInt32(at + 12, true), true);
    }
    for (; at + 4 <= end; at += 4) to.setInt32(at + shift, from.getInt32(at, true), true);
    for (; at < end; at++) to.setUint8(at + shift, from.getUint8(at));
    return end + shift;
  }

  /** Four bytes from `offset` on as a big-endian number, with zeros past the end. */
  wordAt(offset: number): number {
    const { view } = this.page;
    const at = this.start + offset;
    if (at + 4 <= this.end) return view.getUint32(at);
    let word = 0;
    for (let next = at; next < at + 4; next++) {
      word = word * 256 + (next < this.end ? view.getUint8(next) : 0);
    }
    return word;
  }

  /** Byte by byte, as `Buffer.compare`. */
  compare(other: Slice): number {
    const ours = this.page.view;
    const theirs = other.page.view;
    const shift = other.start - this.start;
    const end = Math.min(this.end, other.end - shift);
    let at = this.start;
    for (; at + 4 <= end; at += 4) {
      const ourWord = ours.getUint32(at);
      const theirWord = theirs.getUint32(at + shift);
      if (ourWord !== theirWord) return ourWord < theirWord ? -1 : 1;
    }
    for (; at < end; at++) {
      const difference = ours.getUint8(at) - theirs.getUint8(at + shift);
      if (difference !== 0) return difference;
    }
    return this.sizeBytes - other.sizeBytes;
  }

  /** 32 bits, signed. Slices that collide under one seed do not under another. */
  hash(seed: number): number {
    const { view } = this.page;
    const { end } = this;
    let hash = mix(seed);
    let at = this.start;
    for (; at + 4 <= end; at += 4) hash = mix(hash ^ view.getInt32(at, true));
    let rest = 1;
    for (; at < end; at++) rest = (rest << 8) | view.getUint8(at);
    return mix(hash ^ rest);
  }
}

export const EMPTY_SLICE: Slice = new Slice();

/** The finalizer of MurmurHash3. */
function mix(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
