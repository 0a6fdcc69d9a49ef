/** Each process spills into a private directory, with a socket in it that shows it to be alive. */
import { randomBytes } from 'node:crypto';
import { lstat, mkdir, readdir, rename, rm, statfs } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Claim } from '../../protocols/ports.js';
import { type Beacon, isAlive, isLockName, lightBeacon } from './directory-lock.js';

const DIRECTORY_NAME = /^spillway-\d+-[0-9a-f]{12}$/;
const TMPFS_MAGIC = 0x01021994;

/** Spilling to tmpfs would free no memory. */
async function resolveRoot(root: string): Promise<string> {
  if (root !== '') return root;
  return (await statfs(tmpdir())).type === TMPFS_MAGIC ? '/var/tmp' : tmpdir();
}

export async function claimScratch(configuredRoot: string): Promise<Claim> {
  const root = await resolveRoot(configuredRoot);
  await mkdir(root, { recursive: true });
  const path = join(root, `spillway-${process.pid}-${randomBytes(6).toString('hex')}`);
  // It gets the name that sweepers look for only once its socket listens.
  const unnamed = `${path}.new`;
  await mkdir(unnamed, { mode: 0o700 });
  let beacon: Beacon | undefined;
  const release = async (directory: string): Promise<void> => {
    await beacon?.close();
    await rm(directory, { recursive: true, force: true });
  };
  try {
    beacon = await lightBeacon(unnamed);
    await rename(unnamed, path);
  } catch (error) {
    await release(unnamed);
    throw error;
  }
  return { path, release: () => release(path) };
}

async function removeIfDead(path: string): Promise<void> {
  const stats = await lstat(path);
  if (!stats.isDirectory() || stats.uid !== process.getuid?.()) return;
  const names = await readdir(path);
  const socket = names.find(isLockName);
  if (!socket || (await isAlive(path, socket))) return;
  // The socket goes last: it is what marks the directory as ours if this is interrupted.
  for (const name of names) if (name.endsWith('.part')) await rm(join(path, name), { force: true });
  await rm(path, { recursive: true, force: true });
}

/** A root that cannot be listed has nothing to sweep, and another process may be sweeping too. */
export async function sweepScratch(configuredRoot: string): Promise<void> {
  const root = await resolveRoot(configuredRoot);
  const names = await readdir(root).catch((): string[] => []);
  for (const name of names.filter((one) => DIRECTORY_NAME.test(one))) {
    await removeIfDead(join(root, name)).catch(() => undefined);
  }
}
