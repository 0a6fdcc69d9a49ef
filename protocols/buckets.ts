import { crc32c } from './crc.js';

/** vshard's bucket of a key, from 1 to `bucketCount`: CRC-32C with no final xor. */
export function bucketOfKey(key: string, bucketCount: number): number {
  // With both sides and the result unsigned, V8 divides integers and does not call `fmod`.
  return (((~crc32c(key) >>> 0) % (bucketCount >>> 0)) >>> 0) + 1;
}
