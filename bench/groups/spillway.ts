import { join } from 'node:path';
import type { Queue } from '../../dist/system/index.js';
import { start } from '../library.js';
import { type GroupQueue, type JobQueue, PARTITIONS, until } from './contender.js';

const GROUP = 'workers';

async function lagOf(queue: Queue, group: string): Promise<number> {
  return (await queue.stats()).groups[group]?.lag ?? NaN;
}

/** `handleOfMember` may give each member a connection of its own. */
export function groupQueueOf(
  queue: Queue,
  handleOfMember = (): Promise<Queue> => Promise.resolve(queue),
): Omit<GroupQueue, 'close'> {
  return {
    publish: (messages) => Promise.all(messages.map((message) => queue.publish(message))),
    async join(group, count) {
      const handles = await Promise.all(Array.from({ length: count }, handleOfMember));
      const members = handles.map((handle) => handle.joinGroup(group));
      await until(() => members.flatMap(({ partitions }) => partitions).length === PARTITIONS);
      return members.map((member) => async () => {
        const batch = await member.poll();
        await batch.commit();
        return batch.messages.map(({ payload }) => payload);
      });
    },
    lag: (group) => lagOf(queue, group),
  };
}

export function jobQueueOf(queue: Queue, ofWorker = queue): Omit<JobQueue, 'close'> {
  return {
    publish: (payloads) => queue.publishBatch(payloads.map((payload) => ({ payload }))),
    async work(handler) {
      const worker = ofWorker.consume(GROUP, async ({ payload }) => handler(payload as string));
      await until(() => worker.partitions.length === PARTITIONS);
    },
    done: () => until(async () => (await lagOf(queue, GROUP)) === 0),
  };
}

export async function openGroupQueue(directory: string): Promise<GroupQueue> {
  // With no timeout, a member that has nothing left is told so at once, as the peers' are.
  const queues = [{ name: 'bench', poll_batch_timeout: 0 }];
  const spillway = await start({ data_dir: join(directory, 'data'), queues });
  return { ...groupQueueOf(spillway.queue('bench')), close: () => spillway.close() };
}

export async function openJobQueue(directory: string, prompt: boolean): Promise<JobQueue> {
  const queues = [{ name: 'bench', ...(prompt && { poll_min_batch: 1, latency: 0 }) }];
  const spillway = await start({ data_dir: join(directory, 'data'), queues });
  return { ...jobQueueOf(spillway.queue('bench')), close: () => spillway.close() };
}
