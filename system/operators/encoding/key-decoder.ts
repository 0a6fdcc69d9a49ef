import { HIGH_ESCAPE, invert, type Key, LOW_ESCAPE, SIGN_BIT, Tag } from './key-format.js';
import { EMPTY_PAGE, type Slice } from './slice.js';

const double = new DataView(new ArrayBuffer(8));

/** Reads keys that were encoded in ascending order. */
export class KeyDecoder {
  #page = EMPTY_PAGE;
  #at = 0;

  decode(key: Slice): Key {
    this.#page = key.page;
    this.#at = key.start;
    return this.#read();
  }

  #read(): Key {
    const tag = this.#page.bytes[this.#at++];
    switch (tag) {
      case Tag.string:
        return this.#readString();
      case Tag.number:
        return this.#readNumber();
      case Tag.notANumber:
        return NaN;
      case Tag.array:
        return this.#readArray();
      case Tag.date:
        return new Date(this.#read() as number);
      case Tag.bigInt:
      case Tag.negativeBigInt:
        return this.#readBigInt(tag === Tag.negativeBigInt);
      case Tag.false:
      case Tag.true:
        return tag === Tag.true;
      default:
        return tag === Tag.null ? null : undefined;
    }
  }

  #readNumber(): number {
    const { view } = this.#page;
    const high = view.getInt32(this.#at);
    const flipped = high & SIGN_BIT ? 0 : -1;
    double.setInt32(0, high ^ (flipped | SIGN_BIT));
    double.setInt32(4, view.getInt32(this.#at + 4) ^ flipped);
    this.#at += 8;
    return double.getFloat64(0);
  }

  #readBigInt(negative: boolean): bigint {
    const { bytes, view } = this.#page;
    const start = this.#at + 4;
    this.#at = start + (view.getInt32(this.#at) ^ (negative ? -1 : 0));
    const digits = Buffer.from(bytes.subarray(start, this.#at));
    if (negative) invert(digits, 0, digits.length);
    const magnitude = BigInt(`0x${digits.toString('latin1')}`);
    return negative ? -magnitude : magnitude;
  }

  #readString(): string {
    const { bytes, view } = this.#page;
    let text = '';
    for (;;) {
      const start = this.#at;
      let end = start;
      while (bytes[end]! > LOW_ESCAPE && bytes[end]! < HIGH_ESCAPE) end++;
      if (end > start) text += bytes.toString('latin1', start, end);
      if (bytes[end] === Tag.end) {
        this.#at = end + 1;
        return text;
      }
      text += String.fromCharCode(view.getUint16(end + 1));
      this.#at = end + 3;
    }
  }

  #readArray(): Key[] {
    const parts: Key[] = [];
    while (this.#page.bytes[this.#at] !== Tag.end) parts.push(this.#read());
    this.#at += 1;
    return parts;
  }
}
