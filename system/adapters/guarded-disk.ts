/**
 * A directory can be deleted, moved or replaced under its owner. Open files would then take writes
 * that no start finds, and paths would lead into somebody else's data. Its lock goes with it, so
 * nothing in a watched directory is opened or changed unless the lock is still at its path.
 */
import { sep } from 'node:path';
import type { Disk } from '../../protocols/ports.js';
import { Guard } from './guard.js';

/** For one system, which has one data directory. */
export function guarded(disk: Disk): Disk {
  let guard: Guard | undefined;
  const guardOf = (path: string): Guard | undefined =>
    guard && path.startsWith(guard.path) && path[guard.path.length] === sep ? guard : undefined;

  function byPath<Rest extends unknown[], Result>(
    operation: (path: string, ...rest: Rest) => Promise<Result>,
  ): typeof operation {
    return async (path, ...rest) => {
      await guardOf(path)?.verify();
      return operation(path, ...rest);
    };
  }

  function opened(path: string, descriptor: number): number {
    guardOf(path)?.add(descriptor);
    return descriptor;
  }

  function closing(descriptor: number): number {
    guard?.delete(descriptor);
    return descriptor;
  }

  function writable(descriptor: number): number {
    if (guard?.lost && guard.has(descriptor)) throw guard.lost;
    return descriptor;
  }

  return {
    ...disk,
    open: byPath(async (path) => opened(path, await disk.open(path))),
    openInline(path) {
      guardOf(path)?.verifyInline();
      return opened(path, disk.openInline(path));
    },
    close: (file) => disk.close(closing(file)),
    closeInline: (file) => disk.closeInline(closing(file)),
    write: async (file, buffers, position) => disk.write(writable(file), buffers, position),
    writeInline(file, buffers, position) {
      if (guard?.overdue && guard.has(file)) guard.verifyInline();
      return disk.writeInline(writable(file), buffers, position);
    },
    sync(file) {
      const verifying = guard?.has(file) ? guard.verifyFile(file) : undefined;
      return verifying ? verifying.then(() => disk.sync(file)) : disk.sync(file);
    },
    truncate: async (file, sizeBytes) => disk.truncate(writable(file), sizeBytes),
    create: byPath(disk.create.bind(disk)),
    rename: byPath(disk.rename.bind(disk)),
    remove: byPath(disk.remove.bind(disk)),
    makeDirectory: byPath(disk.makeDirectory.bind(disk)),
    syncDirectory: byPath(disk.syncDirectory.bind(disk)),
    async lock(directory, watched) {
      const lock = await disk.lock(directory);
      if (!lock || !watched) return lock;
      return (guard = new Guard(lock, () => (guard = undefined)));
    },
  };
}
