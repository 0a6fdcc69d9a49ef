/** A command's session with a program in another process. */
import type { Socket } from 'node:net';
import { expected, hasCode } from '../../protocols/errors.js';
import { SystemClock } from '../adapters/clock.js';
import { guardLogger } from '../adapters/logger.js';
import { Client } from '../api/client.js';
import { connect } from '../client/connect.js';
import { RemoteLink } from '../client/remote-link.js';
import { SocketLine } from '../client/socket-line.js';
import { describeFailure, Exit, Failure } from './failure.js';
import type { PlaceOptions } from './place.js';
import type { Session } from './session.js';

function sessionOf(client: Client): Session {
  return { client, [Symbol.asyncDispose]: () => client.close() };
}

/** The password is not an option, since every user of a machine can see a command's arguments. */
export async function atUrl(url: string, { user }: PlaceOptions): Promise<Session> {
  const password = process.env['SPILLWAY_PASSWORD'];
  if (password && user === undefined && !url.includes('@'))
    throw new Failure(Exit.usage, 'SPILLWAY_PASSWORD is set, and no user is.', 'Give --user NAME.');
  try {
    return sessionOf(await connect(url, { user, password }));
  } catch (error) {
    if (!hasCode(error, 'UNAUTHENTICATED')) throw error;
    const fix = 'Give --user NAME, and put the password in SPILLWAY_PASSWORD.';
    throw new Failure(Exit.failed, describeFailure(error), fix);
  }
}

/** On the socket of a data directory. Unset if its owner does not answer. */
export async function overSocket(
  socket: Socket,
  dataDir: string,
  timeout: AbortSignal,
): Promise<Session | undefined> {
  const clock = new SystemClock();
  const options = { createConnection: () => socket };
  const destination = { url: 'ws://localhost', name: `the program in ${dataDir}`, options, clock };
  try {
    const link = await RemoteLink.open({
      ...{ clock, logger: guardLogger(undefined), retryTimeoutMs: 0 },
      dial: (listener) => SocketLine.open(destination, listener, timeout),
    });
    return sessionOf(new Client(link));
  } catch (error) {
    // Without a cause, it has answered, and with a refusal.
    if (!timeout.aborted && expected(error).cause === undefined) throw error;
    return undefined;
  }
}
