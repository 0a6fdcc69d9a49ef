/**
 * Each realm has an `Object`, a `Date` and so on of its own. Jest runs a program in one, and gives it
 * what Node makes, such as the result of `response.json()`, from another.
 */
import { types } from 'node:util';

const TYPED_ARRAY_TYPES = [
  ...[Uint8Array, Uint8ClampedArray, Uint16Array, Uint32Array, BigUint64Array],
  ...[Int8Array, Int16Array, Int32Array, BigInt64Array, Float32Array, Float64Array],
];

/** msgpackr knows a typed array by this, and under Jest `Uint8Array` alone is of its realm. */
const TYPED_ARRAY = Object.getPrototypeOf(Uint8Array.prototype) as object;

/** For each kind, a prototype with which msgpackr encodes it. */
const TYPED_PROTOTYPES = new Map<string, unknown>(
  TYPED_ARRAY_TYPES.map((type) => [
    type.name,
    Object.getPrototypeOf(type.prototype) === TYPED_ARRAY
      ? type.prototype
      : Object.defineProperty(Object.create(TYPED_ARRAY), 'constructor', { value: type }),
  ]),
);

export const TYPED_ARRAYS = new Set([Buffer.prototype, ...TYPED_PROTOTYPES.values()]);

/** A test's fake timers replace the global. */
export const REAL_DATE: unknown = Date.prototype;

/** By their text, which has `[native code]` in it, and so is no class's. */
const BUILT_INS = new Map<string, unknown>(
  [Object, Array, Date, Set, Map, ...TYPED_ARRAY_TYPES].map((type) => [
    String(type),
    TYPED_PROTOTYPES.get(type.name) ?? type.prototype,
  ]),
);

/** This realm's like of a built-in prototype of any realm. Unset for a class's. */
export function localPrototype(prototype: unknown): unknown {
  const type: unknown = (prototype as object | null)?.constructor;
  if (typeof type !== 'function' || type.prototype !== prototype) return undefined;
  return BUILT_INS.get(Function.prototype.toString.call(type));
}

/** A deep copy, in this realm, of data that has passed a `ValueInspection`. `reword` gets its strings and keys. */
export function localCopy(value: unknown, reword = (text: string): string => text): unknown {
  if (typeof value === 'string') return reword(value);
  if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) return value;
  const copy = (part: unknown): unknown => localCopy(part, reword);
  if (Array.isArray(value)) return Array.from(value, copy);
  if (types.isDate(value)) return new Date(value.getTime());
  if (types.isSet(value)) return new Set(Array.from(value, copy));
  if (types.isMap(value)) return new Map(copy([...value]) as [unknown, unknown][]);
  if (!types.isTypedArray(value))
    return Object.fromEntries(copy(Object.entries(value)) as [string, unknown][]);
  const prototype = TYPED_PROTOTYPES.get(value[Symbol.toStringTag]) as object;
  return Object.setPrototypeOf(value.slice(), prototype);
}
