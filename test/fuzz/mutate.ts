import type { Random } from '../support/random.js';

const EDGE_WORDS = [0, 1, 47, 48, 0xffff, 0xffffff, 0x3fffffff, 0x7fffffff, 0xffffffff];
const EDGE_NUMBERS = [0, -1, 0.5, 2 ** 32, 2 ** 48, 2 ** 53, 1e300, Infinity, NaN];

function overwrite(random: Random): Buffer {
  const patch = Buffer.alloc(random.pick([1, 4, 8]));
  if (patch.length === 1) patch[0] = random.int(0, 255);
  else if (patch.length === 4) patch.writeUInt32LE(random.pick(EDGE_WORDS));
  else patch.writeDoubleLE(random.pick(EDGE_NUMBERS));
  return patch;
}

/** A copy of the same size, with a flipped bit or a field set to an extreme. */
export function alter(random: Random, original: Buffer): Buffer {
  const bytes = Buffer.from(original);
  const offset = random.int(0, bytes.length - 1);
  if (random.chance(0.3)) bytes[offset]! ^= 1 << random.int(0, 7);
  else overwrite(random).copy(bytes, random.chance(0.7) ? offset & ~3 : offset);
  return bytes;
}

/** A copy that is altered, or has a stretch cut out, repeated or put in. */
export function mutate(
  random: Random,
  bytes: Buffer,
  insertions: readonly string[] = ['\0'],
): Buffer {
  const start = random.int(0, bytes.length);
  const end = start + Math.floor(random.skewed(bytes.length - start + 1));
  const [before, stretch] = [bytes.subarray(0, start), bytes.subarray(start, end)];
  switch (random.pick(['alter', 'alter', 'truncate', 'cut', 'repeat', 'insert', 'insert'])) {
    case 'alter':
      return bytes.length > 0 ? alter(random, bytes) : bytes;
    case 'truncate':
      return before;
    case 'cut':
      return Buffer.concat([before, bytes.subarray(end)]);
    case 'repeat':
      return Buffer.concat([before, stretch, bytes.subarray(start)]);
    case 'insert':
      return Buffer.concat([before, Buffer.from(random.pick(insertions)), bytes.subarray(start)]);
  }
}
