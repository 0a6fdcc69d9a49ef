import { Queue, Worker } from 'bullmq';
import { LOOPBACK, startRedisServer } from '../queues/redis-server.js';
import { type JobQueue, until } from './contender.js';

/** What BullMQ's guide suggests for short jobs. It gives up all order, which Spillway keeps. */
const CONCURRENCY = 100;

export async function openJobQueue(directory: string): Promise<JobQueue> {
  const server = await startRedisServer(directory, 'everysec');
  const connection = { host: LOOPBACK, port: server.port };
  const queue = new Queue<string>('bench', { connection });
  await queue.waitUntilReady();
  let worker: Worker<string> | undefined;
  let completed = 0;
  return {
    publish: (payloads) => queue.addBulk(payloads.map((data) => ({ name: 'job', data }))),
    async work(handler) {
      worker = new Worker<string>('bench', async ({ data }) => handler(data), {
        connection,
        concurrency: CONCURRENCY,
      });
      await worker.on('completed', () => completed++).waitUntilReady();
    },
    done: (count) => until(() => completed === count),
    async close() {
      await worker?.close();
      await queue.close();
      await server.stop();
    },
  };
}
