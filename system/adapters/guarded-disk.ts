/**
 * A directory can be deleted, moved or replaced under its owner. Open files would then take writes
 * that no start finds, and paths would lead into somebody else's data. Its lock goes with it, so
 * nothing in a locked directory is opened or changed unless the lock is still at its path.
 */
import { sep } from 'node:path';
import { SpillwayError } from '../../protocols/errors.js';
import { LOCK_CHECK_MS } from '../../protocols/limits.js';
import type { Claim, Disk } from '../../protocols/ports.js';

/** An inline open cannot wait for a check, and goes by the last one for this long. */
const FRESH_MS = 50;

class Guard implements Claim {
  readonly path: string;
  readonly descriptors = new Set<number>();
  lost: SpillwayError | undefined;
  #checkedAtMs = -Infinity;
  #checking: Promise<void> | undefined;
  readonly #timer = setInterval(() => void this.#check(), LOCK_CHECK_MS).unref();

  constructor(
    private readonly lock: Claim,
    private readonly onRelease: () => void,
  ) {
    this.path = lock.path;
  }

  answer(onCaller: Parameters<NonNullable<Claim['answer']>>[0]): void {
    this.lock.answer?.(onCaller);
  }

  release(): Promise<void> {
    clearInterval(this.#timer);
    this.onRelease();
    return this.lock.release();
  }

  get fresh(): boolean {
    return !this.lost && performance.now() - this.#checkedAtMs < FRESH_MS;
  }

  async verify(): Promise<void> {
    await this.#check();
    if (this.lost) throw this.lost;
  }

  #check(): Promise<void> {
    return (this.#checking ??= this.lock.isInPlace!().then((inPlace) => {
      this.#checking = undefined;
      this.#checkedAtMs = performance.now();
      this.lost = inPlace ? undefined : (this.lost ?? lostDirectory(this.path));
    }));
  }
}

function lostDirectory(path: string): SpillwayError {
  const problem = `${path} or its lock was deleted, moved or replaced while it was in use, so nothing more is stored.`;
  return new SpillwayError('IO_ERROR', `${problem} Move it back, or restart the program.`);
}

export function guarded(disk: Disk): Disk {
  let guards: readonly Guard[] = [];
  const guardOf = (path: string): Guard | undefined =>
    guards.find((guard) => path.startsWith(guard.path + sep));

  function byPath<Rest extends unknown[], Result>(
    operation: (path: string, ...rest: Rest) => Promise<Result>,
  ): typeof operation {
    return async (path, ...rest) => {
      await guardOf(path)?.verify();
      return operation(path, ...rest);
    };
  }

  function opened(path: string, descriptor: number): number {
    guardOf(path)?.descriptors.add(descriptor);
    return descriptor;
  }

  function closing(descriptor: number): number {
    for (const { descriptors } of guards) descriptors.delete(descriptor);
    return descriptor;
  }

  function writable(descriptor: number): number {
    for (const { lost, descriptors } of guards) if (lost && descriptors.has(descriptor)) throw lost;
    return descriptor;
  }

  return {
    ...disk,
    open: byPath(async (path) => opened(path, await disk.open(path))),
    openInline(path) {
      if (guardOf(path)?.fresh === false) throw new Error('the lock has to be checked first');
      return opened(path, disk.openInline(path));
    },
    close: (file) => disk.close(closing(file)),
    closeInline: (file) => disk.closeInline(closing(file)),
    write: async (file, buffers, position) => disk.write(writable(file), buffers, position),
    writeInline: (file, buffers, position) => disk.writeInline(writable(file), buffers, position),
    truncate: async (file, sizeBytes) => disk.truncate(writable(file), sizeBytes),
    create: byPath(disk.create.bind(disk)),
    rename: byPath(disk.rename.bind(disk)),
    remove: byPath(disk.remove.bind(disk)),
    makeDirectory: byPath(disk.makeDirectory.bind(disk)),
    async lock(directory) {
      const lock = await disk.lock(directory);
      if (!lock) return undefined;
      const guard = new Guard(lock, () => (guards = guards.filter((one) => one !== guard)));
      guards = [...guards, guard];
      return guard;
    },
  };
}
