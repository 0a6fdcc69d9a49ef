import { better, defineQueue, defineWorker, type Worker } from 'plainjob';
import { openSqlite } from '../queues/sqlite.js';
import { type JobQueue, until } from './contender.js';

const ignore = (): void => undefined;
const logger = { error: console.error, warn: ignore, info: ignore, debug: ignore };

export async function openJobQueue(directory: string): Promise<JobQueue> {
  const queue = defineQueue({ connection: better(openSqlite(directory, {})), logger });
  let worker: Worker | undefined;
  let completed = 0;
  return {
    publish: async (payloads) => queue.addMany('job', [...payloads]),
    async work(handler) {
      const options = {
        queue,
        logger,
        pollIntervall: 1,
        onCompleted: (): void => void completed++,
      };
      worker = defineWorker('job', ({ data }) => handler(JSON.parse(data) as string), options);
      void worker.start();
    },
    done: (count) => until(() => completed === count),
    async close() {
      await worker?.stop();
      queue.close();
    },
  };
}
