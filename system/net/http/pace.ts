/** What keeps one HTTP connection from holding memory by being too quick or too slow. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { SpillwayError } from '../../../protocols/errors.js';
import { MAX_PIPELINED_REQUESTS, TRANSFER_GRACE_MS } from '../../../protocols/limits.js';
import { TRANSFER_STEP_BYTES } from '../../../protocols/limits.js';
import type { Clock } from '../../../protocols/ports.js';
import { type Reply, send, writeHead } from '../page/reply.js';

const waiting = new WeakMap<Socket, number>();

/**
 * Resolves once the earlier replies of the connection have left, and never if it closes first.
 * Node reads on while nothing is written, so it is the refusals that make it stop.
 */
export function waitInPipeline(
  { socket }: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const ahead = waiting.get(socket) ?? 0;
  if (ahead >= MAX_PIPELINED_REQUESTS) {
    const problem = `${ahead} requests wait on this connection already.`;
    throw new SpillwayError('OVERLOADED', `${problem} Read some replies first, or send a batch.`);
  }
  waiting.set(socket, ahead + 1);
  return new Promise((resolve) =>
    response.once('socket', () => {
      waiting.set(socket, waiting.get(socket)! - 1);
      resolve();
    }),
  );
}

export function transferMs(sizeBytes: number): number {
  return TRANSFER_GRACE_MS + (1000 * sizeBytes) / TRANSFER_STEP_BYTES;
}

/**
 * Replies to a request whose body may not have been read. After `Connection: close`, Node
 * hangs up as the reply ends. A caller who reads only once its body is sent, as Python's does,
 * would get a broken pipe. So the reply ends after the body.
 */
export function sendUnread(response: ServerResponse, reply: Reply): void {
  const { req: request } = response;
  if (request.complete || response.shouldKeepAlive) return send(response, reply);
  writeHead(response, reply);
  response.write(reply.body);
  request.resume().once('end', () => response.end());
}

/**
 * After a reply: cuts a caller who does not take it, or goes on sending a body that was refused.
 * Node discards such a body. To cut at once would cost most clients the reply.
 */
export function limitLingering(
  clock: Clock,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const { socket } = request;
  if (socket.destroyed) return;
  // A refusal in a pipeline is written just after it has got the socket.
  if (!response.socket)
    return void response.once('socket', () =>
      process.nextTick(limitLingering, clock, request, response),
    );
  const cutAfter = (delayMs: number, end: NodeJS.EventEmitter): void => {
    const cancel = clock.after(delayMs, () => socket.destroy());
    const spare = (): void => {
      cancel();
      socket.off('close', spare);
    };
    end.once('close', spare);
    socket.once('close', spare);
  };
  if (socket.writableLength > 0) cutAfter(transferMs(socket.writableLength), response);
  if (!request.complete) cutAfter(TRANSFER_GRACE_MS, request);
}
