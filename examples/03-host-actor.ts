/** The host's own nact actor publishes, polls, writes a blob and reads it back, by `dispatch` alone. */
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import nact from 'nact';
import { start } from 'spillway';
import type { RouterReply, RouterRequest, SpillingReply, SpillingRequest } from 'spillway';

type Event = { type: 'begin' } | RouterReply | SpillingReply;

const directory = await mkdtemp(join(tmpdir(), 'spillway-example-'));
const system = nact.start();
const sw = await start(
  { data_dir: directory, queues: [{ name: 'greetings', poll_min_batch: 1 }] },
  { parent: system },
);
const toRouter = (request: RouterRequest): void => nact.dispatch(sw.refs.router, request);
const toSpilling = (request: SpillingRequest): void => nact.dispatch(sw.refs.spilling, request);

const result = new Promise<string>((resolve, reject) => {
  const queue = 'greetings';
  const target = { client: 'greeter', blobId: 'latest' };

  // The actor never waits: each reply is its next event, and repeats the requestId.
  function receive(_state: undefined, event: Event, { self: replyTo }: { self: object }): void {
    switch (event.type) {
      case 'begin': {
        const messages = [{ payload: 'hello' }];
        return toRouter({ type: 'publish', queue, messages, replyTo, requestId: 1 });
      }
      case 'published':
        return toRouter({ type: 'poll', queue, replyTo, requestId: 2 });
      case 'polled': {
        const blob = Buffer.from(`${event.messages[0]?.payload}, world`);
        return toSpilling({ type: 'write', ...target, blob, replyTo, requestId: 3 });
      }
      case 'written':
        return toSpilling({ type: 'read', ...target, remove: true, replyTo, requestId: 4 });
      case 'blob':
        return resolve(event.blob.toString());
      case 'failed':
        return reject(event.error);
    }
  }

  nact.dispatch(nact.spawn(system, receive, 'greeter'), { type: 'begin' });
});

try {
  assert.equal(await result, 'hello, world');
  console.log(`Through a queue and a blob, the actor got "${await result}".`);
} finally {
  await sw.close();
  nact.stop(system);
  await rm(directory, { recursive: true });
}
