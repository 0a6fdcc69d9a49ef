/** The HTTP API and the command line. */

import type { Row, Trial } from '../harness/row.js';
import { byCommand, type CommandEngine } from '../workloads/command-line.js';
import { publish, publishThenRead, readBacklog } from '../workloads/throughput.js';
import type { Load } from '../workloads/traffic.js';
import { versus } from './versus.js';

type Store = 'spillway' | 'sqlite' | 'redis' | 'bare';

function httpRow(
  name: string,
  work: string,
  count: number,
  trialOf: (load: Load) => Trial,
  shape: Partial<Load> = {},
): Row {
  const trial = (store: Store): Trial =>
    trialOf({ engine: `http-${store}`, count, payloadKind: 'string', ...shape });
  return {
    name: `http-${name}`,
    work: `over HTTP: ${work}`,
    ...versus({ spillway: count, sqlite: count, redis: count, bare: count }, trial, 1),
  };
}

function commandRow(name: string, work: string, step: 'publish' | 'print'): Row {
  const trial = (engine: CommandEngine, count: number): Trial => byCommand(engine, count, step);
  return { name, work, ...versus({ spillway: 1_000_000, redis: 1_000_000 }, trial, 1) };
}

export const interfaceRows: readonly Row[] = [
  httpRow('batch', 'publish strings, batches of 100', 600_000, publish),
  httpRow('concurrent', 'publish singly, 32 callers', 60_000, publish, {
    batchSize: 1,
    callers: 32,
  }),
  httpRow('read', 'read a backlog in batches of 100', 600_000, readBacklog),
  httpRow('object', 'publish then read nested objects', 180_000, publishThenRead, {
    payloadKind: 'object',
    sizeBytes: 100,
  }),
  commandRow('cli-publish', 'publish the lines of a file by the command', 'publish'),
  commandRow('cli-tail', 'print a backlog to a file by the command', 'print'),
];
