/** Spillway through its promise API, as built into dist/. */

import { join } from 'node:path';
import { start } from '../library.js';
import type { Queue, QueueOptions, ReadOptions } from './contender.js';
import { queueNames, spread } from './spread.js';

export type Spillway = Awaited<ReturnType<typeof start>>;

function threeShards(): Record<string, { buckets: [number, number][] }> {
  return {
    a: { buckets: [[1, 1000]] },
    b: { buckets: [[1001, 2000]] },
    c: { buckets: [[2001, 3000]] },
  };
}

export async function startSpillway(directory: string, options: QueueOptions): Promise<Spillway> {
  const { storage = 'memory', walMode = 'write', memoryLimitBytes, idleQueues = 0 } = options;
  const idleNames = Array.from({ length: idleQueues }, (_, index) => `idle-${index}`);
  const spillway = await start({
    data_dir: join(directory, 'data'),
    spilling: { root: directory },
    features: { metrics_enabled: options.metrics ?? true },
    queues: [
      ...queueNames(options).map((name) => ({ name, storage, wal: { mode: walMode } })),
      ...idleNames,
    ],
    ...(memoryLimitBytes === undefined ? {} : { memory: { limit: memoryLimitBytes } }),
    ...(options.sharded ? { sharding: { routing: threeShards() } } : {}),
  });
  await Promise.all(idleNames.map((name) => spillway.queue(name).publish({ payload: name })));
  return spillway;
}

/** A read that may end on a short batch must not wait for that batch to fill. */
function pollOptions(options: ReadOptions): ReadOptions & { minBatch?: number } {
  return Object.keys(options).length === 0 ? {} : { ...options, minBatch: 1 };
}

export function oneQueue(queue: ReturnType<Spillway['queue']>): Omit<Queue, 'close'> {
  return {
    publish: (message) => queue.publish(message),
    publishBatch: (messages) => queue.publishBatch(messages),
    reader(options) {
      const subscription = queue.subscribe(pollOptions(options));
      return async () => (await subscription.poll()).messages;
    },
    stored: () => queue.stats(),
  };
}

export function queueOf(spillway: Spillway, options: QueueOptions = {}): Queue {
  return {
    ...spread(options, (name) => oneQueue(spillway.queue(name))),
    close: () => spillway.close(),
  };
}

export async function openQueue(directory: string, options: QueueOptions): Promise<Queue> {
  return queueOf(await startSpillway(directory, options), options);
}
