/** What one poll has brought a member, as batches that can each be committed or given back. */
import type { GroupPolled, Offset } from '../../../protocols/groups.js';
import type { GroupMessage } from '../../../protocols/messages.js';
import type { Term } from './membership.js';

export interface PolledBatch {
  readonly term: Term;
  readonly messages: GroupMessage[];
  readonly offsets: readonly Offset[];
}

/** A batch's offset for a partition is the id of that partition's first message in a later batch. */
export function cutIntoBatches(term: Term, polled: GroupPolled): PolledBatch[] {
  const { messages, offsets, batchSize = Infinity } = polled;
  if (messages.length <= batchSize) return [{ term, messages, offsets }];
  const positions: number[] = [];
  for (const { partition, position } of offsets) positions[partition] = position;
  const batches: PolledBatch[] = [];
  for (let end = messages.length; end > 0;) {
    const batch = messages.slice(end - (end % batchSize || batchSize), end);
    batches.push({ term, messages: batch, offsets: stepBack(batch, offsets, positions) });
    end -= batch.length;
  }
  return batches.reverse();
}

/** Moves `positions`, by partition, from behind a batch to before it, and returns the batch's offsets. */
function stepBack(
  batch: readonly GroupMessage[],
  polled: readonly Offset[],
  positions: number[],
): Offset[] {
  const behind = positions.slice();
  for (let index = batch.length - 1; index >= 0; index--)
    positions[batch[index]!.partition] = batch[index]!.id;
  const offsets: Offset[] = [];
  for (const { partition, epoch } of polled) {
    const position = behind[partition]!;
    if (position !== positions[partition]) offsets.push({ partition, epoch, position });
  }
  return offsets;
}

/** Where each partition begins in these batches. */
export function startsOf(batches: readonly PolledBatch[]): Offset[] {
  const starts = new Map<number, Offset>();
  for (const { messages, offsets } of batches) {
    for (const { partition, epoch } of offsets) {
      if (starts.has(partition)) continue;
      const { id } = messages.find((message) => message.partition === partition)!;
      starts.set(partition, { partition, epoch, position: id });
    }
  }
  return [...starts.values()];
}
