/**
 * A directory can be deleted, moved or replaced under its owner. Open files would then take writes
 * that no start finds, and paths would lead into somebody else's data. Its lock goes with it, so
 * nothing in a watched directory is opened or changed unless the lock is still at its path.
 */
import { sep } from 'node:path';
import type { Disk } from '../../protocols/ports.js';
import { Guard } from './guard.js';

export function guarded(disk: Disk): Disk {
  let guards: readonly Guard[] = [];
  const guardOf = (path: string): Guard | undefined =>
    guards.find((guard) => path.startsWith(guard.path) && path[guard.path.length] === sep);

  function byPath<Rest extends unknown[], Result>(
    operation: (path: string, ...rest: Rest) => Promise<Result>,
  ): typeof operation {
    return async (path, ...rest) => {
      await guardOf(path)?.verify();
      return operation(path, ...rest);
    };
  }

  function opened(guard: Guard | undefined, descriptor: number): number {
    guard?.add(descriptor);
    return descriptor;
  }

  function closing(descriptor: number): number {
    for (const guard of guards) guard.delete(descriptor);
    return descriptor;
  }

  function writable(descriptor: number): number {
    for (const guard of guards) if (guard.lost && guard.has(descriptor)) throw guard.lost;
    return descriptor;
  }

  return {
    ...disk,
    open: byPath(async (path) => opened(guardOf(path), await disk.open(path))),
    openInline(path) {
      const guard = guardOf(path);
      guard?.verifyInline();
      return opened(guard, disk.openInline(path));
    },
    close: (file) => disk.close(closing(file)),
    closeInline: (file) => disk.closeInline(closing(file)),
    write: async (file, buffers, position) => disk.write(writable(file), buffers, position),
    writeInline(file, buffers, position) {
      for (const guard of guards) if (guard.overdue && guard.has(file)) guard.verifyInline();
      return disk.writeInline(writable(file), buffers, position);
    },
    sync(file) {
      const verifying = guards.find((guard) => guard.has(file))?.verifyFile(file);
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
      const guard = new Guard(lock, () => (guards = guards.filter((one) => one !== guard)));
      guards = [...guards, guard];
      return guard;
    },
  };
}
