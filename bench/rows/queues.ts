/** The quick rows for the main paths of a queue. */

import type { Row } from '../harness/row.js';
import type { QueueEngine } from '../queues/contender.js';
import { backlog, readStored } from '../workloads/stored.js';
import { publish, readBacklog } from '../workloads/throughput.js';
import { BESIDE_BARE, versus } from './versus.js';

export const MANY_CALLERS = { batchSize: 1, callers: 256 } as const;

const READ_COUNTS = { spillway: 2_400_000, sqlite: 500_000, redis: 300_000 };
/** The same count for all, since an index slows down as it grows. */
const DEDUPLICATED = { count: 400_000, deduplicates: true } as const;
const SHARDED = { engine: 'spillway', count: 800_000, sharded: true, ...MANY_CALLERS } as const;

export const queueRows: readonly Row[] = [
  {
    name: 'publish-batch',
    work: 'publish, batches of 100',
    ...versus(
      { spillway: 2_400_000, sqlite: 800_000, redis: 250_000 },
      (engine: QueueEngine, count) => publish({ engine, count }),
      2.5,
    ),
  },
  {
    name: 'publish-concurrent',
    work: 'publish singly, 256 callers',
    ...versus(
      { spillway: 1_200_000, sqlite: 150_000, redis: 250_000 },
      (engine: QueueEngine, count) => publish({ engine, count, ...MANY_CALLERS }),
      4,
    ),
  },
  {
    name: 'publish-awaited',
    work: 'publish singly, each awaited',
    ...versus(
      { spillway: 150_000, sqlite: 150_000, redis: 20_000, bare: 300_000 },
      (engine: QueueEngine, count) => publish({ engine, count, batchSize: 1 }),
    ),
    targets: [
      { subject: 'spillway', peers: ['sqlite'], atLeast: 1 },
      { subject: 'spillway', peers: ['redis'], atLeast: 5 },
      BESIDE_BARE,
    ],
  },
  {
    name: 'read-backlog',
    work: 'read a backlog in batches of 100',
    ...versus(READ_COUNTS, (engine: QueueEngine, count) => readBacklog({ engine, count }), 2),
  },
  {
    name: 'read-restarted',
    work: 'read a backlog that an earlier process stored',
    ...versus(READ_COUNTS, (engine: QueueEngine, count) => readStored(backlog({ engine, count }))),
  },
  {
    name: 'dedup',
    work: 'publish with random deduplication keys, batches of 100',
    trials: {
      spillway: publish({ ...DEDUPLICATED, engine: 'spillway' }),
      'spillway-disk': publish({ ...DEDUPLICATED, engine: 'spillway', storage: 'disk' }),
      sqlite: publish({ ...DEDUPLICATED, engine: 'sqlite' }),
      redis: publish({ ...DEDUPLICATED, engine: 'redis' }),
    },
    targets: [
      { subject: 'spillway', peers: ['sqlite', 'redis'], atLeast: 3 },
      { subject: 'spillway-disk', peers: ['sqlite', 'redis'], atLeast: 3 },
    ],
  },
  {
    name: 'sharding-keys',
    work: 'publish with a distinct sharding key each, 256 callers, 3 shards',
    trials: {
      spillway: publish({ ...SHARDED, distinctShardingKeys: true }),
      'no-keys': publish(SHARDED),
    },
    targets: [{ subject: 'spillway', peers: ['no-keys'], atLeast: 0.7 }],
  },
];
