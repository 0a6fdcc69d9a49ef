/**
 * Server and client as two processes on loopback, for every contender. A row of small publishes lasts
 * about four seconds: two processes take the first two to compile, and a server outlives that.
 */

import type { Row, Trial } from '../harness/row.js';
import { KiB, MiB } from '../harness/units.js';
import type { QueueEngine } from '../queues/contender.js';
import { consumeBacklog, delay, readAndCommit } from '../workloads/groups.js';
import { fanOut, publish, publishThenRead, readBacklog } from '../workloads/throughput.js';
import type { Load } from '../workloads/traffic.js';
import { MANY_CALLERS } from './queues.js';
import { versus, withFloors } from './versus.js';

type Server = 'spillway' | 'redis' | 'nats';
type TrialOf = (engine: `net-${Server}`, count: number) => Trial;
/** NATS 2.9 cannot sync before it acknowledges, so some rows are without it. */
type Counts = readonly [spillway: number, redis: number, nats?: number];

const SUBSCRIBERS = 100;

function row(name: string, work: string, counts: Counts, trialOf: TrialOf, atLeast = 1): Row {
  const [spillway, redis, nats] = counts;
  const trial = (server: Server, count: number): Trial => trialOf(`net-${server}`, count);
  return {
    name: `net-${name}`,
    work: `over a socket: ${work}`,
    ...versus({ spillway, redis, ...(nats && { nats }) }, trial, atLeast),
  };
}

type QueueTrialOf = (engine: QueueEngine, count: number) => Trial;

function floored(
  name: string,
  work: string,
  counts: Counts,
  trialOf: QueueTrialOf,
  atLeast = 1,
): Row {
  const floors = { bare: trialOf('net-bare', counts[0]) };
  return withFloors(row(name, work, counts, trialOf, atLeast), floors);
}

function loaded(trialOf: (load: Load) => Trial, shape: Partial<Load> = {}): QueueTrialOf {
  return (engine, count) => trialOf({ ...shape, engine, count });
}

const mainRows: readonly Row[] = [
  floored('batch', 'publish, batches of 100', [3_000_000, 1_400_000, 200_000], loaded(publish), 2),
  floored(
    'concurrent',
    'publish singly, 256 callers',
    [3_000_000, 1_800_000, 300_000],
    loaded(publish, MANY_CALLERS),
    2,
  ),
  floored(
    'awaited',
    'publish singly, each awaited',
    [60_000, 140_000, 50_000],
    loaded(publish, { batchSize: 1 }),
  ),
  ...[1, 4].map((members) =>
    row(
      `group-of-${members}`,
      `read 100 and commit, ${members} in the group, keys interleaved`,
      [2_000_000, 1_100_000, 500_000],
      (engine, count) => readAndCommit(engine, count, { members }),
      2,
    ),
  ),
  row('consume', 'consume a backlog', [3_000_000, 1_200_000, 800_000], consumeBacklog, 2),
];

const wideRows: readonly Row[] = [
  row('read', 'read a backlog in batches of 100', [800_000, 800_000, 200_000], loaded(readBacklog)),
  {
    ...row('delay', 'publish-to-handler delay at 1,000 a second', [1500, 1500, 1500], delay),
    targets: [{ subject: 'spillway', peers: ['redis', 'nats'], delay: 'delayP50Ms' }],
  },
  row(
    '10b',
    'publish then read 10-byte payloads',
    [1_600_000, 800_000, 160_000],
    loaded(publishThenRead, { sizeBytes: 10 }),
  ),
  floored(
    '64kib',
    'publish singly then read 64 KiB payloads',
    [3000, 2000, 2000],
    loaded(publishThenRead, { sizeBytes: 64 * KiB, batchSize: 1, maxBatch: 16 }),
  ),
  floored(
    '10mib',
    'publish singly then read 10 MiB payloads',
    [20, 12, 12],
    loaded(publishThenRead, { sizeBytes: 10 * MiB, batchSize: 1, maxBatch: 1 }),
  ),
  row(
    'string',
    'publish then read 256-character strings',
    [900_000, 700_000, 140_000],
    loaded(publishThenRead, { payloadKind: 'string' }),
  ),
  row(
    'object',
    'publish then read nested objects',
    [320_000, 400_000, 120_000],
    loaded(publishThenRead, { payloadKind: 'object', sizeBytes: 100 }),
  ),
  row(
    'sharding-keys',
    'publish with a distinct sharding key each, 256 callers',
    [1_200_000, 1_100_000, 180_000],
    loaded(publish, { ...MANY_CALLERS, distinctShardingKeys: true }),
  ),
  row(
    'dedup',
    'publish with random deduplication keys, batches of 100',
    [600_000, 600_000, 160_000],
    loaded(publish, { deduplicates: true }),
  ),
  floored(
    'fsync',
    'publish singly, 256 callers, synced before the acknowledgement',
    [900_000, 900_000],
    loaded(publish, { ...MANY_CALLERS, walMode: 'fsync' }),
  ),
  floored(
    'connections',
    'publish singly, 100 callers with a connection each',
    [120_000, 240_000, 80_000],
    loaded(publish, { batchSize: 1, callers: 100, publishers: 100 }),
  ),
  row(
    'subscribers',
    `deliveries to ${SUBSCRIBERS} connections while batches of 100 are published`,
    [45_000, 35_000, 8000],
    loaded((load) => fanOut(load, SUBSCRIBERS), { readers: SUBSCRIBERS }),
  ),
];

export const netRows: readonly Row[] = [...mainRows, ...wideRows];
