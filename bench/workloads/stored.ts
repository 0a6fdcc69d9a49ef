/** Queue trials that start from what an earlier process stored. */

import { timed } from '../harness/probes.js';
import type { Seed, Trial } from '../harness/row.js';
import { loadQueueEngine } from '../queues/contender.js';
import { queueTrial, timeReadAll } from './throughput.js';
import { type Load, Traffic } from './traffic.js';

export interface Backlog extends Seed {
  readonly load: Load;
}

export function backlog(load: Load, ending: 'close' | 'kill' = 'close'): Backlog {
  const killed = ending === 'kill';
  return {
    load,
    killed,
    fill(run) {
      const traffic = new Traffic(load, run);
      return traffic.withQueue(async (queue) => {
        await traffic.publish(queue);
        if (killed) process.kill(process.pid, 'SIGKILL');
      });
    },
  };
}

export function readStored(seed: Backlog): Trial {
  return { ...queueTrial(seed.load, timeReadAll), seed };
}

/** The rate counts the messages passed over too, so it compares with that of a full read. */
export function readStoredRoutingKey(seed: Backlog): Trial {
  const trial = queueTrial(seed.load, (traffic, queue) =>
    timed(traffic.count, () => traffic.readOneRoutingKey(queue)),
  );
  return { ...trial, seed };
}

/** The clock stops at the first acknowledged publish, so that recovery cannot be put off. */
export function startStored(seed: Backlog): Trial {
  return {
    seed,
    warmUpShare: 0,
    async measure(run) {
      const traffic = new Traffic(seed.load, run);
      await loadQueueEngine(seed.load.engine);
      const startMs = performance.now();
      return traffic.withQueue(async (queue) => {
        await queue.publish(traffic.message(traffic.count));
        const startSeconds = (performance.now() - startMs) / 1000;
        await traffic.verify(queue, traffic.count + 1);
        return { startSeconds };
      });
    },
  };
}

/** Has no warm-up: the trial is long, and a second backlog would take longer still. */
export function publishOntoStored(seed: Backlog, load: Load): Trial {
  return {
    seed,
    warmUpShare: 0,
    measure(run) {
      const storedBefore = new Traffic(seed.load, run).count;
      const traffic = new Traffic(load, run);
      return traffic.withQueue(async (queue) => {
        const measurement = await timed(traffic.count, () => traffic.publish(queue, storedBefore));
        await traffic.verify(queue, storedBefore + traffic.count);
        return measurement;
      });
    },
  };
}
