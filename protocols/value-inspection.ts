import { types } from 'node:util';
import { invalidRequest, SpillwayError } from './errors.js';
import { MAX_VALUE_DEPTH } from './limits.js';
import { localCopy, localPrototype, REAL_DATE, TYPED_ARRAYS } from './realms.js';
import { formatBytes } from './text.js';

const BYTE_ORDER_MARK = 0xfeff;
/** Without its native module, msgpackr drops the mark from the start of a longer string or key. */
const MAX_MARKED_BYTES = 64;

/** For an object that is not plain. A spread of a built-in, such as a Map, would lose what it holds. */
export function copyAdvice(value: unknown): string {
  const ordinary = Object.prototype.toString.call(value) === '[object Object]';
  return ordinary ? ' ({ ...object } makes a plain copy)' : '';
}

function startsWithDigit(key: string): boolean {
  const code = key.charCodeAt(0);
  return code >= 0x30 && code <= 0x39;
}

/**
 * Walks a value before it is encoded, and throws if it is more than data. Its errors name no key or
 * content, since both are payload.
 */
export class ValueInspection {
  /** Data in the last value that msgpackr would change in silence, in the words of an error. */
  altered: string | undefined = undefined;
  hasMap = false;
  /** An object has numbers for keys. Hardly two are of one shape, which msgpackr's records are for. */
  hasNumberedFields = false;
  /** One that msgpackr could drop. */
  hasByteOrderMark = false;
  plainObjects = 0;
  /** Less than the value's encoded size, which shared references can make exponential. */
  #leastBytes = 0;
  /** Some of it is from another realm, where msgpackr would take a Date or a Map for an empty object. */
  #foreign = false;

  constructor(
    private readonly what: string,
    private readonly maxBytes: number,
    private readonly fixForSize: string,
    private readonly fixForContent = '',
  ) {}

  /** Returns what to encode: the value, or an equal one. */
  inspect(value: unknown): unknown {
    this.altered = undefined;
    this.hasMap = this.hasNumberedFields = this.hasByteOrderMark = this.#foreign = false;
    this.plainObjects = 0;
    this.#leastBytes = 0;
    this.#visit(value, 0);
    this.#checkSize();
    return this.#foreign ? localCopy(value) : value;
  }

  refuse(found: string): never {
    const problem = `it holds ${found}, which would not come back equal`;
    throw invalidRequest(this.what, problem + this.fixForContent);
  }

  #visit(value: unknown, depth: number): void {
    this.#leastBytes += 1;
    if (typeof value === 'string') {
      this.#visitString(value);
    } else if (typeof value === 'number') {
      if (Object.is(value, -0)) this.altered = '-0 (adding 0 makes it 0)';
    } else if (typeof value === 'object') {
      if (value !== null) this.#visitObject(value, depth + 1);
    } else if (typeof value === 'function' || typeof value === 'symbol') {
      this.refuse(`a ${typeof value}`);
    }
  }

  #visitString(text: string): void {
    this.#leastBytes += text.length;
    this.#checkSize();
    if (text.length > 0 && text.charCodeAt(0) === BYTE_ORDER_MARK)
      this.hasByteOrderMark ||= Buffer.byteLength(text) > MAX_MARKED_BYTES;
    if (!text.isWellFormed()) this.altered = 'a string with a lone surrogate';
  }

  #visitObject(
    value: object,
    depth: number,
    prototype: unknown = Object.getPrototypeOf(value),
  ): void {
    if (depth > MAX_VALUE_DEPTH) this.refuse(`a cycle, or over ${MAX_VALUE_DEPTH} levels`);
    this.#checkSize();
    if (prototype === Object.prototype) this.#visitFields(value as Record<string, unknown>, depth);
    else if (prototype === Array.prototype && Array.isArray(value)) this.#visitItems(value, depth);
    else this.#visitBuiltIn(value, prototype, depth);
    for (const key of Object.getOwnPropertySymbols(value)) {
      if (Object.prototype.propertyIsEnumerable.call(value, key)) this.refuse('a symbol as a key');
    }
  }

  /** `for…in` reads the keys and the fields from V8's cache for the object's shape. */
  #visitFields(fields: Record<string, unknown>, depth: number): void {
    this.plainObjects += 1;
    for (const key in fields) {
      if (!Object.prototype.hasOwnProperty.call(fields, key)) continue;
      if (startsWithDigit(key)) this.hasNumberedFields = true;
      if (key === '__proto__') this.altered = 'the key __proto__';
      this.#visitString(key);
      this.#visit(fields[key], depth);
    }
  }

  #visitItems(items: readonly unknown[], depth: number): void {
    const irregular = 'an array with holes or named properties';
    for (let index = 0; index < items.length; index++) {
      const item = items[index];
      if (item === undefined && !(index in items)) this.refuse(irregular);
      this.#visit(item, depth);
    }
    if (Object.values(items).length !== items.length) this.refuse(irregular);
  }

  #visitBuiltIn(value: object, prototype: unknown, depth: number): void {
    if (TYPED_ARRAYS.has(prototype) && ArrayBuffer.isView(value)) {
      this.#leastBytes += value.byteLength;
      return;
    }
    if (prototype === null) this.refuse(`an object with no prototype${copyAdvice(value)}`);
    if ((prototype === REAL_DATE || prototype === Date.prototype) && types.isDate(value)) {
      if (Number.isNaN(value.getTime())) this.altered = 'an invalid Date';
    } else if (prototype === Set.prototype && types.isSet(value)) {
      for (const item of value) this.#visit(item, depth);
    } else if (prototype === Map.prototype && types.isMap(value)) {
      this.hasMap = true;
      for (const [key, item] of value) {
        this.#visit(key, depth);
        this.#visit(item, depth);
      }
    } else return this.#visitForeign(value, prototype, depth);
    if (Object.keys(value).length > 0) this.refuse('a Date, Set or Map with properties');
  }

  #visitForeign(value: object, prototype: unknown, depth: number): void {
    const local = localPrototype(prototype) ?? prototype;
    if (local === prototype)
      this.refuse(
        types.isPromise(value) ? 'a Promise' : `an instance of a class${copyAdvice(value)}`,
      );
    this.#foreign = true;
    this.#visitObject(value, depth, local);
  }

  #checkSize(): void {
    if (this.#leastBytes <= this.maxBytes) return;
    const problem = `The ${this.what} is larger than ${formatBytes(this.maxBytes)}.`;
    throw new SpillwayError('TOO_LARGE', `${problem} ${this.fixForSize}`);
  }
}
