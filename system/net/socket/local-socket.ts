import type { Socket } from 'node:net';
import { PEER_TIMEOUT_MS } from '../../../protocols/limits.js';
import type { Spillway } from '../../api/spillway.js';
import { Connection } from './connection.js';
import { Service } from './service.js';

/** Answers the command line on the socket that locks the data directory. */
export function answerLocalSocket(spillway: Spillway): void {
  const { system } = spillway;
  const serve = async (socket: Socket): Promise<void> => {
    const { shakeHands } = await import('./handshake.js');
    if (socket.destroyed) return;
    shakeHands(socket, (peer) =>
      new Connection(peer, new Service(spillway), system.logger).listen(),
    );
  };
  system.onCaller = (socket) => {
    socket.setTimeout(PEER_TIMEOUT_MS, () => socket.destroy());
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
