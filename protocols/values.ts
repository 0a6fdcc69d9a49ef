/** Values as MessagePack. Whatever would not come back equal is refused instead. */
import { Packr } from 'msgpackr';
import { invalidRequest } from './check.js';
import { SpillwayError } from './errors.js';
import { MAX_VALUE_DEPTH } from './limits.js';
import { formatBytes } from './text.js';

const codec = new Packr({
  useRecords: false,
  moreTypes: true,
  useBigIntExtension: true,
  mapsAsObjects: true,
  variableMapSize: true,
  copyBuffers: true,
});

const TYPED_ARRAYS = new Set<unknown>(
  [
    ...[Buffer, Uint8Array, Uint8ClampedArray, Uint16Array, Uint32Array, BigUint64Array],
    ...[Int8Array, Int16Array, Int32Array, BigInt64Array, Float32Array, Float64Array],
  ].map((type) => type.prototype as unknown),
);

/** Walks one value. Its errors name no key or content, since both are payload. */
class Inspection {
  /** Less than the value's encoded size, which shared references can make exponential. */
  #leastBytes = 0;

  constructor(
    private readonly what: string,
    private readonly maxBytes: number,
  ) {}

  visit(value: unknown, depth: number): void {
    this.#count(1);
    switch (typeof value) {
      case 'string':
        if (!value.isWellFormed()) this.#refuse('a string with a lone surrogate');
        return this.#count(value.length);
      case 'number':
        if (Object.is(value, -0)) this.#refuse('-0 (adding 0 makes it 0)');
        return;
      case 'object':
        if (depth >= MAX_VALUE_DEPTH) this.#refuse(`a cycle, or over ${MAX_VALUE_DEPTH} levels`);
        if (value !== null) this.#visitObject(value, depth + 1);
        return;
      case 'function':
      case 'symbol':
        return this.#refuse(`a ${typeof value}`);
      default:
    }
  }

  #visitObject(value: object, depth: number): void {
    const prototype: unknown = Object.getPrototypeOf(value);
    if (TYPED_ARRAYS.has(prototype)) return this.#count((value as Uint8Array).byteLength);
    if (Object.getOwnPropertySymbols(value).some((key) => isEnumerable(value, key))) {
      this.#refuse('a symbol as a key');
    }
    const keys = Object.keys(value);
    if (prototype === Object.prototype) {
      for (const key of keys) {
        if (key === '__proto__') this.#refuse('the key __proto__');
        this.visit(key, depth);
        this.visit((value as Record<string, unknown>)[key], depth);
      }
    } else if (prototype === Array.prototype) {
      const { length } = value as unknown[];
      if (keys.length !== length || (length > 0 && keys[length - 1] !== String(length - 1))) {
        this.#refuse('an array with holes or named properties');
      }
      for (const item of value as unknown[]) this.visit(item, depth);
    } else if (prototype === null) {
      this.#refuse('an object with no prototype ({ ...object } makes a plain copy)');
    } else if (prototype === Date.prototype && keys.length === 0) {
      if (Number.isNaN((value as Date).getTime())) this.#refuse('an invalid Date');
    } else if ((prototype === Map.prototype || prototype === Set.prototype) && keys.length === 0) {
      (value as Map<unknown, unknown>).forEach((item, key) => {
        this.visit(item, depth);
        if (prototype === Map.prototype) this.visit(key, depth);
      });
    } else this.#refuse('an instance of a class');
  }

  #count(bytes: number): void {
    this.#leastBytes += bytes;
    if (this.#leastBytes <= this.maxBytes) return;
    const problem = `The ${this.what} is larger than ${formatBytes(this.maxBytes)}.`;
    throw new SpillwayError('TOO_LARGE', `${problem} Split it, or raise max_message_size.`);
  }

  #refuse(found: string): never {
    throw invalidRequest(this.what, `it holds ${found}, which would not come back equal`);
  }
}

function isEnumerable(value: object, key: symbol): boolean {
  return Object.prototype.propertyIsEnumerable.call(value, key);
}

/** Throws unless the value would come back equal. */
export function checkValue(value: unknown, what: string, maxBytes: number): void {
  new Inspection(what, maxBytes).visit(value, 0);
}

/** Encodes a value that is known to come back equal. */
export function encodeValue(value: unknown): Buffer {
  return codec.pack(value);
}

/** The result shares no memory with `bytes`. */
export function decodeValue(bytes: Uint8Array): unknown {
  return codec.unpack(bytes);
}
