/** Bloom filters over hashes. A key's bits share one 8-byte word, so a probe misses the cache once. */

/** Under 1% of absent keys pass. */
const BITS_PER_KEY = 14;
const PROBES = 5;

export function createBloom(keys: number): Buffer {
  return Buffer.alloc(8 * Math.ceil((keys * BITS_PER_KEY) / 64));
}

function wordStart(bloom: Uint8Array, hash: number): number {
  return 8 * ((hash >>> 1) % (bloom.length >>> 3));
}

/** Five 6-bit positions that do not follow from the word's number. */
function bitsOf(hash: number): number {
  const mixed = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d);
  return Math.imul(mixed ^ (mixed >>> 13), 0x297a2d39) >>> 2;
}

export function addToBloom(bloom: Uint8Array, hash: number): void {
  const start = wordStart(bloom, hash);
  for (let probe = 0, bits = bitsOf(hash); probe < PROBES; probe++, bits >>>= 6) {
    bloom[start + ((bits >>> 3) & 7)]! |= 1 << (bits & 7);
  }
}

export function bloomMayHave(bloom: Uint8Array, hash: number): boolean {
  if (bloom.length === 0) return false;
  const start = wordStart(bloom, hash);
  for (let probe = 0, bits = bitsOf(hash); probe < PROBES; probe++, bits >>>= 6) {
    if ((bloom[start + ((bits >>> 3) & 7)]! & (1 << (bits & 7))) === 0) return false;
  }
  return true;
}

/** FNV-1a over a key where it lies in a frame. A native checksum would cost a view and a call. */
export function hashBytes(bytes: Uint8Array, start: number, end: number): number {
  let hash = 0x811c9dc5 | 0;
  for (let index = start; index < end; index++) hash = Math.imul(hash ^ bytes[index]!, 0x01000193);
  return hash;
}
