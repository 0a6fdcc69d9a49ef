import type { Ceiling, Row, Trial } from '../harness/row.js';
import { GiB, KiB, MiB } from '../harness/units.js';
import type { OperatorEngine } from '../operators/contender.js';
import { writeThenRead } from '../workloads/channel.js';
import { groupFile, joinFiles, sortFile } from '../workloads/json-lines.js';
import { MEMORY_LIMIT_BYTES, operateOn, type Operator } from '../workloads/large-operators.js';

const CHANNEL_BYTES = 512 * MiB;
const MAX_HEAP_MIB = 192;
const NO_LONG_STALL: Ceiling = { subject: 'spillway', metric: 'loopMaxMs', below: 50 };

function memoryOf(subject: string, belowMiB: number): Ceiling {
  return { subject, metric: 'extraMemoryMiB', below: belowMiB };
}

function channelRow(chunkKiB: number, peerCount: number): Row {
  const chunkBytes = chunkKiB * KiB;
  return {
    name: `channel-${chunkKiB}kib`,
    work: `write ${chunkKiB} KiB chunks, then read them, 64 MiB budget`,
    trials: {
      spillway: writeThenRead('spillway', chunkBytes, CHANNEL_BYTES / chunkBytes),
      'fs-capacitor': writeThenRead('fs-capacitor', chunkBytes, peerCount),
      untuned: writeThenRead('untuned', chunkBytes, peerCount),
    },
    targets: [{ subject: 'spillway', peers: ['fs-capacitor', 'untuned'], atLeast: 2 }],
  };
}

export const channelRows: readonly Row[] = [channelRow(1, 32_768), channelRow(64, 8192)];

function fileRow(
  trialOf: (engine: OperatorEngine) => Trial,
  peer: OperatorEngine,
  atLeast: number,
  ...ceilings: readonly Ceiling[]
): Pick<Row, 'trials' | 'targets'> {
  return {
    trials: { spillway: trialOf('spillway'), [peer]: trialOf(peer), duckdb: trialOf('duckdb') },
    targets: [
      { subject: 'spillway', peers: [peer], atLeast },
      { subject: 'spillway', peers: ['duckdb'] },
      ...ceilings,
    ],
  };
}

const WITHIN_THE_HEAP_AND_BUDGET = memoryOf('spillway', MAX_HEAP_MIB + MEMORY_LIMIT_BYTES / MiB);

function twoGibRow(operator: Operator): Row {
  return {
    name: `2gib-${operator}`,
    work: `${operator} of 2 GiB and of a tenth of that, 64 MiB budget, 192 MiB heap`,
    maxHeapMiB: MAX_HEAP_MIB,
    trials: { spillway: operateOn(2 * GiB, operator), tenth: operateOn(0.2 * GiB, operator) },
    targets: [
      // Ten times the input in at most 13 times the time.
      { subject: 'spillway', peers: ['tenth'], atLeast: 0.77 },
      NO_LONG_STALL,
      WITHIN_THE_HEAP_AND_BUDGET,
    ],
  };
}

export const longOperatorRows: readonly Row[] = [
  {
    name: 'jsonl-sort',
    work: 'sort 3 million JSON Lines records, file to file, 32 MiB budget',
    ...fileRow(sortFile, 'merge-sort', 2.5, memoryOf('spillway', 160), memoryOf('merge-sort', 160)),
  },
  {
    name: 'jsonl-group-by',
    work: 'sum 3 million JSON Lines records into 1 million groups, 32 MiB budget',
    ...fileRow(groupFile, 'map', 0.5),
  },
  {
    name: 'jsonl-join',
    work: 'join 2 million JSON Lines records with 1 million, 32 MiB budget',
    ...fileRow(joinFiles, 'map', 0.5),
  },
  ...(['channel', 'sort', 'group-by', 'join'] as const).map(twoGibRow),
  {
    name: '2gib-together',
    work: 'sort and group-by of 2 GiB each beside a busy queue, 64 MiB budget, 192 MiB heap',
    maxHeapMiB: MAX_HEAP_MIB,
    trials: { spillway: operateOn(2 * GiB, 'sort', 'group-by') },
    targets: [NO_LONG_STALL, WITHIN_THE_HEAP_AND_BUDGET],
  },
];
