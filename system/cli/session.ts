/** Reaches a server at its URL, or a data directory: through the program that runs there, or else by opening it. */
import { once } from 'node:events';
import { readdir } from 'node:fs/promises';
import { connect, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { systemCodeOf } from '../../protocols/errors.js';
import { printable } from '../../protocols/text.js';
import { anothersLock, isLockName, withShortPath } from '../adapters/directory-lock.js';
import type { Client } from '../api/client.js';
import { Exit, Failure } from './failure.js';
import { findPlace, noDataDirectory, type Place, type PlaceOptions } from './place.js';
import { Succession } from './succession.js';
import { remark, stderr } from './terminal.js';

/** How long a directory's owner may take to answer, and the pause before asking it again. */
const ANSWER_TIMEOUT_MS = 10_000;
const RETRY_MS = 100;

export interface Session extends AsyncDisposable {
  readonly client: Client;
  /** The system is a command's, this one's or another's, and closes with it. */
  readonly standIn?: boolean | undefined;
}

export interface Needs {
  /** It looks at a running program, so opening the directory would show nothing. */
  readonly running?: boolean;
  /** The queue that it changes, for which it starts as configured. Any other command drops nothing. */
  readonly changes?: string;
  /** It starts no queue, so it makes none, drops no message, and takes any layout. */
  readonly bare?: boolean;
  /** It may be the first to use the directory. */
  readonly creates?: boolean;
  /** It runs for long. If it opens the directory, it answers other commands meanwhile. */
  readonly lasting?: boolean;
}

export async function openSession(options: PlaceOptions, needs: Needs = {}): Promise<Session> {
  if (options.url !== undefined) return (await import('./remote.js')).atUrl(options.url, options);
  const place = await findPlace(options);
  const timeout = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
  for (let attempt = 1; !timeout.aborted; attempt++) {
    const socket = await connectToOwner(place.dataDir);
    const session = await (socket ? join(socket, place, needs, timeout) : open(place, needs));
    if (session) return session;
    if (attempt === 10) remark(`Waiting for the process that has ${place.dataDir}…`);
    await delay(RETRY_MS);
  }
  throw new Failure(
    Exit.unavailable,
    `A process has ${place.dataDir}, and has not answered in ${ANSWER_TIMEOUT_MS / 1000} s.`,
    'It may be starting, stopped or blocked, or be another command that is still at work.',
  );
}

/** Unset if no lock in the directory has a living owner. */
async function connectToOwner(dataDir: string): Promise<Socket | undefined> {
  try {
    for (const name of (await readdir(dataDir)).filter(isLockName)) {
      const socket = await withShortPath(dataDir, name, connectTo).catch((error: unknown) => {
        throw systemCodeOf(error) === 'EACCES' ? anothersLock(dataDir, name) : error;
      });
      if (socket) return socket;
    }
  } catch (error) {
    if (systemCodeOf(error) === 'EACCES') {
      const problem = `${dataDir} belongs to another user.`;
      throw new Failure(Exit.unavailable, `${problem} Run the command as that user.`);
    }
    if (systemCodeOf(error) !== 'ENOENT') throw error;
  }
  return undefined;
}

async function connectTo(path: string): Promise<Socket | undefined> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    // An owner that does not answer yet cuts it off, which the handshake will find.
    return socket.on('error', () => undefined);
  } catch (error) {
    if (systemCodeOf(error) === 'EACCES') throw error;
    return undefined;
  }
}

/** Unset if the owner does not answer. */
async function join(
  socket: Socket,
  place: Place,
  needs: Needs,
  timeout: AbortSignal,
): Promise<Session | undefined> {
  const { overSocket } = await import('./remote.js');
  const { dataDir, config } = place;
  const takeOver = (): Promise<Session | undefined> => open(place, { ...needs, lasting: true });
  const succession =
    config && !needs.running && !needs.bare
      ? new Succession(() => connectToOwner(dataDir), takeOver)
      : undefined;
  return socket.writable ? overSocket(socket, dataDir, timeout, succession) : undefined;
}

/** Unset if another process has taken the directory meanwhile. */
async function open(place: Place, needs: Needs): Promise<Session | undefined> {
  const { dataDir, config } = place;
  // Opening it would make the command a node, and move shards to it.
  if (config?.cluster) {
    throw new Failure(
      Exit.unavailable,
      `No node runs in ${dataDir}.`,
      'Start it, or name a running one with --url.',
    );
  }
  const { isDataDirectory, isVacant } = await import('./stored.js');
  // In this order, a first start that ends between the two does not look like a stranger's files.
  const vacant = await isVacant(dataDir);
  const creating = !(await isDataDirectory(dataDir));
  if (creating && !(config && needs.creates)) throw noDataDirectory(place);
  if (creating && !vacant) {
    throw new Failure(
      Exit.unavailable,
      `${dataDir} is not a data directory, and is not empty.`,
      'Name a data directory, or an empty or a new one.',
    );
  }
  if (needs.running || !config) {
    throw new Failure(
      Exit.unavailable,
      `Nothing runs in ${dataDir}.`,
      needs.running
        ? 'Start the program that uses it, or `spillway serve`.'
        : 'Start the program that uses it, or give its configuration with --config FILE.',
    );
  }
  const { openDirectory } = await import('./own-system.js');
  const { openingConfig } = await import('./opening-config.js');
  const session = await openDirectory(await openingConfig(config, needs), needs.lasting ?? false);
  if (session && creating && (await isDataDirectory(dataDir))) {
    await stderr.print([`Created a data directory at ${printable(dataDir)}.`]);
  }
  if (session && needs.lasting) {
    remark(`Nothing ran in ${dataDir}, so this command holds it until it ends.`);
  }
  return session;
}
