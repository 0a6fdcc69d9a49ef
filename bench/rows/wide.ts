/** Inputs that nothing was tuned to. In each row Spillway should keep up with its fastest peer. */

import { nactEcho } from '../floors/nact-echo.js';
import type { GroupEngine } from '../groups/contender.js';
import type { Row, Trial } from '../harness/row.js';
import { KiB, MiB } from '../harness/units.js';
import type { QueueEngine } from '../queues/contender.js';
import { readAndCommit } from '../workloads/groups.js';
import {
  catchUp,
  fanOut,
  oneKeyEach,
  publish,
  publishThenRead,
  publishToMany,
} from '../workloads/throughput.js';
import { type Load, MESSAGE_BYTES } from '../workloads/traffic.js';
import { MANY_CALLERS } from './queues.js';
import { versus, withFloors } from './versus.js';

type Counts = Partial<Record<QueueEngine, number>>;

const SMALL_BUDGET_BYTES = 16 * MiB;
const BACKLOG_MESSAGES = (10 * SMALL_BUDGET_BYTES) / MESSAGE_BYTES;
/** The same count for all, since an index slows down as it grows. */
const keyCounts = (count: number): Counts => ({ spillway: count, sqlite: count });

function row(
  name: string,
  work: string,
  counts: Counts,
  trialOf: (load: Load) => Trial,
  shape: Partial<Load>,
): Row {
  const trial = (engine: QueueEngine, count: number): Trial =>
    trialOf({ engine, count, ...shape, ...(engine !== 'spillway' && { engine }) });
  return { name, work, ...versus(counts, trial, 1) };
}

function groupsRow(groups: number, counts: Partial<Record<GroupEngine, number>>): Row {
  const trial = (engine: GroupEngine, count: number): Trial =>
    readAndCommit(engine, count, { groups });
  return {
    name: `groups-${groups}`,
    work: `read 100 and commit, ${groups} groups of one member`,
    ...versus(counts, trial, 1),
  };
}

export const wideRows: readonly Row[] = [
  // Spillway and SQLite get the same amount, since their caches are of one size.
  row(
    'payload-4kib',
    'publish then read 4 KiB payloads',
    { spillway: 60_000, sqlite: 60_000, redis: 30_000 },
    publishThenRead,
    { sizeBytes: 4 * KiB },
  ),
  row(
    'payload-64kib',
    'publish singly then read 64 KiB payloads',
    { spillway: 4000, sqlite: 4000, redis: 2000 },
    publishThenRead,
    { sizeBytes: 64 * KiB, batchSize: 1, maxBatch: 16 },
  ),
  row(
    'payload-10mib',
    'publish singly then read 10 MiB payloads',
    { spillway: 24, sqlite: 24, redis: 10 },
    publishThenRead,
    { sizeBytes: 10 * MiB, batchSize: 1, maxBatch: 1 },
  ),
  row(
    'payload-unicode',
    'publish then read strings of 256 bytes that are not ASCII',
    { spillway: 300_000, sqlite: 200_000 },
    publishThenRead,
    { payloadKind: 'unicode' },
  ),
  row(
    'payload-document',
    'publish then read objects of 100 items each',
    { spillway: 10_000, sqlite: 10_000 },
    publishThenRead,
    { payloadKind: 'document', sizeBytes: 100 },
  ),
  row(
    'keys-long',
    'publish then read, with deduplication keys of 1,000 bytes',
    keyCounts(30_000),
    publishThenRead,
    { deduplicates: true, keyPrefix: 'k'.repeat(968) },
  ),
  row(
    'keys-unicode',
    'publish then read, with deduplication keys that are not ASCII',
    keyCounts(100_000),
    publishThenRead,
    { deduplicates: true, keyPrefix: 'заказ/注文/🧾/' },
  ),
  ...[10, 1000].flatMap((queues) => [
    row(
      `queues-${queues}-batch`,
      `publish to ${queues} queues in turn, batches of 100`,
      { spillway: 500_000, sqlite: 500_000, redis: 100_000, bare: 1_000_000 },
      publishToMany,
      { queues },
    ),
    row(
      `queues-${queues}-single`,
      `publish singly to ${queues} queues in turn, 256 callers`,
      { spillway: queues > 10 ? 30_000 : 400_000, sqlite: 100_000, redis: 100_000, bare: 300_000 },
      publishToMany,
      { queues, ...MANY_CALLERS },
    ),
  ]),
  ...[10, 1000].map((subscribers) =>
    row(
      `subscribers-${subscribers}`,
      `deliveries to ${subscribers} subscribers while batches of 100 are published`,
      {
        spillway: 2_000_000 / subscribers,
        sqlite: 500_000 / subscribers,
        redis: 300_000 / subscribers,
      },
      (load) => fanOut(load, subscribers),
      { concurrent: true },
    ),
  ),
  row(
    'subscribers-own-key',
    'publish singly, each awaited, to 1,000 subscribers with a key each',
    { spillway: 40_000, sqlite: 60_000, redis: 20_000 },
    (load) => oneKeyEach(load, 1000),
    { batchSize: 1, concurrent: true },
  ),
  groupsRow(10, { spillway: 100_000, sqlite: 50_000, redis: 20_000 }),
  groupsRow(1000, { spillway: 1000, sqlite: 1000 }),
  row(
    'fsync-batch',
    'publish, batches of 100, each synced',
    { spillway: 200_000, sqlite: 200_000, redis: 80_000, bare: 200_000 },
    publish,
    { walMode: 'fsync' },
  ),
  row(
    'fsync-queues',
    'publish singly to 10 queues in turn, 256 callers, synced',
    { spillway: 50_000, sqlite: 5000, redis: 40_000, bare: 50_000 },
    publishToMany,
    { walMode: 'fsync', queues: 10, ...MANY_CALLERS },
  ),
  withFloors(
    row(
      'dispatch-concurrent',
      'publish singly by raw events, 256 callers',
      { spillway: 80_000, sqlite: 100_000, redis: 100_000 },
      publish,
      { engine: 'dispatch', ...MANY_CALLERS },
    ),
    { 'nact-echo': nactEcho(150_000, MANY_CALLERS.callers) },
  ),
  row(
    'backlog-10x',
    'read a backlog of ten times the 16 MiB budget while as much is published',
    { spillway: BACKLOG_MESSAGES, sqlite: BACKLOG_MESSAGES },
    catchUp,
    { memoryLimitBytes: SMALL_BUDGET_BYTES },
  ),
];
