/** What `verify` reports, as `--json` prints it. */
import { join, relative } from 'node:path';
import { HEAD_FILE } from '../../../actors/shard/journal/head.js';
import type { Examination } from './examination.js';

export interface Damage {
  /** From the data directory. */
  readonly file: string;
  readonly offset: number;
  readonly unreadableBytes: number;
  readonly problem: string;
}

/** Both ends included. No message with one of these ids is left, and all others are. */
export interface LostIds {
  readonly from: number;
  readonly to: number;
  /** They were the journal's last, and `to` is the highest that could have been given out. */
  readonly atEnd: boolean;
}

export interface Findings {
  readonly queue: string;
  readonly shard: string;
  readonly segments: number;
  readonly messages: number;
  readonly bytes: number;
  readonly damage: readonly Damage[];
  readonly lostIds: readonly LostIds[];
  /** The head is lost, so messages may be too, beyond `lostIds`. */
  readonly endUnknown: boolean;
  readonly lostGroups: readonly string[];
  /** Those of them that a salvage puts back. */
  readonly recalledGroups: readonly string[];
  /** Groups may be gone that `lostGroups` does not name. */
  readonly groupsInDoubt: boolean;
  /** What a start puts right by itself. */
  readonly notes: readonly string[];
}

export interface Verdict {
  readonly dataDir: string;
  /** As it was found. */
  readonly damaged: boolean;
  readonly catalogDamaged: boolean;
  readonly shards: readonly Findings[];
  readonly notes: readonly string[];
  /** Set after a salvage: the directory that has the damaged files. */
  readonly originals: string | undefined;
}

function headDamage({ directory, gone, headLost }: Examination, dataDir: string): Damage[] {
  if (!headLost) return [];
  const file = relative(dataDir, gone ? directory : join(directory, HEAD_FILE));
  const problem = gone ? 'the directory is missing' : 'the head is missing or unreadable';
  return [{ file, offset: 0, unreadableBytes: 0, problem }];
}

export function findingsOf(
  examination: Examination,
  dataDir: string,
): Omit<Findings, 'queue' | 'shard'> {
  const { segments, head, torn, directory } = examination;
  const notes: string[] = [];
  if (head.wholeSlots < 2 && segments.length > 0) {
    const file = relative(dataDir, join(directory, HEAD_FILE));
    const doubt = `Nothing tells whether segments before ${segments[0]!.first} were trimmed or lost.`;
    if (!examination.headLost)
      notes.push(`${file} is damaged. A start writes it again, and skips some ids.`);
    if (segments[0]!.first > head.state.firstSegment) notes.push(doubt);
  }
  if (torn) {
    const file = relative(dataDir, torn.path);
    notes.push(`${file} has an unfinished write at offset ${torn.offset}. A start cuts it off.`);
  }
  return {
    segments: segments.filter(({ missing }) => !missing).length,
    messages: examination.messages,
    bytes: examination.sizeBytes,
    damage: headDamage(examination, dataDir).concat(
      segments.flatMap(({ path, gaps }) =>
        gaps.map(({ offset, endOffset, problem }) => ({
          file: relative(dataDir, path),
          offset,
          unreadableBytes: endOffset - offset,
          problem,
        })),
      ),
    ),
    lostIds: segments
      .flatMap(({ gaps }) => gaps)
      // Retention had dropped those below `firstId`.
      .map(({ fromId, endId, open }) => ({
        from: Math.max(fromId, head.state.firstId),
        to: endId - 1,
        atEnd: open,
      }))
      .filter(({ from, to }) => from <= to),
    endUnknown: examination.headLost,
    lostGroups: examination.groups.lost,
    recalledGroups: examination.groups.recalled.map(({ name }) => name),
    groupsInDoubt: examination.groupsInDoubt,
    notes,
  };
}
