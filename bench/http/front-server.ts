/** Serves a peer's queues, or the floor's, over HTTP, with no checks and no rights. A cursor names an open reader. */

import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { type BareApi, openBareApi } from '../floors/bare-api.js';
import type { Message, PayloadKind, Queue, QueueEngine, ReadNext } from '../queues/contender.js';
import { loadQueueEngine } from '../queues/contender.js';
import { LOOPBACK } from '../queues/redis-server.js';
import type { Polled } from './client.js';

interface Body extends Message {
  readonly messages: Message[];
  readonly from: string;
  readonly maxBatch?: number;
}

const [engine, directory, payloadKind] = process.argv.slice(2) as [
  QueueEngine,
  string,
  PayloadKind,
];
const openQueue =
  engine === 'bare' ? async (own: string) => openBareApi(own) : await loadQueueEngine(engine);
const queues = new Map<string, Promise<Queue | BareApi>>();
const readers: ReadNext[] = [];

async function poll(queue: Queue | BareApi, { from, maxBatch }: Body): Promise<Polled> {
  const index = from === 'start' ? readers.push(queue.reader({ maxBatch })) - 1 : Number(from);
  return { messages: await readers[index]!(), cursor: String(index) };
}

async function answer(request: IncomingMessage): Promise<unknown> {
  const [name = '', action] = request.url!.split('/').slice(3);
  if (!queues.has(name))
    queues.set(name, openQueue(mkdtempSync(join(directory, name)), { payloadKind }));
  const queue = await queues.get(name)!;
  if (action === 'stats') return queue.stored();
  const json = await text(request);
  const body = JSON.parse(json) as Body;
  if (action === 'poll') return poll(queue, body);
  if ('store' in queue)
    return action === 'publish'
      ? queue.store(json, [body])[0]
      : { results: queue.store(json, body.messages) };
  await (action === 'publish' ? queue.publish(body) : queue.publishBatch(body.messages));
  return {};
}

const server = createServer((request, response) => {
  void answer(request).then((reply) => response.end(JSON.stringify(reply)));
}).listen(0, LOOPBACK, () => {
  console.log(`at http://${LOOPBACK}:${(server.address() as AddressInfo).port}`);
});

process.once('SIGTERM', () => {
  server.close();
  void Promise.all([...queues.values()].map(async (queue) => (await queue).close())).then(() =>
    rmSync(directory, { recursive: true }),
  );
});
