/** Trials of consumer groups. */
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type GroupEngine,
  type JobEngine,
  openGroupQueue,
  openJobQueue,
} from '../groups/contender.js';
import { PARTITIONS, until } from '../groups/contender.js';
import { median } from '../harness/median.js';
import { timed } from '../harness/probes.js';
import { scaled, type Trial, WARM_UP_SHARE } from '../harness/row.js';
import { READ_BATCH } from '../queues/contender.js';
import { inParallel } from './callers.js';
import { makePayloads } from './payloads.js';

const MESSAGE_BYTES = 256;
const KEYS = 1000;
const HAND_OVERS = 9;

const batchFrom = (first: number, length = READ_BATCH): number[] =>
  Array.from({ length }, (_, index) => first + index);

/** Members read a backlog whose keys are interleaved, and commit each batch. Each group reads all. */
export function readAndCommit(
  engine: GroupEngine,
  fullCount: number,
  { members = 1, groups = 1 },
): Trial {
  return {
    warmUpShare: WARM_UP_SHARE,
    async measure(run) {
      const count = scaled(fullCount, run, READ_BATCH);
      const payloads = makePayloads('bytes', MESSAGE_BYTES);
      const queue = await openGroupQueue(engine, run.directory);
      try {
        for (let first = 0; first < count; first += READ_BATCH) {
          await queue.publish(
            batchFrom(first).map((n) => ({
              payload: payloads.at(n) as Buffer,
              shardingKey: `key-${n % KEYS}`,
            })),
          );
        }
        const names = Array.from({ length: groups }, (_, index) => `group-${index}`);
        const readers = (await Promise.all(names.map((name) => queue.join(name, members)))).flat();
        let readBytes = 0;
        const measurement = await timed(count * groups, async () => {
          const reading = readers.map(async (read) => {
            for (let batch; (batch = await read()).length > 0;) {
              for (const payload of batch) readBytes += (payload as Buffer).length;
            }
          });
          await Promise.all(reading);
        });
        assert.deepEqual(
          [readBytes, await queue.lag(names.at(-1)!)],
          [count * groups * MESSAGE_BYTES, 0],
        );
        return measurement;
      } finally {
        await queue.close();
      }
    },
  };
}

/** From the first publish, in batches, until the last job is recorded as done. */
export function publishToDone(engine: JobEngine, fullCount: number, batchSize = READ_BATCH): Trial {
  return {
    warmUpShare: WARM_UP_SHARE,
    async measure(run) {
      const count = scaled(fullCount, run, READ_BATCH);
      const payloads = makePayloads('string', MESSAGE_BYTES);
      const queue = await openJobQueue(engine, run.directory, false);
      try {
        let handledBytes = 0;
        await queue.work((payload) => void (handledBytes += payload.length));
        const measurement = await timed(count, async () => {
          for (let first = 0; first < count; first += batchSize) {
            await queue.publish(batchFrom(first, batchSize).map((n) => payloads.at(n) as string));
          }
          await until(() => handledBytes >= count * MESSAGE_BYTES);
          await queue.done(count);
        });
        assert.equal(handledBytes, count * MESSAGE_BYTES);
        return measurement;
      } finally {
        await queue.close();
      }
    },
  };
}

/** From a worker's start until the last job of a backlog is recorded as done. */
export function consumeBacklog(engine: JobEngine, fullCount: number): Trial {
  return {
    warmUpShare: WARM_UP_SHARE,
    async measure(run) {
      const count = scaled(fullCount, run, READ_BATCH);
      const payloads = makePayloads('string', MESSAGE_BYTES);
      const batch = Array.from({ length: READ_BATCH }, (_, index) => payloads.at(index) as string);
      const queue = await openJobQueue(engine, run.directory, false);
      try {
        await inParallel(4, count / READ_BATCH, () => queue.publish(batch));
        let unhandledBytes = count * MESSAGE_BYTES;
        const measurement = await timed(count, async () => {
          await new Promise<void>((resolve, reject) => {
            const handler = ({ length }: string): void => {
              if ((unhandledBytes -= length) <= 0) resolve();
            };
            queue.work(handler).catch(reject);
          });
          await queue.done(count);
        });
        assert.equal(unhandledBytes, 0);
        return measurement;
      } finally {
        await queue.close();
      }
    },
  };
}

/** The time from a publish to its handler, at one message each millisecond. */
export function delay(engine: JobEngine, fullCount: number): Trial {
  return {
    warmUpShare: 1,
    async measure(run) {
      const count = scaled(fullCount, run, READ_BATCH);
      const queue = await openJobQueue(engine, run.directory, true);
      try {
        const delaysMs: number[] = [];
        await queue.work((payload) => delaysMs.push(performance.now() - parseFloat(payload)));
        const startMs = performance.now();
        for (let sent = 0; sent < count; sent++) {
          if (performance.now() < startMs + sent) await sleep(1);
          await queue.publish([String(performance.now()).padEnd(MESSAGE_BYTES)]);
        }
        await until(() => delaysMs.length === count);
        delaysMs.sort((left, right) => left - right);
        return { delayP50Ms: median(delaysMs), delayP99Ms: delaysMs[Math.floor(count * 0.99)]! };
      } finally {
        await queue.close();
      }
    },
  };
}

/**
 * A second worker joins and leaves beside a first, under a steady load. A partition's pause is the
 * longest time between two of its handler calls. Only a leave adds `rebalance_timeout` to it.
 */
export function handOver(): Trial {
  return {
    warmUpShare: 1,
    async measure(run) {
      const { start } = await import('../library.js');
      const rebalanceMs = 100;
      await using spillway = await start({
        data_dir: join(run.directory, 'data'),
        queues: ['bench'],
      });
      const queue = spillway.queue('bench');
      const lastCallMs: number[] = [];
      let pausesMs: number[] = [];
      const handler = async ({ partition }: { partition: number }): Promise<void> => {
        const nowMs = performance.now();
        pausesMs[partition] = Math.max(
          pausesMs[partition] ?? 0,
          nowMs - (lastCallMs[partition] ?? nowMs),
        );
        lastCallMs[partition] = nowMs;
      };
      // One for each partition: a heavier load would measure the disk's stalls, not the hand-over.
      const messages = Array.from({ length: PARTITIONS }, () => ({
        payload: Buffer.alloc(MESSAGE_BYTES),
      }));
      const load = setInterval(() => void queue.publishBatch(messages), 1);
      const first = queue.consume('workers', handler);
      const [moved, others]: [number[], number[]] = [[], []];
      async function observe(change: () => Promise<number[]>, allowedMs: number): Promise<void> {
        await sleep(rebalanceMs);
        pausesMs = [];
        const partitions = await change();
        await sleep(rebalanceMs / 2);
        const longest = (wanted: boolean): number =>
          Math.max(...pausesMs.filter((_, partition) => partitions.includes(partition) === wanted));
        moved.push(longest(true) - allowedMs);
        others.push(longest(false));
      }
      await until(() => lastCallMs.length === PARTITIONS);
      for (let round = 0; round < scaled(HAND_OVERS, run, 1); round++) {
        let second = first;
        await observe(async () => {
          second = queue.consume('workers', handler);
          await until(() => second.partitions.length === PARTITIONS / 2);
          return second.partitions;
        }, 0);
        await observe(async () => {
          const { partitions } = second;
          await second.close();
          await until(() => first.partitions.length === PARTITIONS);
          return partitions;
        }, rebalanceMs);
      }
      clearInterval(load);
      return { movedPauseMs: Math.max(...moved), otherPauseMs: Math.max(...others) };
    },
  };
}
