/**
 * A group whose only record on a shard is lost would hold back no retention there, and start where
 * its next member says. The index and the queue's other shards may still know it.
 */
import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { type Snapshot, snapshotKey } from '../../../actors/shard/upkeep/checkpoint.js';
import { cutPartitions } from '../../../config/partitions.js';
import type { Layout } from '../../../config/settings.js';
import { QUEUES } from '../../../protocols/files.js';
import { decodeValue } from '../../../protocols/values.js';
import type { Examination } from './examination.js';

export interface Shard {
  readonly queue: string;
  readonly shard: string;
  readonly examination: Examination;
}

/** They start at the shard's oldest message. */
export function recallFromOtherShards(shards: readonly Shard[], layout: Layout): void {
  const partitions = cutPartitions(layout);
  for (const { queue, shard, examination } of shards) {
    if (!examination.groupsInDoubt) continue;
    const positions = partitions
      .filter((partition) => layout.shards[partition.shard]!.name === shard)
      .map(({ id }) => [id, examination.head.state.firstId] as const);
    const fresh = { positions, done: [], missed: 0, missedUpToId: 0 };
    for (const other of shards.filter((one) => one.queue === queue))
      examination.groups.recall(
        other.examination.groups.all.map((group) => ({ ...group, ...fresh })),
      );
  }
}

/** Opening an index writes to it, so this is only for a salvage, which removes it. Resolves to the shards that it lacks. */
export async function recallFromIndex(
  shards: readonly Shard[],
  dataDir: string,
  name: string,
): Promise<Shard[]> {
  const path = join(dataDir, name);
  const doubtful = new Set(shards.filter(({ examination }) => examination.groupsInDoubt));
  if (doubtful.size === 0 || !existsSync(path)) return [...doubtful];
  const { openLmdbIndex } = await import('../../adapters/lmdb-index.js');
  const index = await openLmdbIndex(path).catch(() => undefined);
  try {
    for (const one of doubtful) {
      const { examination } = one;
      const shard = relative(join(dataDir, QUEUES), examination.directory);
      const stored = index?.get(snapshotKey(shard));
      if (!stored) continue;
      const { opening, segments } = decodeValue(Buffer.from(stored)) as Snapshot;
      const cursors = opening.groups.flatMap(({ positions }) => positions.map(([, id]) => id));
      const endId = cursors.reduce((most, id) => Math.max(most, id), segments.at(-1)?.endId ?? 0);
      examination.indexedEndId = Math.max(examination.indexedEndId, endId);
      examination.groups.recall(opening.groups);
      doubtful.delete(one);
    }
  } catch {
    // A damaged index must not stop a salvage. The groups then go unnamed.
  } finally {
    await index?.close();
  }
  return [...doubtful];
}
