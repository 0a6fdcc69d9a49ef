/**
 * Each realm has an `Object`, a `Date` and so on of its own. Jest runs a program in one, and gives it
 * what Node makes, such as the result of `response.json()`, from another.
 */
import { types } from 'node:util';

export const TYPED_ARRAY_TYPES = [
  ...[Uint8Array, Uint8ClampedArray, Uint16Array, Uint32Array, BigUint64Array],
  ...[Int8Array, Int16Array, Int32Array, BigInt64Array, Float32Array, Float64Array],
];

/** By their text, which has `[native code]` in it, and so is no class's. */
const BUILT_INS = new Map<string, unknown>(
  [Object, Array, Date, Set, Map, ...TYPED_ARRAY_TYPES].map((type) => [
    String(type),
    type.prototype,
  ]),
);

/** This realm's like of a built-in prototype of any realm. Unset for a class's. */
export function localPrototype(prototype: unknown): unknown {
  const type: unknown = (prototype as object | null)?.constructor;
  if (typeof type !== 'function' || type.prototype !== prototype) return undefined;
  return BUILT_INS.get(Function.prototype.toString.call(type));
}

/** A deep copy, in this realm, of data that has passed a `ValueInspection`. */
export function localCopy(value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) return value;
  if (Array.isArray(value)) return Array.from(value, localCopy);
  if (types.isDate(value)) return new Date(value.getTime());
  if (types.isSet(value)) return new Set(Array.from(value, localCopy));
  if (types.isMap(value)) return new Map(localCopy([...value]) as [unknown, unknown][]);
  if (!types.isTypedArray(value))
    return Object.fromEntries(localCopy(Object.entries(value)) as [string, unknown][]);
  const type = TYPED_ARRAY_TYPES.find(({ name }) => name === value[Symbol.toStringTag]);
  return Reflect.construct(type!, [value]);
}
