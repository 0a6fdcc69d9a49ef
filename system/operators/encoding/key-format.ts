/**
 * Keys as bytes that compare as the keys do. Equal keys have equal bytes, and no key's bytes begin
 * with another's, so sorting, hashing and merging never need the key itself.
 */

/** Compared by value. Types sort in this order, and keys of different types are never equal. */
export type Key = undefined | null | boolean | number | bigint | string | Date | readonly Key[];

/** The first byte of a key. `end` closes a string or an array. */
export const Tag = {
  end: 0,
  undefined: 1,
  null: 2,
  false: 3,
  true: 4,
  /** A big-endian double with its sign bit flipped, and the others too if it is negative. */
  number: 5,
  notANumber: 6,
  /** A count and that many hexadecimal digits, all inverted if it is negative. */
  negativeBigInt: 7,
  bigInt: 8,
  /** UTF-16 code units. Those between the two escapes stand for themselves. */
  string: 9,
  /** Its time follows as a key of its own. */
  date: 10,
  array: 11,
} as const;

/** Either is followed by the code unit in two bytes. */
export const LOW_ESCAPE = 0x01;
export const HIGH_ESCAPE = 0x80;

export const SIGN_BIT = 1 << 31;

export function invert(bytes: Uint8Array, start: number, end: number): void {
  for (let at = start; at < end; at++) bytes[at] = ~bytes[at]!;
}
