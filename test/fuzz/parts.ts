import assert from 'node:assert/strict';
import type { Directory } from '../simulation/world/directory.js';
import { SCRATCH } from '../simulation/world/disk.js';
import type { File } from '../simulation/world/file.js';
import type { World } from '../simulation/world/world.js';
import type { Spillway } from '../../system/index.js';
import { codeOf, simulated, type Target, withSystem } from './harness.js';
import { mutate } from './mutate.js';

async function damagePart({ random, disk }: World, system: Spillway): Promise<string> {
  const store = system.spill.open('fuzz');
  const blobs = [0, 1, 2, 3].map((id) =>
    Buffer.alloc(random.int(1, 300), `${id}:${random.uint32()}`),
  );
  await Promise.all(blobs.map((blob, id) => store.put(id, blob)));

  const [directory] = (disk.find(SCRATCH) as Directory).entries.values();
  const part = [...(directory as Directory).entries.values()][0] as File;
  const damaged = Buffer.from(mutate(random, part.content));
  part.truncate(0);
  part.write(damaged, 0);

  let outcome = 'intact';
  const check = (blob: Buffer, id: number): Promise<unknown> =>
    store.take(id).then(
      (found) => assert.deepEqual(found, blob),
      (error: unknown) => (outcome = codeOf(error, 'CORRUPT')),
    );
  await Promise.all(blobs.map(check));
  return outcome;
}

/** Damage to a spill part: each blob comes back exactly, or is `CORRUPT`. */
export const parts: Target = (seed) =>
  simulated(seed, (world) =>
    withSystem(world, new Map(), (system) => damagePart(world, system), {}),
  );
