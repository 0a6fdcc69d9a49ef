import { types } from 'node:util';
import { invalidRequest, SpillwayError } from '../../../protocols/errors.js';
import { MAX_ITEM_BYTES, MAX_VALUE_DEPTH } from '../../../protocols/limits.js';
import { formatBytes } from '../../../protocols/text.js';
import { HIGH_ESCAPE, invert, LOW_ESCAPE, SIGN_BIT, Tag } from './key-format.js';
import { Page, Slice } from './slice.js';

const FIRST_PAGE_BYTES = 256;
/** A tag and a double, after the tag of a Date. */
const FIXED_KEY_BYTES = 10;

export class KeyEncoder {
  readonly #slice = new Slice();
  #page = new Page(Buffer.allocUnsafeSlow(FIRST_PAGE_BYTES));
  #end = 0;

  /** `what` names the keys in errors. */
  constructor(
    private readonly what: string,
    private readonly descending = false,
  ) {}

  /** The slice holds until the next call. */
  encode(key: unknown): Slice {
    this.#end = 0;
    this.#write(key, 0);
    if (this.descending) invert(this.#page.bytes, 0, this.#end);
    return this.#slice.point(this.#page, 0, this.#end);
  }

  #write(key: unknown, depth: number): void {
    this.#reserve(FIXED_KEY_BYTES);
    if (typeof key === 'string') this.#writeString(key);
    else if (typeof key === 'number') this.#writeNumber(key);
    else if (Array.isArray(key)) this.#writeArray(key, depth + 1);
    else if (typeof key === 'boolean') this.#writeTag(key ? Tag.true : Tag.false);
    else if (key === undefined) this.#writeTag(Tag.undefined);
    else if (key === null) this.#writeTag(Tag.null);
    else if (typeof key === 'bigint') this.#writeBigInt(key);
    else if (types.isDate(key)) {
      this.#writeTag(Tag.date);
      this.#writeNumber(key.getTime());
    } else {
      const found = types.isPromise(key)
        ? 'a Promise'
        : typeof key === 'object'
          ? 'an object'
          : `a ${typeof key}`;
      const kinds = 'a string, number, BigInt, boolean, null, undefined, Date or array of these';
      throw invalidRequest(this.what, `expected ${kinds}, and found ${found}`);
    }
  }

  #writeTag(tag: number): void {
    this.#page.bytes[this.#end++] = tag;
  }

  #writeNumber(key: number): void {
    if (Number.isNaN(key)) return this.#writeTag(Tag.notANumber);
    this.#writeTag(Tag.number);
    const { view } = this.#page;
    const at = this.#end;
    // -0 and 0 are one key, as in a Map.
    view.setFloat64(at, key + 0);
    const flipped = key < 0 ? -1 : 0;
    view.setInt32(at, view.getInt32(at) ^ (flipped | SIGN_BIT));
    view.setInt32(at + 4, view.getInt32(at + 4) ^ flipped);
    this.#end += 8;
  }

  #writeBigInt(key: bigint): void {
    const digits = (key < 0 ? -key : key).toString(16);
    this.#reserve(5 + digits.length);
    this.#writeTag(key < 0 ? Tag.negativeBigInt : Tag.bigInt);
    const { bytes } = this.#page;
    const start = this.#end;
    this.#end = bytes.writeUInt32BE(digits.length, start);
    this.#end += bytes.write(digits, this.#end, 'latin1');
    if (key < 0) invert(bytes, start, this.#end);
  }

  #writeString(key: string): void {
    this.#reserve(2 + 3 * key.length);
    const { bytes } = this.#page;
    let at = this.#end;
    bytes[at++] = Tag.string;
    for (let index = 0; index < key.length; index++) {
      const unit = key.charCodeAt(index);
      if (unit <= LOW_ESCAPE || unit >= HIGH_ESCAPE) {
        bytes[at++] = unit <= LOW_ESCAPE ? LOW_ESCAPE : HIGH_ESCAPE;
        bytes[at++] = unit >> 8;
      }
      bytes[at++] = unit;
    }
    bytes[at++] = Tag.end;
    this.#end = at;
  }

  #writeArray(parts: readonly unknown[], depth: number): void {
    if (depth > MAX_VALUE_DEPTH) {
      throw invalidRequest(this.what, `it holds a cycle, or over ${MAX_VALUE_DEPTH} levels`);
    }
    this.#writeTag(Tag.array);
    for (const part of parts) this.#write(part, depth);
    this.#reserve(1);
    this.#writeTag(Tag.end);
  }

  #reserve(sizeBytes: number): void {
    const neededBytes = this.#end + sizeBytes;
    if (neededBytes <= this.#page.bytes.length) return;
    if (neededBytes > MAX_ITEM_BYTES) {
      const problem = `A key may take ${formatBytes(MAX_ITEM_BYTES)}, at three bytes a character.`;
      throw new SpillwayError('TOO_LARGE', `${problem} Use a part or a hash of it.`);
    }
    const bytes = Buffer.allocUnsafeSlow(2 * neededBytes);
    this.#page.bytes.copy(bytes, 0, 0, this.#end);
    this.#page = new Page(bytes);
  }
}
