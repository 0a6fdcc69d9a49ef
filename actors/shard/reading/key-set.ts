import { bloomMayHave, hashBytes } from '../format/bloom.js';
import type { Keys } from '../format/record.js';

/** Comparing with this many keys costs less than a hash does. */
const FEW_KEYS = 4;

/** From the end, where keys tend to differ. A native comparison costs more than a key's bytes do. */
function isAt(key: Buffer, bytes: Buffer, start: number): boolean {
  let index = key.length - 1;
  while (index >= 0 && key[index] === bytes[start + index]) index--;
  return index < 0;
}

/** The keys that a filter wants in one field, ready to be compared where they lie in a frame. */
export class KeySet implements Keys {
  /** A subscription sends the same lists with every poll. */
  static readonly #made = new WeakMap<readonly string[], KeySet>();
  readonly #byHash = new Map<number, Buffer[]>();
  readonly #hashes: number[];
  readonly #few: Buffer[] | undefined;

  private constructor(keys: readonly string[]) {
    const encoded = keys.map((key) => Buffer.from(key));
    for (const bytes of encoded) {
      const hash = hashBytes(bytes, 0, bytes.length);
      this.#byHash.set(hash, [...(this.#byHash.get(hash) ?? []), bytes]);
    }
    this.#hashes = [...this.#byHash.keys()];
    if (keys.length <= FEW_KEYS) this.#few = encoded;
  }

  static of(keys: readonly string[]): KeySet {
    if (!this.#made.has(keys)) this.#made.set(keys, new KeySet(keys));
    return this.#made.get(keys)!;
  }

  has(bytes: Buffer, start: number, sizeBytes: number): boolean {
    const candidates = this.#few ?? this.#byHash.get(hashBytes(bytes, start, start + sizeBytes));
    return candidates?.some((key) => key.length === sizeBytes && isAt(key, bytes, start)) ?? false;
  }

  mayBeIn(bloom: Uint8Array | undefined): boolean {
    return !bloom || this.#hashes.some((hash) => bloomMayHave(bloom, hash));
  }
}
