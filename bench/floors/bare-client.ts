/** The least that a queue must do behind a WebSocket between two Node processes. */

import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { WebSocket } from 'ws';
import { overConnections } from '../net/net-common.js';
import { startBeside, startServer, warmed } from '../net/net-process.js';
import type { Queue, QueueOptions } from '../queues/contender.js';
import { LOOPBACK } from '../queues/redis-server.js';
import type { Bytes } from './bare-file.js';
import { bareQueue } from './bare-queue.js';

const SERVER = fileURLToPath(new URL('bare-server.ts', import.meta.url));

/** Replies come in the order of their requests. */
function bytesOver(peer: WebSocket): Bytes {
  const waiting: ((reply: Buffer) => void)[] = [];
  peer.on('message', (frame: Buffer) => waiting.shift()!(frame));
  const ask = (request: Buffer | string): Promise<Buffer> =>
    new Promise((resolve) => {
      waiting.push(resolve);
      peer.send(request);
    });
  return {
    append: ask,
    read: (...range) => ask(JSON.stringify(range)),
    size: async () => Number(await ask('')),
  };
}

export async function openQueue(directory: string, options: QueueOptions): Promise<Queue> {
  const { walMode = 'write' } = options;
  const { address, queue, release } = await warmed(() =>
    startBeside(directory, (own) =>
      startServer([process.execPath, '--import', 'tsx', SERVER, own, walMode], /port (\d+)\./),
    ),
  );
  const peers: WebSocket[] = [];
  const open = async (): Promise<Omit<Queue, 'close'>> => {
    const generateMask = (mask: Buffer): void => void mask.fill(0);
    const peer = new WebSocket(`ws://${LOOPBACK}:${address}/${queue}`, { generateMask });
    peers.push(peer);
    await once(peer, 'open');
    return bareQueue(bytesOver(peer), options);
  };
  const close = (): Promise<void> => {
    for (const peer of peers) peer.terminate();
    return release();
  };
  return { ...(await overConnections(options, open)), close };
}
