/** The one file that loads HTTP and WebSocket code into the embedding program. */
import { createServer } from 'node:http';
import type { Socket } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import { MAX_WIRE_BYTES } from '../../../protocols/limits.js';
import { SUBPROTOCOL } from './events.js';

const UPGRADE_REQUIRED = 426;

const upgrader = new WebSocketServer({
  noServer: true,
  clientTracking: false,
  maxPayload: MAX_WIRE_BYTES,
  verifyClient: ({ req }, accept) =>
    accept(req.headers['sec-websocket-protocol'] === SUBPROTOCOL, UPGRADE_REQUIRED),
});

/** Takes a paused socket on which a WebSocket handshake is about to arrive. */
export function shakeHands(socket: Socket, onPeer: (peer: WebSocket) => void): void {
  createServer((_request, response) =>
    response.writeHead(UPGRADE_REQUIRED, { connection: 'close' }).end(),
  )
    .on('upgrade', (request, upgraded, head) =>
      upgrader.handleUpgrade(request, upgraded, head, onPeer),
    )
    .emit('connection', socket);
  socket.resume();
}
