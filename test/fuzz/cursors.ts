import { crc32 } from 'node:zlib';
import type { Random } from '../support/random.js';
import { codeOf, FILES, simulated, type Target, withSystem } from './harness.js';
import { alter, mutate } from './mutate.js';

/** Mostly with a checksum that fits, so that the fields behind it are used. */
function forge(random: Random, cursor: string): string {
  if (random.chance(0.2)) return mutate(random, Buffer.from(cursor)).toString();
  const bytes = alter(random, Buffer.from(cursor, 'base64url'));
  bytes.writeUInt32LE(crc32(bytes.subarray(0, -4), crc32('orders')), bytes.length - 4);
  return bytes.toString('base64url');
}

export const cursors: Target = (seed) =>
  simulated(seed, (world) =>
    withSystem(world, FILES, async (system) => {
      const queue = system.queue('orders');
      const from = forge(world.random, (await queue.subscribe({ maxBatch: 2 }).poll()).cursor);
      try {
        if (world.random.chance(0.5)) await queue.subscribe({ from }).poll();
        else await queue.joinGroup('new', { from }).poll();
        await queue.stats();
        return 'read';
      } catch (error) {
        return codeOf(error, 'CURSOR_INVALID', 'INVALID_REQUEST');
      }
    }),
  );
