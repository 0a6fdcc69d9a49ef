import { bloomMayHave, hashBytes } from '../format/bloom.js';
import type { Keys } from '../format/record.js';

/** Comparing with this many keys costs less than a hash does. */
const FEW_KEYS = 4;
const NONE = -1;

/** The keys that a filter wants in one field, ready to be compared where they lie in a frame. */
export class KeySet implements Keys {
  /** A subscription sends the same lists with every poll. */
  static readonly #made = new WeakMap<readonly string[], KeySet>();
  /** Back to back: a Buffer for each would take ten times as much as a key. */
  readonly #bytes: Buffer;
  /** By key, with one more for the end. */
  readonly #starts: Int32Array;
  readonly #hashes: Int32Array;
  /** The last key with each hash. Unset for a few keys, which are all compared. */
  readonly #byHash: Map<number, number> | undefined;
  /** By key: the one to compare after it. */
  readonly #others: Int32Array;

  private constructor(keys: readonly string[]) {
    this.#bytes = Buffer.from(keys.join(''));
    this.#starts = new Int32Array(keys.length + 1);
    this.#hashes = new Int32Array(keys.length);
    this.#others = new Int32Array(keys.length);
    const byHash = (this.#byHash = keys.length > FEW_KEYS ? new Map<number, number>() : undefined);
    keys.forEach((key, index) => {
      const start = this.#starts[index]!;
      const end = (this.#starts[index + 1] = start + Buffer.byteLength(key));
      const hash = (this.#hashes[index] = hashBytes(this.#bytes, start, end));
      this.#others[index] = byHash ? (byHash.get(hash) ?? NONE) : index - 1;
      byHash?.set(hash, index);
    });
  }

  static of(keys: readonly string[]): KeySet {
    if (!this.#made.has(keys)) this.#made.set(keys, new KeySet(keys));
    return this.#made.get(keys)!;
  }

  has(bytes: Buffer, start: number, sizeBytes: number): boolean {
    let key = this.#byHash
      ? (this.#byHash.get(hashBytes(bytes, start, start + sizeBytes)) ?? NONE)
      : this.#hashes.length - 1;
    while (key !== NONE && !this.#isAt(key, bytes, start, sizeBytes)) key = this.#others[key]!;
    return key !== NONE;
  }

  mayBeIn(bloom: Uint8Array | undefined): boolean {
    if (!bloom) return true;
    for (const hash of this.#hashes) if (bloomMayHave(bloom, hash)) return true;
    return false;
  }

  /** From the end, where keys tend to differ. A native comparison costs more than a key's bytes do. */
  #isAt(key: number, bytes: Buffer, start: number, sizeBytes: number): boolean {
    const ownStart = this.#starts[key]!;
    if (this.#starts[key + 1]! - ownStart !== sizeBytes) return false;
    let index = sizeBytes - 1;
    while (index >= 0 && this.#bytes[ownStart + index] === bytes[start + index]) index--;
    return index < 0;
  }
}
