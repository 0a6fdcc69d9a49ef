/** The one file that loads WebSocket code into the serving program. */
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { WebSocketServer } from 'ws';
import type { Principal } from '../../../protocols/gateway.js';
import type { Account } from '../../../protocols/memory.js';
import type { ActorSystem } from '../../actor-system.js';
import { CLIENT_HEADER, SUBPROTOCOL } from '../wire/frame.js';
import { SOCKET_OPTIONS } from '../wire/socket.js';
import { Connection } from './connection.js';

export const UPGRADE_REQUIRED = 426;

const upgrader = new WebSocketServer({
  ...SOCKET_OPTIONS,
  noServer: true,
  clientTracking: false,
  autoPong: false,
  verifyClient: ({ req }, accept) =>
    accept(req.headers['sec-websocket-protocol'] === SUBPROTOCOL, UPGRADE_REQUIRED),
});

/** The WebSocket connections of one server. */
export class Connections {
  readonly #byClient = new Map<string | Socket, Connection>();
  readonly #intake: Account;
  readonly #outlets = { bytes: 0 };

  constructor(private readonly system: ActorSystem) {
    this.#intake = system.ledger.open('requests of other processes');
    system.afterClose.add(() => this.#byClient.forEach((connection) => connection.cut()));
  }

  /** Ends the handshake of a caller who is known by now. */
  accept(request: IncomingMessage, socket: Socket, head: Buffer, principal: Principal): void {
    upgrader.handleUpgrade(request, socket, head, (peer) => {
      const client = request.headers[CLIENT_HEADER];
      const user = principal.kind === 'user' ? principal.name : '';
      const key = client === undefined ? socket : JSON.stringify([user, client]);
      // What the old one has yet to read must not come after what is sent again on the new one.
      this.#byClient.get(key)?.cut();
      const arrival = { peer, socket, principal, intake: this.#intake, outlets: this.#outlets };
      const connection = new Connection(this.system, arrival);
      this.#byClient.set(key, connection);
      void connection.ended.then(() => {
        if (this.#byClient.get(key) === connection) this.#byClient.delete(key);
      });
    });
  }
}
