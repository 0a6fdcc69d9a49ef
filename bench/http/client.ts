/** A queue behind the routes of Spillway's HTTP API. Every `http-` contender has this client. */

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Message, Queue } from '../queues/contender.js';

export interface Polled {
  readonly messages: readonly Message[];
  readonly cursor: string;
}

/** `release` runs when the queue is closed. */
export function queueAt(server: string, name: string, release: () => Promise<void>): Queue {
  const { hostname: host, port } = new URL(server);
  const agent = new Agent({ keepAlive: true });
  const headers = { 'content-type': 'application/json' };

  async function call<Reply>(action: string, body?: object): Promise<Reply> {
    const path = `/v1/queues/${name}/${action}`;
    const sent = request({ host, port, agent, path, headers, method: body ? 'POST' : 'GET' });
    const [response] = (await once(sent.end(JSON.stringify(body)), 'response')) as [
      IncomingMessage,
    ];
    const reply = await json(response);
    if (response.statusCode !== 200) assert.fail(JSON.stringify(reply));
    return reply as Reply;
  }

  return {
    publish: (message) => call('publish', message),
    publishBatch: (messages) => call('publish-batch', { messages }),
    reader({ maxBatch }) {
      let from = 'start';
      return async () => {
        const { messages, cursor } = await call<Polled>('poll', { from, maxBatch });
        from = cursor;
        return messages;
      };
    },
    stored: () => call('stats'),
    close() {
      agent.destroy();
      return release();
    },
  };
}
