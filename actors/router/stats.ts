import type { GroupStats, QueueStats } from '../../protocols/router.js';
import type { Measured } from '../../protocols/shard.js';

/** Adds up what the shards of one queue measured. */
export function sumStats(measures: readonly Measured[], partitionCount: number): QueueStats {
  const groups = new Map<string, GroupStats>();
  for (const { name, missed, lags } of measures.flatMap((measure) => measure.groups)) {
    const before = groups.get(name);
    const partitions = before?.partitions ?? new Array<number>(partitionCount).fill(0);
    for (const [partition, lag] of lags) partitions[partition] = lag;
    const lag = partitions.reduce((sum, one) => sum + one, 0);
    groups.set(name, { lag, missed: missed + (before?.missed ?? 0), partitions });
  }
  return {
    messages: measures.reduce((sum, { messages }) => sum + messages, 0),
    bytes: measures.reduce((sum, { bytes }) => sum + bytes, 0),
    groups: Object.fromEntries(groups),
  };
}
