/** The cost of the dump and of the metrics. */

import type { Row } from '../harness/row.js';
import { dumpActors } from '../workloads/inspection.js';
import { publishThenRead } from '../workloads/throughput.js';
import type { Load } from '../workloads/traffic.js';

function metricsRow(name: string, work: string, load: Omit<Load, 'engine'>): Row {
  return {
    name,
    work: `${work}, then read, with and without metrics_enabled`,
    trials: {
      spillway: publishThenRead({ ...load, engine: 'spillway' }),
      'no-metrics': publishThenRead({ ...load, engine: 'spillway', metrics: false }),
    },
    targets: [{ subject: 'spillway', peers: ['no-metrics'], atLeast: 0.95 }],
  };
}

export const metricsRows: readonly Row[] = [
  metricsRow('metrics-batch', 'publish batches of 100', { count: 500_000 }),
  metricsRow('metrics-awaited', 'publish singly, each awaited', { count: 60_000, batchSize: 1 }),
];

export const dumpRow: Row = {
  name: 'dump-3000',
  work: 'take a dump of 3,000 actors and draw it as text',
  trials: { spillway: dumpActors(3000) },
  targets: [{ subject: 'spillway', metric: 'dumpMs', below: 50 }],
};
