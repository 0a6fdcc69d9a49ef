import fs from 'node:fs';
import { lstat } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { performance } from 'node:perf_hooks';
import { promisify } from 'node:util';
import { SpillwayError, systemCodeOf } from '../../protocols/errors.js';
import { LOCK_CHECK_MS } from '../../protocols/limits.js';
import type { Claim } from '../../protocols/ports.js';

/** Inline opens come by the thousand, and share one look for this long. */
const FRESH_MS = 10;

const fstat = promisify(fs.fstat);

/** A locked directory that watches whether its lock and its open files are still there. */
export class Guard implements Claim {
  readonly path: string;
  lost: SpillwayError | undefined = undefined;
  /** A look waits for a busy thread pool, which inline writes do not. */
  overdue = false;
  readonly #lockFile: NonNullable<Claim['lockFile']>;
  /** By descriptor: when the open file was last seen to have a name. */
  readonly #seenAtMs: (number | undefined)[] = [];
  readonly #timer = setInterval(() => this.#tick(), LOCK_CHECK_MS).unref();
  #looking: Promise<void> | undefined;
  #lookedAtMs = -Infinity;

  constructor(
    private readonly lock: Claim,
    private readonly onRelease: () => void,
  ) {
    this.path = lock.path;
    this.#lockFile = lock.lockFile!;
  }

  answer(onCaller: (socket: Socket) => void): void {
    this.lock.answer?.(onCaller);
  }

  release(): Promise<void> {
    clearInterval(this.#timer);
    this.onRelease();
    return this.lock.release();
  }

  /** It has just been opened, after a `verify`. */
  add(descriptor: number): void {
    this.#seenAtMs[descriptor] = this.#lookedAtMs;
  }

  delete(descriptor: number): void {
    this.#seenAtMs[descriptor] = undefined;
  }

  has(descriptor: number): boolean {
    return this.#seenAtMs[descriptor] !== undefined;
  }

  async verify(): Promise<void> {
    await this.#look();
    if (this.lost) throw this.lost;
  }

  verifyInline(): void {
    if (performance.now() - this.#lookedAtMs > FRESH_MS)
      this.#note(fs.lstatSync(this.#lockFile.path, { throwIfNoEntry: false }));
    if (this.lost) throw this.lost;
  }

  /** Finds a single file that was deleted. To look at every sync would slow `fsync` by a tenth. */
  verifyFile(descriptor: number): Promise<void> | undefined {
    const nowMs = performance.now();
    if (nowMs - this.#seenAtMs[descriptor]! < LOCK_CHECK_MS) return undefined;
    return fstat(descriptor).then(async ({ nlink }) => {
      if (nlink === 0) {
        // If the whole directory is gone, that is the cause to give.
        await this.verify();
        throw new Error('it has been deleted');
      }
      this.#seenAtMs[descriptor] = nowMs;
    });
  }

  #tick(): void {
    this.overdue = this.#looking !== undefined;
    void this.#look();
  }

  #look(): Promise<void> {
    const onFailure = (error: unknown): void => {
      // A disk that fails proves nothing.
      if (['ENOENT', 'ENOTDIR'].includes(systemCodeOf(error) ?? '')) this.#note(undefined);
    };
    return (this.#looking ??= lstat(this.#lockFile.path)
      .then((found) => this.#note(found), onFailure)
      .finally(() => (this.#looking = undefined)));
  }

  /** A copy of the directory has a lock of the same name. */
  #note(found: fs.Stats | undefined): void {
    this.#lookedAtMs = performance.now();
    this.overdue = false;
    const inPlace = found?.ino === this.#lockFile.inode;
    this.lost = inPlace ? undefined : (this.lost ?? lostDirectory(this.path));
  }
}

function lostDirectory(path: string): SpillwayError {
  const problem = `${path} or its lock was deleted, moved or replaced while it was in use, so nothing more is stored.`;
  return new SpillwayError('IO_ERROR', `${problem} Move it back, or restart the program.`);
}
