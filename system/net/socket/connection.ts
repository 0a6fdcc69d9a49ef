/** The serving end of one WebSocket: a binary frame for each event, in MessagePack. */
import type { WebSocket } from 'ws';
import { SpillwayError } from '../../../protocols/errors.js';
import { MAX_CONNECTION_REQUESTS, PEER_TIMEOUT_MS } from '../../../protocols/limits.js';
import type { Logger } from '../../../protocols/ports.js';
import { decodeValue, encodeValue } from '../../../protocols/values.js';
import { packContent } from './content.js';
import type { Answerer } from './events.js';
import { envelopeSchema, readRequest } from './requests.js';

/** WebSocket's close codes. */
const INVALID_DATA = 1007;
const INTERNAL_ERROR = 1011;

export class Connection {
  /** Frames that had been read already when the connection was paused. */
  readonly #backlog: Buffer[] = [];
  #open = 0;

  constructor(
    private readonly peer: WebSocket,
    private readonly service: Answerer,
    private readonly logger: Logger,
  ) {}

  listen(): void {
    this.peer
      .on('message', (frame: Buffer) => {
        this.#backlog.push(frame);
        this.#admit();
      })
      // A broken frame closes the connection, which is all there is to do about it.
      .on('error', () => undefined)
      .once('close', () => this.service.close());
  }

  #admit(): void {
    const { peer } = this;
    while (this.#open < MAX_CONNECTION_REQUESTS && peer.readyState === peer.OPEN) {
      const frame = this.#backlog.shift();
      if (!frame) break;
      this.#open += 1;
      void this.#serve(frame).then(() => {
        this.#open -= 1;
        this.#admit();
      });
    }
    if (this.#backlog.length > 0) peer.pause();
    else peer.resume();
  }

  async #serve(frame: Buffer): Promise<void> {
    let envelope;
    try {
      envelope = envelopeSchema.parse(decodeValue(frame));
    } catch {
      return this.peer.close(INVALID_DATA, 'Expected a MessagePack map with a requestId.');
    }
    const { requestId, ...event } = envelope;
    try {
      await this.#send(encodeValue({ ...(await this.#replyTo(event)), requestId }));
    } catch (error) {
      this.logger.error({ err: error }, 'A request on the local socket could not be answered.');
      this.peer.close(INTERNAL_ERROR);
    }
  }

  async #replyTo(event: unknown): Promise<object> {
    try {
      const reply = await this.service.ask(readRequest(event));
      if (reply.type !== 'polled') return reply;
      return { ...reply, messages: reply.messages.map(packContent) };
    } catch (error) {
      if (!(error instanceof SpillwayError)) throw error;
      return { type: 'failed', error: { code: error.code, message: error.message } };
    }
  }

  /** Resolves once the frame has left. Until then it keeps the process alive, so that is bounded. */
  #send(frame: Buffer): Promise<void> {
    const timer = setTimeout(() => this.peer.terminate(), PEER_TIMEOUT_MS).unref();
    return new Promise((resolve) => this.peer.send(frame, () => resolve(clearTimeout(timer))));
  }
}
