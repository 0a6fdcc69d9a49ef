/**
 * Makes a damaged shard open again. Each gap gives way to an empty frame that covers its ids, so
 * the frames follow on and every stored cursor stays valid.
 */
import { randomInt } from 'node:crypto';
import { constants, existsSync } from 'node:fs';
import { copyFile, readFile, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Note, OpeningNote } from '../../../actors/shard/format/frame.js';
import { FrameWriter } from '../../../actors/shard/format/frame-writer.js';
import {
  formatSegmentName,
  SEGMENT_HEADER_BYTES,
  segmentHeader,
} from '../../../actors/shard/format/segment-file.js';
import { HEAD_FILE, headFile } from '../../../actors/shard/journal/head.js';
import { UNFINISHED_SUFFIX } from '../../../actors/shard/upkeep/compaction.js';
import { syncPath, systemDisk } from '../../adapters/disk.js';
import { writeSynced } from '../../durable-files.js';
import type { Examination, ExaminedSegment, Gap } from './examination.js';

export type Place = Pick<OpeningNote, 'bucketCount' | 'buckets' | 'partitions' | 'disabledFilters'>;

/** Makes durable copies of those of the files that exist. */
export async function setAside(paths: readonly string[], aside: string): Promise<void> {
  await systemDisk.makeDirectory(aside);
  for (const path of paths.filter((one) => existsSync(one))) {
    const copy = join(aside, basename(path));
    await copyFile(path, copy, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    await syncPath(copy);
  }
  await systemDisk.syncDirectory(aside);
}

async function replaceFile(path: string, content: Buffer): Promise<void> {
  const unfinished = path + UNFINISHED_SUFFIX;
  await writeSynced(systemDisk, unfinished, content);
  await rename(unfinished, path);
  await systemDisk.syncDirectory(dirname(path));
}

/** At a segment's start, it also says what the lost opening said, as far as that is known. */
function bridge(gap: Gap, opening: OpeningNote | undefined): Buffer {
  const { fromId, endId, timestamp, groups } = gap;
  const restated: Note[] = opening
    ? [{ ...opening, groups }]
    : groups.map((group) => ({ type: 'group', group }));
  const notes = gap.offset <= SEGMENT_HEADER_BYTES ? restated : [];
  return new FrameWriter({ fromId, endId, timestamp, notes, entries: [] }).write();
}

/** Resolves to the file's new size. */
async function rewrite(
  segment: ExaminedSegment,
  opening: OpeningNote | undefined,
  tail: readonly Buffer[],
): Promise<number> {
  const bytes = segment.missing ? Buffer.of() : await readFile(segment.path);
  const pieces = [segmentHeader()];
  let offset = SEGMENT_HEADER_BYTES;
  for (const gap of segment.gaps) {
    pieces.push(bytes.subarray(offset, gap.offset), bridge(gap, opening));
    offset = gap.endOffset;
  }
  pieces.push(bytes.subarray(offset, segment.endOffset), ...tail);
  const content = Buffer.concat(pieces);
  await replaceFile(segment.path, content);
  return content.length;
}

/** A last frame that lists the groups again, with those that were lost. None if none was. */
function regroup(examination: Examination, place: Place | undefined, identity: number): Buffer[] {
  const { groups, end } = examination;
  if (!place || groups.recalled.length === 0) return [];
  const { id, timestamp } = end;
  // It has no receipts, so a publish from before it that is sent again gets `OUTCOME_UNKNOWN`.
  const state = {
    groups: [...groups.all, ...groups.recalled],
    producers: [],
    forgottenMs: timestamp,
  };
  const notes: Note[] = [{ ...place, type: 'opening', identity, ...state }];
  return [new FrameWriter({ fromId: id, endId: id, timestamp, notes, entries: [] }).write()];
}

/** For a shard that has none left. */
function firstSegment({ directory, extent }: Examination): ExaminedSegment {
  const name = { first: extent.firstSegment, last: extent.firstSegment, generation: 0 };
  const path = join(directory, formatSegmentName(name));
  return { ...name, path, missing: true, gaps: [], endOffset: 0 };
}

/** The head comes last. Until then, a salvage that is cut short leaves damage that is reported. */
export async function salvageShard(
  examination: Examination,
  place: Place | undefined,
  aside: string,
): Promise<void> {
  const { directory, head, extent, opening, idLimit } = examination;
  const identity = opening?.identity ?? (head.state.identity || randomInt(1, 2 ** 32));
  const tail = regroup(examination, place, identity);
  const last = examination.segments.at(-1) ?? firstSegment(examination);
  const damaged = new Set(examination.segments.filter(({ gaps }) => gaps.length > 0));
  if (tail.length > 0) damaged.add(last);
  const headPath = join(directory, HEAD_FILE);
  await setAside([headPath, ...[...damaged].map(({ path }) => path)], aside);
  await systemDisk.makeDirectory(directory);
  let { syncedBytes } = extent;
  // The last goes first. It has the groups that were lost, which only a gap makes anyone look for.
  for (const segment of [...damaged].reverse()) {
    const sizeBytes = await rewrite(segment, opening, segment === last ? tail : []);
    if (segment.last === extent.syncedSegment) syncedBytes = sizeBytes;
  }
  const { content } = headFile({ ...head.state, ...extent, syncedBytes, identity, idLimit });
  await replaceFile(headPath, content);
}
