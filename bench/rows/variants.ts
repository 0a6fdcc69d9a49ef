/** Other interfaces, durability and payloads. These rows have no ratio to reach. */

import type { Row, Trial } from '../harness/row.js';
import { MiB } from '../harness/units.js';
import type { QueueEngine } from '../queues/contender.js';
import { publish, publishThenRead, readBacklog } from '../workloads/throughput.js';
import type { Load } from '../workloads/traffic.js';
import { MANY_CALLERS } from './queues.js';
import { versus } from './versus.js';

const PAYLOAD_COUNTS = { spillway: 700_000, sqlite: 400_000 };

function rawEventsRow(name: string, work: string, trialOf: (load: Load) => Trial): Row {
  const count = 700_000;
  return {
    name,
    work: `${work} by raw events, batches of 100`,
    trials: {
      spillway: trialOf({ engine: 'dispatch', count }),
      promises: trialOf({ engine: 'spillway', count }),
    },
    targets: [{ subject: 'spillway', peers: ['promises'] }],
  };
}

function roundTrip(shape: Partial<Load>): (engine: QueueEngine, count: number) => Trial {
  return (engine, count) => publishThenRead({ ...shape, engine, count });
}

export const variantRows: readonly Row[] = [
  rawEventsRow('dispatch-publish', 'publish', publish),
  rawEventsRow('dispatch-poll', 'read a backlog', readBacklog),
  {
    name: 'fsync-concurrent',
    work: 'publish singly, 256 callers, synced before the acknowledgement',
    ...versus(
      { spillway: 50_000, sqlite: 2_000, redis: 20_000, bare: 50_000 },
      (engine: QueueEngine, count) => publish({ engine, count, walMode: 'fsync', ...MANY_CALLERS }),
    ),
  },
  {
    name: 'fsync-awaited',
    work: 'publish singly, each awaited and synced',
    ...versus({ spillway: 8_000, sqlite: 8_000, bare: 8_000 }, (engine: QueueEngine, count) =>
      publish({ engine, count, walMode: 'fsync', batchSize: 1 }),
    ),
  },
  {
    name: 'payload-10b',
    work: 'publish then read 10-byte payloads',
    ...versus(PAYLOAD_COUNTS, roundTrip({ sizeBytes: 10 })),
  },
  {
    name: 'payload-1mib',
    work: 'publish singly then read 1 MiB payloads',
    ...versus(
      { spillway: 200, sqlite: 80, redis: 40 },
      roundTrip({ sizeBytes: MiB, batchSize: 1, maxBatch: 4 }),
    ),
  },
  {
    name: 'payload-string',
    work: 'publish then read 256-character strings',
    ...versus(PAYLOAD_COUNTS, roundTrip({ payloadKind: 'string' })),
  },
  {
    name: 'payload-object',
    work: 'publish then read nested objects',
    ...versus(
      { spillway: 200_000, sqlite: 200_000 },
      roundTrip({ payloadKind: 'object', sizeBytes: 100 }),
    ),
  },
];
