/** A system that a command starts for itself, where nothing runs. */
import { OWNER } from '../../actors/gateway/access.js';
import type { Config } from '../../config/index.js';
import { hasCode } from '../../protocols/errors.js';
import type { Logger } from '../../protocols/ports.js';
import { Client } from '../api/client.js';
import { GuestLink } from '../api/guest-link.js';
import { start } from '../start.js';
import type { Session } from './session.js';
import { warn } from './terminal.js';

const logger: Logger = {
  info: () => undefined,
  warn: () => undefined,
  error: (_fields, message) => warn(message),
};

/**
 * Unset if the directory is locked. Unless the system is `lasting`, other commands wait for it to
 * close, since it could close in the middle of their work.
 */
export async function openDirectory(
  config: Config,
  lasting: boolean,
): Promise<Session | undefined> {
  let spillway;
  try {
    // The address is the real program's.
    const unlisted = Object.entries(config).filter(([key]) => key !== 'listen');
    spillway = await start(Object.fromEntries(unlisted), { logger });
  } catch (error) {
    if (hasCode(error, 'DATA_DIR_LOCKED')) return undefined;
    throw error;
  }
  spillway.system.standIn = true;
  if (!lasting) spillway.system.onCaller = (socket) => void socket.destroy();
  const client = new Client(new GuestLink(spillway.system, OWNER));
  return { client, standIn: true, [Symbol.asyncDispose]: () => spillway.close() };
}
