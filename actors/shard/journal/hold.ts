import { BACKUP_ID_GAP } from '../../../protocols/limits.js';
import type { FilesHeld } from '../../../protocols/shard.js';
import { formatSegmentName } from '../format/segment-file.js';
import type { Log } from '../log/log.js';
import { headFile } from './head.js';
import type { Journal } from './journal.js';

/** The journal as it is now, for a backup. Its head calls all of it synced, as the copy will be. */
export function holdFiles(log: Log, journal: Journal, nextId: number): FilesHeld {
  const stored = log.segments.filter((segment) => segment.file);
  const { state } = journal.head;
  journal.hold(stored);
  return {
    type: 'filesHeld',
    segments: stored.map((one) => ({ name: formatSegmentName(one), sizeBytes: one.sizeBytes })),
    head: headFile({
      ...state,
      idLimit: nextId + BACKUP_ID_GAP,
      firstId: log.firstId,
      firstSegment: stored[0]?.first ?? state.firstSegment,
      syncedSegment: stored.at(-1)?.last ?? 0,
      syncedBytes: stored.at(-1)?.sizeBytes ?? 0,
    }),
  };
}
