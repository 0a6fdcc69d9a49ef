/** Queue trials that start from an empty directory. */

import { idleCpuPercent, timed } from '../harness/probes.js';
import { type Measurement, type Trial, WARM_UP_SHARE } from '../harness/row.js';
import type { Queue } from '../queues/contender.js';
import { inParallel } from './callers.js';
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

/** Each queue gets its first message before the clock starts, as a table is created before it. */
export function publishToMany(load: Load): Trial {
  const { queues = 1 } = load;
  return {
    warmUpShare: WARM_UP_SHARE,
    measure(run) {
      const traffic = new Traffic(load, run);
      return traffic.withQueue(async (queue) => {
        await inParallel(queues, queues, (index) => queue.publish(traffic.message(index)));
        const measurement = await timePublish(traffic, queue);
        await traffic.verify(queue, queues + traffic.count);
        return measurement;
      });
    },
  };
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

class Bell {
  #ring: (() => void) | undefined;
  #next: Promise<void> | undefined;

  readonly next = (): Promise<void> =>
    (this.#next ??= new Promise((resolve) => (this.#ring = resolve)));

  ring(): void {
    this.#next = undefined;
    this.#ring?.();
  }
}

/** Each subscriber gets every message. A peer's are told of a publish in the process, at no cost. */
export function fanOut(load: Load, subscribers: number): Trial {
  return queueTrial(load, (traffic, queue) =>
    timed(traffic.count * subscribers, async () => {
      const bell = new Bell();
      const publishBatch: Queue['publishBatch'] = async (messages) => {
        await queue.publishBatch(messages);
        bell.ring();
      };
      const reading = Array.from({ length: subscribers }, () => traffic.follow(queue, bell.next));
      await Promise.all([...reading, traffic.publish({ ...queue, publishBatch })]);
    }),
  );
}

/** Each message is for one subscriber. A peer has a table or a stream for each, and tells only that one. */
export function oneKeyEach(load: Load, subscribers: number): Trial {
  const keys = load.engine === 'spillway' ? { routingKeys: subscribers } : { queues: subscribers };
  return queueTrial({ ...load, ...keys }, (traffic, queue) =>
    timed(traffic.count, async () => {
      const bells = Array.from({ length: subscribers }, () => new Bell());
      let turn = 0;
      const publish: Queue['publish'] = async (message) => {
        const bell = bells[turn++ % subscribers]!;
        await queue.publish(message);
        bell.ring();
      };
      const reading = bells.map((bell, first) => traffic.follow(queue, bell.next, first));
      await Promise.all([...reading, traffic.publish({ ...queue, publish })]);
    }),
  );
}

/** Reads a backlog while as much again is published. The rate is that of either, until both end. */
export function catchUp(load: Load): Trial {
  return {
    warmUpShare: WARM_UP_SHARE,
    measure(run) {
      const traffic = new Traffic(load, run);
      return traffic.withQueue(async (queue) => {
        await traffic.publish(queue);
        const measurement = await timed(traffic.count, async () => {
          await Promise.all([traffic.readAll(queue), traffic.publish(queue, traffic.count)]);
        });
        await traffic.verify(queue, 2 * traffic.count);
        return measurement;
      });
    },
  };
}

export function idleThenPublish(load: Load): Trial {
  return queueTrial(load, async (traffic, queue) => ({
    idleCpuPercent: await idleCpuPercent(),
    ...(await timePublish(traffic, queue)),
  }));
}
