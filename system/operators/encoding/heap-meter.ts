import { types } from 'node:util';
import { MAX_ACCUMULATOR_VALUES, MAX_VALUE_DEPTH } from '../../../protocols/limits.js';

// What 64-bit V8 takes, rounded up. Collections include the room that they keep for growing.
const FIELD_BYTES = 12;
const NUMBER_BYTES = 16;
const STRING_BYTES = 24;
const BIGINT_BYTES = 32;
const OBJECT_BYTES = 48;
const COLLECTION_BYTES = 184;
const ENTRY_BYTES = 56;
/** An object with more fields is likely to be a hash table that holds its own keys. */
const SHAPED_FIELDS = 16;

/** Joining this many costs about as much as walking one value. */
const CHARACTERS_PER_VALUE = 64;

/** The walk ends here, however large the value. */
const MAX_VALUES = 4 * MAX_ACCUMULATOR_VALUES;

/** Estimates the heap that a value takes, by walking it. */
export class HeapMeter {
  /** How many values the last one held. */
  values = 0;
  /** Of the last string. It is kept so that no compiler drops the look at it. */
  firstCode = 0;
  #characters = 0;
  #pinnedBytes = 0;
  readonly #pinned = new WeakSet<ArrayBufferLike>();

  /** What measuring the last value cost, in values. */
  get work(): number {
    return this.values + this.#characters / CHARACTERS_PER_VALUE;
  }

  /** What small views have been found to keep alive since the last call. Each buffer counts once. */
  takePinnedBytes(): number {
    const bytes = this.#pinnedBytes;
    this.#pinnedBytes = 0;
    return bytes;
  }

  /** Whether the last value was too large to walk, so that its estimate is too low. */
  get gaveUp(): boolean {
    return this.values > MAX_VALUES;
  }

  measure(value: unknown): number {
    this.values = this.#characters = 0;
    return this.#weigh(value, 0);
  }

  #weigh(value: unknown, depth: number): number {
    this.values += 1;
    if (typeof value === 'number') return (value | 0) === value ? 0 : NUMBER_BYTES;
    if (typeof value === 'string') return this.#weighString(value);
    if (typeof value === 'bigint') return BIGINT_BYTES;
    if (typeof value !== 'object' || value === null) return 0;
    return depth > MAX_VALUE_DEPTH || this.gaveUp ? 0 : this.weighObject(value, depth + 1);
  }

  protected weighObject(value: object, depth: number): number {
    if (ArrayBuffer.isView(value)) return this.#weighView(value);
    if (Array.isArray(value)) return this.#weighEach(value, FIELD_BYTES, depth);
    // The checks that also hold for another realm's values are native calls.
    const special = Object.getPrototypeOf(value) !== Object.prototype;
    if (special && types.isSet(value)) return this.#weighEach(value, ENTRY_BYTES, depth);
    if (special && types.isMap(value)) {
      const keyBytes = this.#weighEach(value.keys(), 0, depth);
      return keyBytes + this.#weighEach(value.values(), ENTRY_BYTES, depth);
    }
    let sizeBytes = special && types.isDate(value) ? 2 * OBJECT_BYTES : OBJECT_BYTES;
    let fields = 0;
    for (const key in value) {
      sizeBytes += ++fields > SHAPED_FIELDS ? ENTRY_BYTES + STRING_BYTES + key.length : FIELD_BYTES;
      sizeBytes += this.#weigh((value as Record<string, unknown>)[key], depth);
    }
    return sizeBytes;
  }

  /** V8 keeps `a + b` as a tree, at 32 bytes a piece. Reading a character joins the pieces. */
  #weighString(text: string): number {
    if (text.length > 0) this.firstCode = text.charCodeAt(0);
    this.#characters += text.length;
    return STRING_BYTES + 2 * text.length;
  }

  #weighView({ buffer, byteLength }: ArrayBufferView): number {
    if (buffer.byteLength > 2 * byteLength && !this.#pinned.has(buffer)) {
      this.#pinned.add(buffer);
      this.#pinnedBytes += buffer.byteLength;
    }
    return COLLECTION_BYTES + byteLength;
  }

  #weighEach(items: Iterable<unknown>, slotBytes: number, depth: number): number {
    let sizeBytes = COLLECTION_BYTES;
    for (const item of items) {
      sizeBytes += slotBytes + this.#weigh(item, depth);
      if (this.gaveUp) break;
    }
    return sizeBytes;
  }
}

/** Encoding this many bytes costs about as much as walking one value. */
const ENCODED_BYTES_PER_VALUE = 32;
const HEAP_PER_ENCODED_BYTE = 3;

/** For values with a codec, which may have cycles, and private fields that only the codec sees. */
export class OpaqueMeter extends HeapMeter {
  readonly #seen = new Set<object>();

  constructor(private readonly encodedBytesOf: (value: unknown) => number) {
    super();
  }

  override measure(value: unknown): number {
    const visibleBytes = super.measure(value);
    this.#seen.clear();
    if (this.gaveUp) return visibleBytes;
    const encodedBytes = this.encodedBytesOf(value);
    this.values += Math.ceil(encodedBytes / ENCODED_BYTES_PER_VALUE);
    return Math.max(visibleBytes, HEAP_PER_ENCODED_BYTE * encodedBytes);
  }

  protected override weighObject(value: object, depth: number): number {
    if (this.#seen.has(value)) return 0;
    this.#seen.add(value);
    return super.weighObject(value, depth);
  }
}
