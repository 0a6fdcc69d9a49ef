/** `spillway serve` and `connect`, as built into dist/. */

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type * as ClientEntry from '../../dist/system/client/index.js';
import type { Client, Queue as Handle } from '../../dist/system/client/index.js';
import type { GroupQueue, JobQueue } from '../groups/contender.js';
import { groupQueueOf, jobQueueOf } from '../groups/spillway.js';
import type { Queue, QueueOptions } from '../queues/contender.js';
import { oneQueue } from '../queues/spillway.js';
import { QUEUE_NAME } from '../queues/spread.js';
import { overConnections } from './net-common.js';
import {
  type ServerProcess,
  startBeside,
  startServer,
  WARM_UP_QUEUE,
  warmed,
} from './net-process.js';

const CLIENT_BUNDLE = '../../dist/bundle/client.js';
const { connect } = (await import(CLIENT_BUNDLE)) as typeof ClientEntry;

export const COMMAND = fileURLToPath(new URL('../../dist/system/cli/main.js', import.meta.url));

interface Served {
  readonly connect: () => Promise<Handle>;
  readonly close: () => Promise<void>;
}

export function startServing(beside: string, queueSettings: object): Promise<ServerProcess> {
  return startBeside(beside, (directory) => {
    const file = join(directory, 'spillway.yml');
    const queues = [WARM_UP_QUEUE, QUEUE_NAME].map((name) => ({ name, ...queueSettings }));
    const config = { data_dir: 'data', spilling: { root: directory }, listen: 0, queues };
    writeFileSync(file, JSON.stringify(config));
    return startServer([process.execPath, COMMAND, 'serve', file], /"url":"(.+?)"/);
  });
}

async function serve(directory: string, queueSettings: object): Promise<Served> {
  const { address, queue, release } = await warmed(() => startServing(directory, queueSettings));
  const clients: Client[] = [];
  return {
    async connect() {
      const client = await connect(address);
      clients.push(client);
      return client.queue(queue);
    },
    async close() {
      if (queue === WARM_UP_QUEUE) await clients[0]?.queue(queue).purge();
      await Promise.all(clients.map((client) => client.close()));
      await release();
    },
  };
}

export async function openQueue(directory: string, options: QueueOptions): Promise<Queue> {
  const { connect, close } = await serve(directory, { wal: { mode: options.walMode ?? 'write' } });
  return { ...(await overConnections(options, async () => oneQueue(await connect()))), close };
}

export async function openGroupQueue(directory: string): Promise<GroupQueue> {
  const { connect, close } = await serve(directory, { poll_batch_timeout: 0 });
  return { ...groupQueueOf(await connect(), connect), close };
}

export async function openJobQueue(directory: string, prompt: boolean): Promise<JobQueue> {
  const { connect, close } = await serve(
    directory,
    prompt ? { poll_min_batch: 1, latency: 0 } : {},
  );
  return { ...jobQueueOf(await connect(), await connect()), close };
}
