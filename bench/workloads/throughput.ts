/** Queue trials that start from an empty directory. */

import { idleCpuPercent, timed } from '../harness/probes.js';
import { type Measurement, type Trial, WARM_UP_SHARE } from '../harness/row.js';
import type { Queue } from '../queues/contender.js';
import { type Load, type PayloadCheck, Traffic } from './traffic.js';

type Steps = (traffic: Traffic, queue: Queue) => Promise<Measurement>;

/** Opens the queue, takes the steps, and verifies what the queue then holds. */
export function queueTrial(load: Load, steps: Steps): Trial {
  return {
    warmUpShare: WARM_UP_SHARE,
    measure(run) {
      const traffic = new Traffic(load, run);
      return traffic.withQueue(async (queue) => {
        const measurement = await steps(traffic, queue);
        await traffic.verify(queue);
        return measurement;
      });
    },
  };
}

const timePublish: Steps = (traffic, queue) => timed(traffic.count, () => traffic.publish(queue));

export const timeReadAll: Steps = (traffic, queue) =>
  timed(traffic.count, () => traffic.readAll(queue));

export function publish(load: Load): Trial {
  return queueTrial(load, timePublish);
}

export function readBacklog(load: Load): Trial {
  return queueTrial(load, async (traffic, queue) => {
    await traffic.publish(queue);
    return timeReadAll(traffic, queue);
  });
}

export function publishThenRead(load: Load, check?: PayloadCheck): Trial {
  return queueTrial(load, (traffic, queue) =>
    timed(traffic.count, async () => {
      await traffic.publish(queue);
      await traffic.readAll(queue, check);
    }),
  );
}

export function idleThenPublish(load: Load): Trial {
  return queueTrial(load, async (traffic, queue) => ({
    idleCpuPercent: await idleCpuPercent(),
    ...(await timePublish(traffic, queue)),
  }));
}
