import { hash } from 'node:crypto';

/** The first 128 bits of a deduplication key's SHA-256, which nobody can make collide. */
export type KeyHash = readonly [number, number, number, number];

/** The message that holds a key. */
export interface KeyHolder {
  readonly id: number;
  readonly sizeBytes: number;
  readonly bucket: number;
}

/** An entry is eight 32-bit words: the hash, the id's two halves, the size and the bucket. */
export const ENTRY_WORDS = 8;
export const ENTRY_BYTES = 4 * ENTRY_WORDS;
/** No bucket is 0, so that marks a free slot. */
const BUCKET = 7;
const FIRST_SLOTS = 32;

export function hashKey(key: string): KeyHash {
  // A string digest is several times cheaper than a Buffer.
  const digest = hash('sha256', key, 'binary');
  const word = (start: number): number =>
    digest.charCodeAt(start) |
    (digest.charCodeAt(start + 1) << 8) |
    (digest.charCodeAt(start + 2) << 16) |
    (digest.charCodeAt(start + 3) << 24);
  return [word(0), word(4), word(8), word(12)];
}

export function idAt(words: Int32Array, start: number): number {
  return (words[start + 4]! >>> 0) + words[start + 5]! * 2 ** 32;
}

export function holderAt(words: Int32Array, start: number): KeyHolder {
  return { id: idAt(words, start), sizeBytes: words[start + 6]!, bucket: words[start + BUCKET]! };
}

export function hasHash(
  words: Int32Array,
  start: number,
  other: ArrayLike<number>,
  at = 0,
): boolean {
  return (
    words[start] === other[at] &&
    words[start + 1] === other[at + 1] &&
    words[start + 2] === other[at + 2] &&
    words[start + 3] === other[at + 3]
  );
}

export function copyEntry(
  from: Int32Array,
  fromStart: number,
  to: Int32Array,
  toStart: number,
): void {
  for (let word = 0; word < ENTRY_WORDS; word++) to[toStart + word] = from[fromStart + word]!;
}

/** A hash table of entries in one array, so that a million keys give the collector no work. */
export class KeyTable {
  words = new Int32Array(FIRST_SLOTS * ENTRY_WORDS);
  count = 0;

  find(key: KeyHash): KeyHolder | undefined {
    const start = this.#slotOf(key, 0);
    return this.isUsed(start) ? holderAt(this.words, start) : undefined;
  }

  set(key: KeyHash, { id, sizeBytes, bucket }: KeyHolder): void {
    const start = this.#claim(key, 0);
    const { words } = this;
    for (let word = 0; word < key.length; word++) words[start + word] = key[word]!;
    words[start + 4] = id >>> 0;
    words[start + 5] = Math.floor(id / 2 ** 32);
    words[start + 6] = sizeBytes;
    words[start + BUCKET] = bucket;
  }

  setEntry(source: Int32Array, sourceStart: number): void {
    const start = this.#claim(source, sourceStart);
    copyEntry(source, sourceStart, this.words, start);
  }

  isUsed(start: number): boolean {
    return this.words[start + BUCKET] !== 0;
  }

  clear(): void {
    this.words.fill(0);
    this.count = 0;
  }

  #claim(key: ArrayLike<number>, at: number): number {
    if (this.count * ENTRY_WORDS >= this.words.length * 0.7) this.#grow();
    const start = this.#slotOf(key, at);
    if (!this.isUsed(start)) this.count += 1;
    return start;
  }

  /** Pages are chosen by the hash's first word and Bloom bits by its third, so slots use the second. */
  #slotOf(key: ArrayLike<number>, at: number): number {
    const mask = this.words.length - 1;
    let start = (key[at + 1]! * ENTRY_WORDS) & mask;
    while (this.isUsed(start) && !hasHash(this.words, start, key, at)) {
      start = (start + ENTRY_WORDS) & mask;
    }
    return start;
  }

  #grow(): void {
    const old = this.words;
    this.words = new Int32Array(old.length * 2);
    for (let start = 0; start < old.length; start += ENTRY_WORDS) {
      if (old[start + BUCKET] !== 0) copyEntry(old, start, this.words, this.#slotOf(old, start));
    }
  }
}
