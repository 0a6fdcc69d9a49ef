import { SpillwayError } from './errors.js';

/** The version that every stored file starts with. docs/storage.md describes the files. */
export const FORMAT_VERSION = 1;

export function checkFormatVersion(version: number, path: string): void {
  if (version <= FORMAT_VERSION) return;
  throw new SpillwayError(
    'LAYOUT_CHANGED',
    `${path} has format ${version}, and this release reads up to format ${FORMAT_VERSION}. ` +
      'Nothing was changed. Upgrade Spillway. If no newer one has run here, see `spillway verify`.',
  );
}

export function corrupt(path: string, offset: number, problem: string): SpillwayError {
  return new SpillwayError(
    'CORRUPT',
    `${path} is damaged at offset ${offset}: ${problem}. ` +
      'Restore all data from a backup or, outside a cluster, see what is left with `spillway verify`.',
  );
}
