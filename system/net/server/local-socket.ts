import type { Server } from 'node:http';
import type { Socket } from 'node:net';
import { OWNER } from '../../../actors/gateway/access.js';
import { HANDSHAKE_TIMEOUT_MS } from '../../../protocols/limits.js';
import type { ActorSystem } from '../../actor-system.js';

async function openServer(system: ActorSystem): Promise<Server> {
  const [{ createServer }, { Connections, UPGRADE_REQUIRED }] = await Promise.all([
    import('node:http'),
    import('./connections.js'),
  ]);
  const connections = new Connections(system);
  return createServer((_request, response) =>
    response.writeHead(UPGRADE_REQUIRED, { connection: 'close' }).end(),
  ).on('upgrade', (request, socket, head) =>
    connections.accept(request, socket as Socket, head, OWNER),
  );
}

/** Answers the command line on the socket that locks the data directory. */
export function answerLocalSocket(system: ActorSystem): void {
  let opening: Promise<Server> | undefined;
  const serve = async (socket: Socket): Promise<void> => {
    const server = await (opening ??= openServer(system));
    if (socket.destroyed) return;
    server.emit('connection', socket);
    socket.resume();
  };
  system.onCaller = (socket) => {
    socket.setTimeout(HANDSHAKE_TIMEOUT_MS, () => socket.destroy());
    // A rival's probe of the lock sends nothing, and so loads no HTTP or WebSocket code.
    socket.once('data', (greeting: Buffer) => {
      socket.pause().unshift(greeting);
      serve(socket).catch((error: unknown) => {
        socket.destroy();
        system.logger.error({ err: error }, 'A caller on the local socket could not be served.');
      });
    });
  };
}
