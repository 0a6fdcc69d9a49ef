/** The groups that the index remembers, which may be more than a damaged journal does. */
import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { type Snapshot, snapshotKey } from '../../../actors/shard/upkeep/checkpoint.js';
import { decodeValue } from '../../../protocols/values.js';
import { INDEX, QUEUES } from '../../data-directory.js';
import type { Examination } from './examination.js';

/** Opening the index writes to it, so this is only for a salvage, which removes it next. */
export async function recallGroups(
  dataDir: string,
  examinations: readonly Examination[],
): Promise<void> {
  const path = join(dataDir, INDEX);
  const doubtful = examinations.filter(({ groupsInDoubt }) => groupsInDoubt);
  if (doubtful.length === 0 || !existsSync(path)) return;
  const { openLmdbIndex } = await import('../../adapters/lmdb-index.js');
  const index = await openLmdbIndex(path).catch(() => undefined);
  try {
    for (const examination of doubtful) {
      const shard = relative(join(dataDir, QUEUES), examination.directory);
      const stored = index?.get(snapshotKey(shard));
      if (stored) examination.recall((decodeValue(Buffer.from(stored)) as Snapshot).opening.groups);
    }
  } catch {
    // A damaged index must not stop a salvage. The groups then go unnamed.
  } finally {
    await index?.close();
  }
}
