import { randomInt } from 'node:crypto';
import { messageOf, SpillwayError } from '../../protocols/errors.js';
import type { Ports } from '../../protocols/ports.js';
import { SystemClock } from './clock.js';
import { systemDisk } from './disk.js';
import { guarded } from './guarded-disk.js';

function notInstalled(cause: unknown): never {
  const problem = `The package lmdb could not be loaded: ${messageOf(cause).split('\n', 1)[0]}`;
  const fix = 'Install optional dependencies too, on the platform that runs the program.';
  throw new SpillwayError('CONFIG_INVALID', `${problem}. ${fix}`, { cause });
}

/** The real clock, disk, index and randomness. */
export function systemPorts(): Ports {
  return {
    clock: new SystemClock(),
    disk: guarded(systemDisk),
    // Imported here, so that a program that only spills never loads LMDB.
    openIndex: async (directory, options) =>
      (await import('./lmdb-index.js').catch(notInstalled)).openLmdbIndex(directory, options),
    random: () => randomInt(2 ** 32),
  };
}
