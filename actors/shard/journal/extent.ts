/** What a head file says of its journal: where it starts, and how much of it has to be whole. */
import { SpillwayError } from '../../../protocols/errors.js';
import { ID_LEASE } from '../../../protocols/limits.js';
import type { Note } from '../format/frame.js';
import type { SegmentName } from '../format/segment-file.js';
import type { HeadReading, HeadState } from './head.js';
import type { SegmentFile } from './segment-listing.js';

/** Ids that are skipped when a damaged head may hide some leases. */
export const DOUBTFUL_IDS = 16 * ID_LEASE;

/** Damage before the synced place is corruption. Past it, it is a tail that was never synced. */
export type Extent = Pick<HeadState, 'firstSegment' | 'syncedSegment' | 'syncedBytes'>;

export function extentOf(
  { state, wholeSlots }: HeadReading,
  listed: readonly SegmentFile<{ readonly sizeBytes: number }>[],
): Extent {
  const last = listed.at(-1);
  const firstSegment =
    wholeSlots === 2 ? state.firstSegment : Math.max(state.firstSegment, listed[0]?.first ?? 1);
  // With no record of the last sync, no damage can be put down to a torn write.
  return wholeSlots === 0 && last
    ? { firstSegment, syncedSegment: last.last, syncedBytes: last.file.sizeBytes }
    : { firstSegment, syncedSegment: state.syncedSegment, syncedBytes: state.syncedBytes };
}

/** Throws if a frame opens a segment of another shard or queue, whose ids may fit by chance. */
export function checkIdentity([note]: readonly Note[], head: HeadReading, path: string): void {
  if (note?.type !== 'opening' || head.wholeSlots === 0 || note.identity === head.state.identity)
    return;
  const problem = `${path} is from another shard or queue than the head beside it.`;
  const advice = 'Put the right file there, or delete the stray one and run `spillway verify`.';
  throw new SpillwayError('CORRUPT', `${problem} ${advice}`);
}

/** `Infinity` for a segment that was synced to its end. */
export function syncedBytesOf({ last, generation }: SegmentName, extent: Extent): number {
  if (generation > 0 || last < extent.syncedSegment) return Infinity;
  return last === extent.syncedSegment ? extent.syncedBytes : 0;
}

/**
 * The highest id at which a journal's first frame may start. Behind segments with no frames, one
 * that starts past the oldest retained id shows that they have lost theirs.
 */
export function latestStart({ state, wholeSlots }: HeadReading, emptySegments: number): number {
  return emptySegments > 0 && wholeSlots > 0 ? state.firstId : Infinity;
}
