/** A key with too many records on both sides for a table. No hash can cut it, and none is needed. */
import { Page, Slice } from '../encoding/slice.js';
import { Batch, type Batches } from '../job/batch.js';
import type { Job } from '../job/job.js';
import { RunReader } from '../runs/run-reader.js';
import type { RecordView } from '../runs/record.js';
import type { Pair, Pairing, Task } from './sides.js';

/** Nearly always it is the second record that says no. */
export async function hasSingleKey(job: Job, { left, right }: Task): Promise<boolean> {
  let firstKey: Slice | undefined;
  const differs = ({ key }: RecordView): boolean => {
    if (firstKey) return firstKey.compare(key) !== 0;
    const page = new Page(Buffer.allocUnsafe(key.sizeBytes));
    firstKey = new Slice().point(page, 0, key.copyTo(page, 0));
    return false;
  };
  for (const run of [left, right]) {
    if (await new RunReader(job, run, { keep: true, aheadBlocks: 0 }).scan(differs)) return false;
  }
  return true;
}

/** Pairs each with each, holding a few blocks. Reading a record again costs less than decoding it. */
export async function* crossProduct(job: Job, pairing: Pairing, task: Task): Batches<Pair> {
  const outer = new RunReader(job, task.left, { aheadBlocks: 0 });
  while ((await outer.ready()) && outer.next()) {
    const inner = new RunReader(job, task.right, { keep: true });
    while (await inner.ready()) {
      const batch = new Batch<Pair>(job);
      while (!batch.full && inner.next()) {
        pairing.addMatch(batch, 'left', outer.record, inner.record);
      }
      yield batch.items;
    }
  }
  task.right.discard();
}
