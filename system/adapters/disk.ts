import fs from 'node:fs';
import { mkdir, readdir, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type { DirectoryEntry, Disk } from '../../protocols/ports.js';
import { isLockName, lockToWrite } from './directory-lock.js';
import { claimScratch, sweepScratch } from './scratch.js';

// Plain descriptors, because a FileHandle cannot be written to inline.
const openFile = promisify(fs.open);
const closeFile = promisify(fs.close);
const writev = promisify(fs.writev);
const read = promisify(fs.read);

/** Nearly every append is one buffer, for which the plain call is cheaper. */
function writeInline(file: number, buffers: readonly Uint8Array[], position: number): number {
  if (buffers.length !== 1) return fs.writevSync(file, buffers, position);
  return fs.writeSync(file, buffers[0]!, 0, buffers[0]!.length, position);
}

/** A file or a directory. Under Yarn's Plug'n'Play, a FileHandle cannot sync. */
export async function syncPath(path: string): Promise<void> {
  const descriptor = await openFile(path, 'r');
  await promisify(fs.fsync)(descriptor).finally(() => closeFile(descriptor));
}

/** Each new directory is an entry in its parent, which has to be synced to survive power loss. */
async function makeDirectory(path: string): Promise<void> {
  const outermost = await mkdir(path, { recursive: true, mode: 0o700 });
  if (!outermost) return;
  for (let created = path; created.length >= outermost.length; created = dirname(created)) {
    await syncPath(dirname(created));
  }
}

async function list(directory: string): Promise<DirectoryEntry[]> {
  const entries: DirectoryEntry[] = [];
  for (const name of await readdir(directory)) {
    // A rival's lock may come and go in between.
    if (!isLockName(name))
      entries.push({ name, sizeBytes: (await stat(join(directory, name))).size });
  }
  return entries;
}

function realPath(path: string): Promise<string> {
  return realpath(path).catch(async () => join(await realPath(dirname(path)), basename(path)));
}

export const systemDisk: Disk = {
  open: (path) => openFile(path, 'r+'),
  openInline: (path) => fs.openSync(path, 'r+'),
  close: closeFile,
  closeInline: fs.closeSync,
  write: async (file, buffers, position) => (await writev(file, buffers, position)).bytesWritten,
  writeInline,
  read: async (file, into, position) =>
    (await read(file, into, 0, into.length, position)).bytesRead,
  readInline: (file, into, position) => fs.readSync(file, into, 0, into.length, position),
  sync: promisify(fs.fdatasync),
  truncate: promisify(fs.ftruncate),

  create: (path, content) => writeFile(path, content, { mode: 0o600 }),
  readFile: (path) => readFile(path),
  rename,
  remove: (path) => rm(path, { recursive: true, force: true }),
  makeDirectory,
  list,
  syncDirectory: syncPath,
  realPath,

  lock: lockToWrite,
  claimScratch,
  sweepScratch,
};
