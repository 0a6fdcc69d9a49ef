import { randomInt } from 'node:crypto';
import type { Ports } from '../../protocols/ports.js';
import { SystemClock } from './clock.js';
import { systemDisk } from './disk.js';
import { guarded } from './guarded-disk.js';

/** The real clock, disk, index and randomness. */
export function systemPorts(): Ports {
  return {
    clock: new SystemClock(),
    disk: guarded(systemDisk),
    // Imported here, so that a program that only spills never loads LMDB.
    openIndex: async (directory, options) =>
      (await import('./lmdb-index.js')).openLmdbIndex(directory, options),
    random: () => randomInt(2 ** 32),
  };
}
