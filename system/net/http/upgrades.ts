import { IncomingMessage, type ServerOptions } from 'node:http';
import { KEEP_ALIVE_MS } from '../../../protocols/limits.js';

/**
 * Node hands every offer of an upgrade to the `upgrade` listener, and parses no more. Java's client
 * and `curl --http2` offer HTTP/2 with ordinary requests, which have to be answered as they are.
 */
class Request extends IncomingMessage {
  /** Node's constructor sets it, before a field of this class would exist. */
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && !/^h2c?$/i.test(this.headers.upgrade ?? '');
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}

export const SERVER_OPTIONS: ServerOptions = {
  IncomingMessage: Request,
  keepAliveTimeout: KEEP_ALIVE_MS,
};
