import type { GroupEngine, JobEngine } from '../groups/contender.js';
import type { Row } from '../harness/row.js';
import { delay, handOver, publishToDone, readAndCommit } from '../workloads/groups.js';
import { versus } from './versus.js';

/** SQLite's rate depends on the size of its backlog, so it has Spillway's. */
const READ_COUNTS = { spillway: 1_600_000, sqlite: 1_600_000, redis: 200_000 };

export const groupRows: readonly Row[] = [
  ...[1, 4, 10].map((members) => ({
    name: `group-of-${members}`,
    work: `read 100 and commit, ${members} in the group, keys interleaved`,
    ...versus(
      READ_COUNTS,
      (engine: GroupEngine, count) => readAndCommit(engine, count, { members }),
      3,
    ),
  })),
  {
    name: 'consume',
    work: 'consume with an empty handler, from publish to done',
    ...versus(
      { spillway: 800_000, bullmq: 15_000, plainjob: 30_000 },
      (engine: JobEngine, count) => publishToDone(engine, count),
      10,
    ),
  },
  {
    name: 'consume-awaited',
    work: 'the same, with each message published by itself',
    ...versus(
      { spillway: 80_000, bullmq: 5_000, plainjob: 15_000 },
      (engine: JobEngine, count) => publishToDone(engine, count, 1),
      2,
    ),
  },
  {
    name: 'consume-delay',
    work: 'publish-to-handler delay at 1,000 a second',
    trials: { spillway: delay('spillway', 3000), redis: delay('redis', 3000) },
    targets: [
      { subject: 'spillway', peers: ['redis'], delay: 'delayP50Ms', atLeast: 2 },
      { subject: 'spillway', peers: ['redis'], delay: 'delayP99Ms', atLeast: 2 },
    ],
  },
  {
    name: 'hand-over',
    work: 'the longest pause of a partition while a worker joins and leaves',
    trials: { spillway: handOver() },
    targets: [
      { subject: 'spillway', metric: 'movedPauseMs', below: 20 },
      // The load comes each millisecond and `latency` is another, so this is what no pause looks like.
      { subject: 'spillway', metric: 'otherPauseMs', below: 10 },
    ],
  },
];
