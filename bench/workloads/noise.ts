/** Data that looks random, and is the same in every process. */

/** A bijection on 32-bit integers, so distinct inputs give distinct outputs. */
function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x45d9f3b);
  const twice = Math.imul(once ^ (once >>> 16), 0x45d9f3b);
  return twice ^ (twice >>> 16);
}

function fillWithNoise(bytes: Buffer, firstWord: number): Buffer {
  for (let word = 0; word < bytes.length >>> 2; word++) {
    bytes.writeInt32LE(scramble(firstWord + word), word * 4);
  }
  return bytes;
}

/** `count` different buffers. They overlap, so that large ones cost little memory. */
export function noiseBuffers(count: number, sizeBytes: number): Buffer[] {
  const stride = 64;
  const pool = fillWithNoise(Buffer.alloc(count * stride + sizeBytes), 1);
  return Array.from({ length: count }, (_, index) =>
    pool.subarray(index * stride, index * stride + sizeBytes),
  );
}

/** Compares length and both ends: enough for noise, and too cheap to blur a timing. */
export function looksLike(actual: unknown, expected: Buffer): boolean {
  const last = expected.length - 1;
  return (
    actual instanceof Uint8Array &&
    actual.length === expected.length &&
    actual[0] === expected[0] &&
    actual[1] === expected[1] &&
    actual[last] === expected[last]
  );
}

const keyBytes = Buffer.alloc(16);

/** 32 hexadecimal digits, as in a UUID, and different for each index. */
export function randomKey(index: number): string {
  return fillWithNoise(keyBytes, index * 4).toString('hex');
}
