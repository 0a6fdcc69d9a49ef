/** Temporary directories, all on one real disk. */

import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const TMPFS_MAGIC = 0x01021994;

export function defaultScratchParent(): string {
  return statfsSync(tmpdir()).type === TMPFS_MAGIC ? '/var/tmp' : tmpdir();
}

/** Runs `use` in a new directory, which goes when `use` ends or the process exits. */
export async function inScratch<T>(
  parent: string,
  use: (directory: string) => Promise<T>,
): Promise<T> {
  const directory = mkdtempSync(join(parent, 'spillway-bench-'));
  const remove = (): void => rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  process.once('exit', remove);
  try {
    return await use(directory);
  } finally {
    process.off('exit', remove);
    remove();
  }
}

/** `cp` keeps holes and a stale lock socket; `sync` keeps the copy's write-back out of the trial. */
export function copyContents(source: string, destination: string): void {
  execFileSync('cp', ['-a', `${source}/.`, destination]);
  execFileSync('sync');
}
