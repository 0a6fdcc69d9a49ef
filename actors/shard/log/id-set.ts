const CHUNK_IDS = 16_384;
export const CHUNK_BYTES = CHUNK_IDS / 8;

/** A set of message ids, as one bit each in the chunks that have any. */
export class IdSet {
  readonly chunks = new Map<number, Uint8Array>();
  /** Chunks that have changed since somebody cleared this. */
  readonly changed = new Set<number>();

  /** `onResize` hears of the memory that is taken and given back. */
  constructor(private readonly onResize: (bytes: number) => void = () => undefined) {}

  has(id: number): boolean {
    if (this.chunks.size === 0) return false;
    const chunk = this.chunks.get(Math.floor(id / CHUNK_IDS));
    const bit = id % CHUNK_IDS;
    return chunk !== undefined && (chunk[bit >>> 3]! & (1 << (bit & 7))) !== 0;
  }

  add(id: number): void {
    const number = Math.floor(id / CHUNK_IDS);
    const chunk = this.chunks.get(number) ?? this.restore(number, new Uint8Array(CHUNK_BYTES));
    const bit = id % CHUNK_IDS;
    chunk[bit >>> 3]! |= 1 << (bit & 7);
    this.changed.add(number);
  }

  restore(number: number, chunk: Uint8Array): Uint8Array {
    this.chunks.set(number, chunk);
    this.onResize(CHUNK_BYTES);
    return chunk;
  }

  /** Removes the ids from `fromId` up to `endId`, but for those in `kept`. */
  removeRange(fromId: number, endId: number, kept?: IdSet): void {
    for (const [number, chunk] of this.chunks) {
      const first = Math.max(0, fromId - number * CHUNK_IDS);
      const end = Math.min(CHUNK_IDS, endId - number * CHUNK_IDS);
      if (first >= end) continue;
      const keptChunk = kept?.chunks.get(number);
      for (let byte = first >>> 3; byte * 8 < end; byte++) {
        const below = (1 << Math.max(0, first - byte * 8)) - 1;
        const above = 0xff << Math.min(8, end - byte * 8);
        chunk[byte]! &= below | above | (keptChunk?.[byte] ?? 0);
      }
      this.changed.add(number);
      if (chunk.some((bits) => bits !== 0)) continue;
      this.chunks.delete(number);
      this.changed.delete(number);
      this.onResize(-CHUNK_BYTES);
    }
  }
}
