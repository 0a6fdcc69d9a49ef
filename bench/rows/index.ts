import type { Row } from '../harness/row.js';
import { blobRows } from './blobs.js';
import { clusterRows } from './cluster.js';
import { groupRows } from './groups.js';
import { dumpRow, metricsRows } from './inspection.js';
import { interfaceRows } from './interfaces.js';
import { longRows } from './long.js';
import { netRows } from './net.js';
import { channelRows, longOperatorRows } from './operators.js';
import { queueRows } from './queues.js';
import { startUpRow } from './start-up.js';
import { variantRows } from './variants.js';
import { wideRows } from './wide.js';

export const quickRows: readonly Row[] = [
  ...queueRows,
  ...groupRows,
  ...blobRows,
  ...channelRows,
  ...variantRows,
  ...wideRows,
  ...metricsRows,
  startUpRow,
  ...netRows,
  ...interfaceRows,
];
export const allRows: readonly Row[] = [
  ...quickRows,
  ...longRows,
  ...longOperatorRows,
  dumpRow,
  ...clusterRows,
];
