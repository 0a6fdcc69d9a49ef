import { mkdir, rm, statfs, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { open, type RootDatabase } from 'lmdb';
import { messageOf, SpillwayError } from '../../protocols/errors.js';
import { KiB, RESERVE_BYTES } from '../../protocols/limits.js';
import type { Index, IndexEntry } from '../../protocols/ports.js';
import { checkedValue, withChecksum } from './index-values.js';
import { isSafeToOpen, PAGE_BYTES } from './lmdb-check.js';

/** Keys that one transaction removes. They are listed on the event loop. */
const REMOVAL_KEYS = 2000;
/** A transaction copies the branches and the free list that it touches. */
const TRANSACTION_SLACK_BYTES = 256 * KiB;
/** LMDB's table of readers fits in this. */
const LOCK_FILE_BYTES = 3 * PAGE_BYTES;
/** The character after '/': `path + AFTER` follows every key under `path/`. */
const AFTER = '0';

const keyBytes = (key: string): Buffer => Buffer.from(key, 'latin1');

async function checkSpace(directory: string, neededBytes: number): Promise<void> {
  // If the index is deleted, the open file serves on, and the next start rebuilds it.
  const { bavail, bsize } = await statfs(directory).catch(() => statfs(dirname(directory)));
  if (bavail * bsize >= neededBytes) return;
  const problem = `the disk of ${directory} is too full for the index`;
  throw Object.assign(new Error(problem), { code: 'ENOSPC' });
}

class LmdbIndex implements Index {
  /** Bytes of the transactions that are under way. */
  #pendingBytes = 0;

  constructor(
    private readonly directory: string,
    private readonly database: RootDatabase<Buffer, Buffer>,
  ) {}

  get(key: string): Buffer | undefined {
    const stored = this.database.getBinaryFast(keyBytes(key));
    return stored && checkedValue(key, stored);
  }

  put(entries: readonly IndexEntry[]): Promise<void> {
    // Nothing may throw within the batch: it would commit what came before.
    const encoded = entries.map(([key, value]) => ({
      key: keyBytes(key),
      stored: withChecksum(key, value),
    }));
    const sizeBytes = encoded.reduce((sum, { stored }) => sum + stored.length + PAGE_BYTES, 0);
    return this.#commit(sizeBytes, () => {
      for (const { key, stored } of encoded) void this.database.put(key, stored);
    });
  }

  children(path: string): string[] {
    const names = new Set<string>();
    for (let from = `${path}/`; ;) {
      const [key] = this.#keys(from, path + AFTER, 1);
      const name = key?.toString('latin1', path.length + 1).split('/')[0];
      // A damaged key may be out of order, and would come up again.
      if (name === undefined || names.has(name)) return [...names];
      names.add(name);
      from = `${path}/${name}${AFTER}`;
    }
  }

  async removeAll(path: string): Promise<void> {
    for (let from = `${path}/`, more = true; more;) {
      const keys = this.#keys(from, path + AFTER, REMOVAL_KEYS);
      if (keys.length === 0) return;
      await this.#commit(0, () => {
        for (const key of keys) void this.database.remove(key);
      });
      const last = keys.at(-1)!.toString('latin1');
      more = keys.length === REMOVAL_KEYS && last > from;
      from = last;
    }
  }

  close(): Promise<void> {
    return this.database.close();
  }

  #keys(from: string, end: string, limit: number): Buffer[] {
    return [...this.database.getKeys({ start: keyBytes(from), end: keyBytes(end), limit })];
  }

  /** LMDB takes a full disk badly, so it stops early, and leaves the reserve to the journals. */
  async #commit(sizeBytes: number, operations: () => void): Promise<void> {
    this.#pendingBytes += sizeBytes;
    try {
      await checkSpace(
        this.directory,
        this.#pendingBytes + TRANSACTION_SLACK_BYTES + RESERVE_BYTES,
      );
      await this.database.batch(operations);
    } catch (error) {
      // lmdb rejects this second promise as well, with nobody listening.
      (error as { commitError?: Promise<never> }).commitError?.catch(() => undefined);
      throw error;
    } finally {
      this.#pendingBytes -= sizeBytes;
    }
  }
}

export async function openLmdbIndex(
  directory: string,
  { disposable } = { disposable: false },
): Promise<Index> {
  const sound = await isSafeToOpen(join(directory, 'data.mdb'));
  if (!sound) {
    await rm(directory, { recursive: true, force: true });
    await mkdir(directory, { recursive: true, mode: 0o700 });
    await checkSpace(directory, TRANSACTION_SLACK_BYTES);
  }
  // The old lock file may be damaged too. LMDB would map a sparse one: SIGBUS on a full disk.
  await writeFile(join(directory, 'lock.mdb'), Buffer.alloc(LOCK_FILE_BYTES));
  return new LmdbIndex(directory, openDatabase(directory, disposable));
}

function openDatabase(directory: string, disposable: boolean): RootDatabase<Buffer, Buffer> {
  try {
    return open<Buffer, Buffer>(directory, {
      noSubdir: false,
      encoding: 'binary',
      keyEncoding: 'binary',
      pageSize: PAGE_BYTES,
      // With either of these, a full disk raises an unhandled rejection or stalls `close`.
      eventTurnBatching: false,
      overlappingSync: false,
      noSync: disposable,
    });
  } catch (cause) {
    // LMDB fills a blank lock file in, unless another process holds it.
    if (!/MDB_INVALID.*setup locks/.test(messageOf(cause))) throw cause;
    const problem = `Another process has ${directory} open, though its lock is gone.`;
    throw new SpillwayError('DATA_DIR_LOCKED', `${problem} Stop that process.`, { cause });
  }
}
