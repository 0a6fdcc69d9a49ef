/** The rows that take minutes, and gigabytes of disk. */

import type { Ceiling, Row } from '../harness/row.js';
import { GiB, MiB } from '../harness/units.js';
import { watchingMemory } from '../workloads/memory.js';
import * as stored from '../workloads/stored.js';
import { idleThenPublish, publishThenRead } from '../workloads/throughput.js';
import { type Load, MESSAGE_BYTES } from '../workloads/traffic.js';

const TEN_MILLION = 10_000_000;
const BUDGET = { memoryLimitBytes: 64 * MiB } as const;
const WITHIN_TWICE_THE_BUDGET: Ceiling = {
  subject: 'spillway',
  metric: 'extraMemoryMiB',
  below: (2 * BUDGET.memoryLimitBytes) / MiB,
};

function twoGibRow(kind: string, queue: Partial<Load>): Row {
  const load: Load = { ...queue, ...BUDGET, engine: 'spillway', count: (2 * GiB) / MESSAGE_BYTES };
  return {
    name: `2gib-${kind}`,
    work: `publish then read 2 GiB, ${kind} queue, 64 MiB budget`,
    trials: { spillway: watchingMemory(load, publishThenRead(load, 'equals')) },
    targets: [WITHIN_TWICE_THE_BUDGET],
  };
}

function manyKeysRow(): Row {
  const keyed = { ...BUDGET, storage: 'disk', deduplicates: true, count: 1_000_000 } as const;
  const spillway: Load = { ...keyed, engine: 'spillway' };
  const sqlite: Load = { ...keyed, engine: 'sqlite', count: 200_000 };
  const spillwayKeys = stored.backlog({ ...spillway, count: TEN_MILLION, batchSize: 1000 });
  const inBulk = { count: TEN_MILLION, batchSize: 1_000_000, memoryLimitBytes: GiB };
  return {
    name: 'dedup-10m',
    work: 'publish with random deduplication keys onto 10 million, disk, 64 MiB budget',
    trials: {
      spillway: watchingMemory(spillway, stored.publishOntoStored(spillwayKeys, spillway)),
      sqlite: stored.publishOntoStored(stored.backlog({ ...sqlite, ...inBulk }), sqlite),
    },
    targets: [{ subject: 'spillway', peers: ['sqlite'], atLeast: 3 }, WITHIN_TWICE_THE_BUDGET],
  };
}

function filterRow(): Row {
  const topics = stored.backlog({ engine: 'spillway', count: 5_000_000, routingKeys: 10_000 });
  return {
    name: 'filter-5m',
    work: 'read one routing key in 10,000 out of 5 million messages',
    trials: {
      spillway: stored.readStoredRoutingKey(topics),
      'full-read': stored.readStored(topics),
    },
    targets: [{ subject: 'spillway', peers: ['full-read'], atLeast: 20 }],
  };
}

function startRow(ending: 'close' | 'kill', belowSeconds: number): Row {
  const messages = stored.backlog({ engine: 'spillway', count: TEN_MILLION }, ending);
  return {
    name: `start-10m-${ending}`,
    work: `start with 10 million stored messages, after a ${ending}`,
    trials: { spillway: stored.startStored(messages) },
    targets: [{ subject: 'spillway', metric: 'startSeconds', below: belowSeconds }],
  };
}

function idleQueuesRow(): Row {
  const busy: Load = { engine: 'spillway', count: 2_000_000 };
  return {
    name: 'idle-queues',
    work: 'publish beside 1,000 idle queues, within 256 open files',
    maxOpenFiles: 256,
    trials: {
      spillway: idleThenPublish({ ...busy, idleQueues: 1000 }),
      alone: idleThenPublish(busy),
    },
    targets: [
      { subject: 'spillway', peers: ['alone'], atLeast: 0.95 },
      { subject: 'spillway', metric: 'idleCpuPercent', below: 0.5 },
    ],
  };
}

export const longRows: readonly Row[] = [
  twoGibRow('memory', { storage: 'memory' }),
  twoGibRow('disk', { storage: 'disk' }),
  twoGibRow('spilling', { walMode: 'none' }),
  manyKeysRow(),
  filterRow(),
  startRow('close', 1),
  startRow('kill', 3),
  idleQueuesRow(),
];
