/** The asking end of one WebSocket. */
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { WebSocket } from 'ws';
import { SpillwayError } from '../../../protocols/errors.js';
import type { ReplyTo } from '../../../protocols/exchange.js';
import { MAX_WIRE_BYTES } from '../../../protocols/limits.js';
import type { Message } from '../../../protocols/messages.js';
import { decodeValue, encodeValue } from '../../../protocols/values.js';
import { packContent, type Packed, unpackContent } from './content.js';
import type { Answerer, WireProtocol, WireReply, WireRequest } from './events.js';
import { SUBPROTOCOL } from './events.js';

interface Waiter {
  readonly resolve: (reply: WireReply) => void;
  readonly reject: (error: SpillwayError) => void;
  readonly changes: boolean;
}

const READS = new Set<WireRequest['type']>([
  'listQueues',
  'poll',
  'stats',
  'dump',
  'trace',
  'readTrace',
]);

function connectionEnded(changes: boolean): SpillwayError {
  return changes
    ? new SpillwayError('OUTCOME_UNKNOWN', 'The connection ended before the program had answered.')
    : new SpillwayError('CLOSED', 'The program has ended, or has closed Spillway.');
}

function packRequest(request: WireRequest): object {
  if (request.type !== 'publish') return request;
  const batches = request.batches.map((batch) => ({
    ...batch,
    messages: batch.messages.map(packContent),
  }));
  return { ...request, batches };
}

function unpackReply(reply: WireReply): WireProtocol['reply'] {
  if (reply.type === 'failed') throw new SpillwayError(reply.error.code, reply.error.message);
  if (reply.type !== 'polled') return reply;
  const messages = (reply.messages as readonly Packed<Message>[]).map(unpackContent<Message>);
  return { ...reply, messages };
}

export class Client implements Answerer {
  readonly #waiters = new Map<number, Waiter>();
  #lastId = 0;

  private constructor(private readonly peer: WebSocket) {
    peer
      .on('message', (frame: Buffer) => this.#receive(frame))
      // `close` follows.
      .on('error', () => undefined)
      .once('close', () => {
        for (const { reject, changes } of this.#waiters.values()) reject(connectionEnded(changes));
      });
  }

  /** Shakes hands on a connected socket. */
  static async over(socket: Socket, signal: AbortSignal): Promise<Client> {
    const peer = new WebSocket('ws://localhost', SUBPROTOCOL, {
      createConnection: () => socket,
      maxPayload: MAX_WIRE_BYTES,
      perMessageDeflate: false,
      // Masks protect proxies from browsers. A zero mask spares both ends a pass over each frame.
      generateMask: (mask) => void mask.fill(0),
    });
    const client = new Client(peer);
    peer.once('unexpected-response', () => {
      const problem = 'The program runs a release of Spillway that speaks another protocol.';
      peer.emit('error', new SpillwayError('UNAVAILABLE', `${problem} Use its own command.`));
    });
    try {
      await once(peer, 'open', { signal });
      return client;
    } catch (error) {
      client.close();
      throw error;
    }
  }

  async ask<const Request extends WireRequest>(
    request: Request,
  ): Promise<ReplyTo<WireProtocol, Request>> {
    if (this.peer.readyState !== WebSocket.OPEN) throw connectionEnded(false);
    const requestId = ++this.#lastId;
    this.peer.send(encodeValue({ ...packRequest(request), requestId }));
    const reply = await new Promise<WireReply>((resolve, reject) => {
      this.#waiters.set(requestId, { resolve, reject, changes: !READS.has(request.type) });
    });
    return unpackReply(reply) as ReplyTo<WireProtocol, Request>;
  }

  close(): void {
    this.peer.terminate();
  }

  #receive(frame: Buffer): void {
    const { requestId, ...reply } = decodeValue(frame) as WireReply & { requestId: number };
    this.#waiters.get(requestId)?.resolve(reply);
    this.#waiters.delete(requestId);
  }
}
