/** The asking end of one WebSocket. */
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { type ClientOptions, WebSocket } from 'ws';
import { type ErrorCode, messageOf, SpillwayError } from '../../protocols/errors.js';
import type { Event } from '../../protocols/exchange.js';
import { HANDSHAKE_TIMEOUT_MS, SERVER_SILENCE_MS } from '../../protocols/limits.js';
import type { Clock } from '../../protocols/ports.js';
import { printable } from '../../protocols/text.js';
import { encodeRequest, type News, NEWS_ID } from '../net/wire/events.js';
import { unpackReply, type WireRequest } from '../net/wire/events.js';
import { Close, decodeFrame, SUBPROTOCOL } from '../net/wire/frame.js';
import { Sender, SOCKET_OPTIONS, watchSilence } from '../net/wire/socket.js';
import type { Line, LineListener } from './line.js';

export interface Destination {
  /** It has no password in it, so errors may name it. */
  readonly url: string;
  /** What errors call it instead. */
  readonly name?: string;
  /** Where its user can give the root of a private certificate. */
  readonly rootOption?: string;
  readonly options: ClientOptions;
  readonly clock: Clock;
}

const REFUSALS: Readonly<Record<number, readonly [ErrorCode, string]>> = {
  401: ['UNAUTHENTICATED', 'it needs a user and a password, and these were missing or wrong'],
  403: ['FORBIDDEN', 'without credentials it answers only to localhost or a loopback address'],
  426: ['UNAVAILABLE', 'it runs a release of Spillway that speaks another protocol'],
  429: ['OVERLOADED', 'it has seen too many wrong passwords for this user from here'],
  503: ['UNAVAILABLE', 'it is closing'],
};

const FAILURES: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'nothing listens there',
  ECONNRESET: 'it hung up. If it has `tls`, use https://',
  EPROTO: 'it does not speak TLS. If it has no `tls`, use http://',
  CERT_HAS_EXPIRED: 'its certificate has expired. Renew it, or check the clock here',
  CERT_NOT_YET_VALID: 'its certificate is not valid yet. Check the clock here',
};

function explain(error: NodeJS.ErrnoException, rootOption = 'PEM text as tls.ca'): string {
  const fix = `Give its root's ${rootOption}, or its file as NODE_EXTRA_CA_CERTS`;
  const { code = '' } = error;
  if (code === 'EPROTO' && / alert /.test(error.message)) return 'it has refused the TLS handshake';
  const untrusted = /CERT|SIGNATURE|ISSUER/.test(code) && !code.includes('ALTNAME');
  return FAILURES[code] ?? (untrusted ? `${messageOf(error)}. ${fix}` : messageOf(error));
}

/** Its silence ends it, and while it is idle it does not keep the process alive. */
export class SocketLine implements Line {
  readonly #peer: WebSocket;
  #sender: Sender | undefined;
  #listener: LineListener | undefined;
  #failure: SpillwayError | undefined;
  #onGreeted: (() => void) | undefined;

  private constructor(private readonly destination: Destination) {
    this.#peer = new WebSocket(destination.url, SUBPROTOCOL, {
      ...SOCKET_OPTIONS,
      ...destination.options,
      // Masks protect proxies from browsers. A zero mask spares both ends a pass over each frame.
      generateMask: (mask) => void mask.fill(0),
      finishRequest: (request) => request.on('socket', (socket) => socket.unref()).end(),
    })
      .on('upgrade', ({ socket }) => this.#watch(socket))
      .on('unexpected-response', (_request, response) => this.#refused(response))
      .on('error', (error: NodeJS.ErrnoException) =>
        this.#fail('UNAVAILABLE', explain(error, destination.rootOption), error),
      )
      .on('message', (frame: Buffer) => this.#receive(frame));
  }

  /** Resolves once the listener has heard the server's first listing. */
  static open(
    destination: Destination,
    listener: LineListener,
    signal: AbortSignal,
  ): Promise<Line> {
    signal.throwIfAborted();
    const line = new SocketLine(destination);
    const abort = (): void => line.#fail('UNAVAILABLE', 'the attempt was given up');
    const cancel = destination.clock.after(HANDSHAKE_TIMEOUT_MS, () =>
      line.#fail('UNAVAILABLE', `it has not answered in ${HANDSHAKE_TIMEOUT_MS / 1000} s`),
    );
    signal.addEventListener('abort', abort);
    line.#listener = listener;
    return new Promise((resolve, reject) => {
      const settle = (): void => {
        line.#onGreeted = undefined;
        signal.removeEventListener('abort', abort);
        cancel();
      };
      line.#onGreeted = () => {
        settle();
        resolve(line);
      };
      line.#peer.once('close', (code) => {
        line.#fail(
          'UNAVAILABLE',
          code === Close.goingAway ? 'it has closed' : 'it has ended, or the connection broke',
        );
        if (!line.#onGreeted)
          return line.#listener?.ended(line.#failure!, code === Close.goingAway);
        settle();
        reject(line.#failure!);
      });
    });
  }

  send(id: number, to: unknown, request: WireRequest): void {
    this.#sender!.send(encodeRequest(id, to, request));
  }

  async close(): Promise<void> {
    const peer = this.#peer;
    this.#listener = undefined;
    if (peer.readyState === peer.CLOSED) return;
    peer.close(Close.normal);
    await once(peer, 'close').catch(() => undefined);
  }

  #watch(socket: Socket): void {
    this.#sender = new Sender(this.#peer, socket);
    const stop = watchSilence(socket, this.destination.clock, (silentMs) => {
      if (silentMs >= SERVER_SILENCE_MS) this.#fail('UNAVAILABLE', 'it has fallen silent');
    });
    socket.once('close', stop);
  }

  #refused({ statusCode = 0 }: IncomingMessage): void {
    const other = `it answers with the status ${statusCode}, and may not be Spillway`;
    this.#fail(...(REFUSALS[statusCode] ?? (['UNAVAILABLE', other] as const)));
  }

  /** The first failure is the cause, and `close` follows. */
  #fail(code: ErrorCode, problem: string, cause?: unknown): void {
    if (this.#failure) return;
    const { url, name = url } = this.destination;
    const message = printable(
      `Could not ${this.#onGreeted ? 'connect to' : 'go on with'} ${name}: ${problem}.`,
    );
    this.#failure = new SpillwayError(code, message, { cause });
    this.#peer.terminate();
  }

  #receive(frame: Buffer): void {
    const listener = this.#listener;
    if (!listener || this.#failure) return;
    let id: number, event: Event;
    try {
      const { head, body } = decodeFrame(frame);
      [id, event] = head as [number, Event];
      const request = listener.requestOf(id);
      if (request) event = unpackReply(event, body, request);
      if (typeof event.type !== 'string') throw new TypeError('An event has no type.');
      if (id === NEWS_ID) listener.hearNews(event as News);
    } catch (cause) {
      return this.#fail('UNAVAILABLE', 'it has sent what cannot be read', cause);
    }
    if (id === NEWS_ID) this.#onGreeted?.();
    else listener.hear(id, event);
  }
}
