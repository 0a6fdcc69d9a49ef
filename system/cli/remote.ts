/** A command's session with a program in another process. */
import type { Socket } from 'node:net';
import { expected, hasCode } from '../../protocols/errors.js';
import { RETRY_TIMEOUT_MS } from '../../protocols/limits.js';
import type { Logger } from '../../protocols/ports.js';
import { SystemClock } from '../adapters/clock.js';
import { guardLogger } from '../adapters/logger.js';
import { Client } from '../api/client.js';
import { connect } from '../client/connect.js';
import type { Line, LineListener } from '../client/line.js';
import { RemoteLink } from '../client/remote-link.js';
import { SocketLine } from '../client/socket-line.js';
import { describeFailure, Exit, Failure } from './failure.js';
import type { PlaceOptions } from './place.js';
import type { Session } from './session.js';
import type { Succession } from './succession.js';
import { remark, warn } from './terminal.js';

/** It hears only of the connection, whose loss a command would sit out in silence. */
const logger: Logger = {
  info: (_fields, message) => remark(message),
  warn: (_fields, message) => warn(message),
  error: (_fields, message) => warn(message),
};

/** The password is not an option, since every user of a machine can see a command's arguments. */
export async function atUrl(urls: readonly string[], { user }: PlaceOptions): Promise<Session> {
  const password = process.env['SPILLWAY_PASSWORD'];
  if (password && user === undefined && !urls.every((url) => url.includes('@')))
    throw new Failure(Exit.usage, 'SPILLWAY_PASSWORD is set, and no user is.', 'Give --user NAME.');
  try {
    const client = await connect(urls.length > 1 ? urls : urls[0]!, { user, password, logger });
    return { client, [Symbol.asyncDispose]: () => client.close() };
  } catch (error) {
    if (!hasCode(error, 'UNAUTHENTICATED')) throw error;
    const fix = 'Give --user NAME, and put the password in SPILLWAY_PASSWORD.';
    throw new Failure(Exit.failed, describeFailure(error), fix);
  }
}

/** On the socket of a data directory. Unset if its owner does not answer. */
export async function overSocket(
  first: Socket,
  dataDir: string,
  timeout: AbortSignal,
  succession: Succession | undefined,
): Promise<Session | undefined> {
  const clock = new SystemClock();
  const name = `the program in ${dataDir}`;
  let link: RemoteLink | undefined;
  const dial = async (listener: LineListener, given: AbortSignal): Promise<Line> => {
    const [socket, signal] = link ? [await succession!.next(), given] : [first, timeout];
    if (given.aborted) socket.destroy();
    const options = { createConnection: () => socket };
    return SocketLine.open({ url: 'ws://localhost', name, options, clock }, listener, signal);
  };
  try {
    link = await RemoteLink.open({
      ...{ clock, dial, logger: guardLogger(undefined), retryTimeoutMs: RETRY_TIMEOUT_MS },
      // A program that has gone may be restarting, and must not find its directory taken.
      isLast: ({ standIn }) => !(standIn && succession),
    });
    const client = new Client(link);
    const close = (): Promise<void> => client.close().finally(() => succession?.close());
    return { client, standIn: link.listing.standIn, [Symbol.asyncDispose]: close };
  } catch (error) {
    // Without a cause, it has answered, and with a refusal.
    if (!timeout.aborted && expected(error).cause === undefined) throw error;
    return undefined;
  }
}
