/** File operations that the system does itself, beside the actors. */
import { portError } from '../protocols/errors.js';
import type { Disk } from '../protocols/ports.js';

/** Makes a port's failure an expected one. `action` completes "Could not …". */
export function onDisk<Result>(action: string, work: Promise<Result>): Promise<Result> {
  return work.catch((error: unknown) => {
    throw portError(action, error);
  });
}

export async function withFile(
  disk: Disk,
  path: string,
  work: (descriptor: number) => Promise<void>,
): Promise<void> {
  const descriptor = await disk.open(path);
  await work(descriptor).finally(() => disk.close(descriptor));
}

/** The file's entry in its directory is left to the caller to sync. */
export async function writeSynced(disk: Disk, path: string, content: Uint8Array): Promise<void> {
  await disk.create(path, content);
  await withFile(disk, path, (descriptor) => disk.sync(descriptor));
}
