/**
 * A listening Unix socket is a lock that dies with its process. Each contender listens on a socket
 * of its own and then probes the others, so of two that race, at least one sees the other.
 */
import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chmod, lstat, mkdtemp, readdir, rm, stat, symlink } from 'node:fs/promises';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { SpillwayError, systemCodeOf } from '../../protocols/errors.js';
import { QUEUES } from '../../protocols/files.js';
import { MAX_LOCAL_CONNECTIONS } from '../../protocols/limits.js';
import type { Claim } from '../../protocols/ports.js';

const SOCKET_NAME = /^lock-[0-9a-f]{12}$/;
/** macOS allows 103 bytes and Linux 107, and both cut a longer path off in silence. */
const MAX_SOCKET_PATH_BYTES = 103;
/** Racers that saw each other both step back, and try again after a random pause. */
const ATTEMPTS = 5;
const MAX_PAUSE_MS = 30;

export function isLockName(name: string): boolean {
  return SOCKET_NAME.test(name);
}

/** Calls `use` with a path to the socket that is short enough. */
export async function withShortPath<Result>(
  directory: string,
  name: string,
  use: (path: string) => Promise<Result>,
): Promise<Result> {
  const path = join(directory, name);
  if (Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES) return use(path);
  const shortcuts = await mkdtemp('/tmp/spillway.link-');
  try {
    await symlink(directory, join(shortcuts, 'to'));
    return await use(join(shortcuts, 'to', name));
  } finally {
    await rm(shortcuts, { recursive: true, force: true });
  }
}

export function anothersLock(directory: string, name: string): SpillwayError {
  const problem = `${join(directory, name)} is another user's lock, and only that user can tell whether its process lives.`;
  return new SpillwayError('DATA_DIR_LOCKED', `${problem} If none runs there, delete the file.`);
}

/** Anything but a refusal counts as alive: a frozen owner's backlog may be full. */
export function isAlive(directory: string, name: string): Promise<boolean> {
  return withShortPath(directory, name, async (path) => {
    const socket = connect(path);
    try {
      await once(socket, 'connect');
      return true;
    } catch (error) {
      if (systemCodeOf(error) === 'EACCES') throw anothersLock(directory, name);
      return !['ECONNREFUSED', 'ENOENT'].includes(systemCodeOf(error) ?? '');
    } finally {
      socket.destroy();
    }
  });
}

export interface Beacon {
  readonly name: string;
  /** Until this is called, whoever connects is cut off at once. */
  readonly answer: (onCaller: (socket: Socket) => void) => void;
  /** Stops listening. The caller removes the socket's file, which may have moved. */
  close(): Promise<void>;
}

/** Listens in a directory, to show that this process lives. */
export async function lightBeacon(directory: string): Promise<Beacon> {
  const name = `lock-${randomBytes(6).toString('hex')}`;
  const callers = new Set<Socket>();
  let greet: ((socket: Socket) => void) | undefined;
  const server: Server = createServer((socket) => {
    if (!greet) return void socket.destroy();
    callers.add(socket);
    socket.on('error', () => undefined).once('close', () => callers.delete(socket));
    greet(socket.unref());
  });
  server.maxConnections = MAX_LOCAL_CONNECTIONS;
  await withShortPath(directory, name, (path) =>
    once(server.listen({ path, exclusive: true }), 'listening'),
  );
  // A probe that could not be accepted has still seen the socket alive.
  server.on('error', () => undefined).unref();
  const close = (): Promise<void> =>
    new Promise((resolve) => {
      server.close(() => resolve());
      for (const socket of callers) socket.destroy();
    });
  return { name, answer: (onCaller) => void (greet = onCaller), close };
}

async function isAlone(directory: string, own: string): Promise<boolean> {
  const names = (await readdir(directory)).filter(isLockName);
  for (const name of names.filter((one) => one !== own)) {
    if (await isAlive(directory, name)) return false;
    await rm(join(directory, name), { force: true });
  }
  // A rival may have taken ours for a dead one in the moment before it listened.
  return (await readdir(directory)).includes(own);
}

export async function lockDirectory(directory: string): Promise<Claim | undefined> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (attempt > 0) await delay(randomInt(MAX_PAUSE_MS));
    const beacon = await lightBeacon(directory);
    const socket = join(directory, beacon.name);
    const release = async (): Promise<void> => {
      await beacon.close();
      await rm(socket, { force: true });
    };
    try {
      if (await isAlone(directory, beacon.name)) {
        await chmod(socket, 0o600);
        const lockFile = { path: socket, inode: (await lstat(socket)).ino };
        return { path: directory, release, answer: beacon.answer, lockFile };
      }
    } catch (error) {
      await release();
      throw error;
    }
    await release();
  }
  return undefined;
}

/**
 * What root writes in another user's directory, that user could not open. The lock shows whose a new
 * file is: a mount may give root's to somebody else.
 */
export async function lockToWrite(directory: string): Promise<Claim | undefined> {
  const lock = await lockDirectory(directory);
  if (!lock) return undefined;
  const [writer, owner] = await Promise.all(
    [lock.lockFile!.path, join(directory, QUEUES)].map((path) => stat(path).catch(() => undefined)),
  );
  if (writer?.uid !== 0 || !owner?.uid) return lock;
  await lock.release();
  const problem = `${directory} belongs to another user, who could not open the files that root would write.`;
  const fix = `Run as that user (sudo -u '#${owner.uid}' …), or give all of it to root.`;
  throw new SpillwayError('FORBIDDEN', `${problem} ${fix}`);
}
