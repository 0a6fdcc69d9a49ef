import type { BlobEngine } from '../blobs/contender.js';
import type { Row, Trial } from '../harness/row.js';
import { KiB, MiB } from '../harness/units.js';
import { putThenGet } from '../workloads/blobs.js';
import { versus } from './versus.js';

function blobsOf(sizeBytes: number): (engine: BlobEngine, count: number) => Trial {
  return (engine, count) => putThenGet(engine, sizeBytes, count);
}

export const blobRows: readonly Row[] = [
  {
    name: 'blobs-4kib',
    work: 'put then get 4 KiB blobs, 16 at a time',
    ...versus(
      { spillway: 120_000, lmdb: 120_000, cacache: 1_600, files: 16_000 },
      blobsOf(4 * KiB),
      2,
    ),
  },
  {
    name: 'blobs-64kib',
    work: 'put then get 64 KiB blobs, 16 at a time',
    ...versus({ spillway: 6_400, 'one-file': 6_400 }, blobsOf(64 * KiB), 0.9),
  },
  {
    name: 'blobs-4mib',
    work: 'put then get 4 MiB blobs, 16 at a time',
    ...versus({ spillway: 128, 'one-file': 128 }, blobsOf(4 * MiB), 0.9),
  },
];
