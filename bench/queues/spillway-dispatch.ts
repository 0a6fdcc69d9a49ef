/** Spillway through raw events, as a host's own nact actor would use it. */

import { dispatch, type Ref, spawn, start, stop } from 'nact';
import type { Message, Queue, QueueOptions } from './contender.js';
import { queueOf, startSpillway } from './spillway.js';
import { QUEUE_NAME } from './spread.js';

/** The fields of `published`, `polled` and `failed` that are read here. */
interface Reply {
  readonly type: string;
  readonly requestId: number;
  readonly messages?: readonly Message[];
  readonly cursor?: string;
  readonly error?: unknown;
}

type Ask = (request: object) => Promise<Reply>;

export function asker(system: Ref<never>, router: Ref<unknown>): Ask {
  const waiting = new Map<number, (reply: Reply) => void>();
  let lastRequestId = 0;
  const replyTo = spawn(system, (state: unknown, reply: Reply) => {
    waiting.get(reply.requestId)?.(reply);
    waiting.delete(reply.requestId);
    return state;
  });
  return (request) =>
    new Promise((resolve, reject) => {
      const requestId = ++lastRequestId;
      waiting.set(requestId, (reply) =>
        reply.type === 'failed' ? reject(reply.error) : resolve(reply),
      );
      dispatch(router, { queue: QUEUE_NAME, replyTo, requestId, ...request });
    });
}

export async function openQueue(directory: string, options: QueueOptions): Promise<Queue> {
  const spillway = await startSpillway(directory, options);
  const system = start();
  const ask = asker(system, spillway.refs.router);
  return {
    ...queueOf(spillway),
    publish: (message) => ask({ type: 'publish', messages: [message] }),
    publishBatch: (messages) => ask({ type: 'publish', messages }),
    reader() {
      let from = 'start';
      return async () => {
        const { messages = [], cursor = from } = await ask({ type: 'poll', from });
        from = cursor;
        return messages;
      };
    },
    async close() {
      await spillway.close();
      stop(system);
    },
  };
}
