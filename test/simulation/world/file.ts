import type { Random } from '../../support/random.js';

/** The device writes this much whole or not at all. */
const SECTOR_BYTES = 512;

/** Whole sectors, with room for `sizeBytes`. */
function grown(bytes: Buffer, sizeBytes: number): Buffer {
  if (sizeBytes <= bytes.length) return bytes;
  const larger = Buffer.alloc(2 * Math.ceil(sizeBytes / SECTOR_BYTES) * SECTOR_BYTES);
  larger.set(bytes);
  return larger;
}

/** A file's content twice: in the page cache, and on the device. */
export class File {
  sizeBytes = 0;
  #cached: Buffer = Buffer.alloc(0);
  #stored: Buffer = Buffer.alloc(0);
  #storedBytes = 0;
  readonly #dirty = new Set<number>();

  get content(): Buffer {
    return this.#cached.subarray(0, this.sizeBytes);
  }

  get unsynced(): boolean {
    return this.#dirty.size > 0 || this.sizeBytes !== this.#storedBytes;
  }

  write(bytes: Uint8Array, position: number): void {
    if (bytes.length === 0) return;
    const end = position + bytes.length;
    this.#touch(position, end);
    this.#cached.set(bytes, position);
    this.sizeBytes = Math.max(this.sizeBytes, end);
  }

  truncate(sizeBytes: number): void {
    const [start, end] = [Math.min(sizeBytes, this.sizeBytes), Math.max(sizeBytes, this.sizeBytes)];
    if (start === end) return;
    this.#touch(start, end);
    this.#cached.fill(0, start, end);
    this.sizeBytes = sizeBytes;
  }

  sync(): void {
    this.#writeBack(() => true);
    this.#storedBytes = this.sizeBytes;
  }

  /** As on Linux, what was not written counts as clean, so no later sync writes it. */
  failSync(random: Random): void {
    this.#writeBack(() => random.chance(0.5));
  }

  /** Keeps none, some or all of the unsynced sectors, and any size between the old and the new. */
  losePower(random: Random): void {
    const share = random.pick([0, 0.5, 0.9, 1]);
    this.#writeBack(() => random.chance(share));
    const sizes = [this.#storedBytes, this.sizeBytes] as const;
    const between = random.int(Math.min(...sizes), Math.max(...sizes));
    this.sizeBytes = this.#storedBytes = random.pick([...sizes, between]);
    this.#stored.fill(0, this.sizeBytes);
    this.#cached = Buffer.from(this.#stored);
  }

  #touch(start: number, end: number): void {
    this.#cached = grown(this.#cached, end);
    this.#stored = grown(this.#stored, end);
    for (let sector = Math.floor(start / SECTOR_BYTES); sector * SECTOR_BYTES < end; sector++) {
      this.#dirty.add(sector);
    }
  }

  #writeBack(reaches: () => boolean): void {
    for (const sector of this.#dirty) {
      const start = sector * SECTOR_BYTES;
      if (reaches()) this.#cached.copy(this.#stored, start, start, start + SECTOR_BYTES);
    }
    this.#dirty.clear();
  }
}
