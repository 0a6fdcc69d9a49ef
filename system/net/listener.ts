/** The HTTP server at `listen`. Like the rest of an idle system, it does not keep the process alive. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { formatAddress, isLoopback } from '../../config/listen.js';
import type { ListenAddress } from '../../config/settings.js';
import { messageOf, SpillwayError } from '../../protocols/errors.js';
import type { ActorSystem } from '../actor-system.js';
import { send, textReply } from './page/reply.js';
import { pathOf, serve } from './page/routes.js';

/** Each takes one of the host's descriptors. A browser opens six. */
const MAX_CONNECTIONS = 128;

const FOREIGN_HOST = textReply(403, 'Ask for this page as localhost or by a loopback address.');

/**
 * A web site can point its own name at 127.0.0.1, and then read what is served there. Any port
 * passes, since a tunnel has its own.
 */
function namesLoopback(host = ''): boolean {
  return isLoopback(host.replace(/:\d+$/, ''));
}

function listenError(address: ListenAddress, cause: unknown): SpillwayError {
  const inUse = (cause as NodeJS.ErrnoException).code === 'EADDRINUSE';
  const problem = inUse ? 'the port is in use' : messageOf(cause);
  const fix = 'Set listen to another address, or to port 0 for any free port.';
  const message = `Could not listen on ${formatAddress(address)}: ${problem}. ${fix}`;
  return new SpillwayError('CONFIG_INVALID', message, { cause });
}

/** Resolves to the URL. It serves until the system has closed, so a slow close can be looked into. */
export async function listen(system: ActorSystem, address: ListenAddress): Promise<string> {
  const server = createServer((request, response) => {
    if (!namesLoopback(request.headers.host)) return send(response, FOREIGN_HOST);
    void serve(system, pathOf(request.url), request, response);
  });
  server.maxConnections = MAX_CONNECTIONS;
  server.on('connection', (socket) => socket.unref());
  server.listen({ host: address.host.replace(/[[\]]/g, ''), port: address.port, exclusive: true });
  await once(server, 'listening').catch((error: unknown) => {
    throw listenError(address, error);
  });
  server.unref().on('error', (err) => system.logger.warn({ err }, 'The listener failed.'));
  const url = `http://${formatAddress({ ...address, port: (server.address() as AddressInfo).port })}`;
  const stop = (): void => server.close().closeAllConnections();
  if (system.closing) stop();
  else system.afterClose.add(stop);
  return url;
}
