/**
 * A standby that is promoted, or a copy that is recovered to a point, begins a new timeline. Nothing
 * tells what it lacks of the old one, so each journal skips the ids that this may have given out.
 */
import { decodeHead, HEAD_FILE, headFile } from '../../../actors/shard/journal/head.js';
import { BACKUP_ID_GAP } from '../../../protocols/limits.js';
import type { Timeline } from './connection.js';
import type { JournalFiles } from './journal-files.js';

/** An empty file names the timeline that a journal was last opened on, unless that is the first. */
const MARK = 'timeline-';
/** A journal may have missed many promotions while it was not configured, and ids are finite. */
const MAX_GAPS = 16;

export function isTimelineMark(name: string): boolean {
  return name.startsWith(MARK);
}

/** Safe to interrupt: a repeat only skips more. */
export async function enterTimeline(
  files: JournalFiles,
  { system, number }: Timeline,
): Promise<void> {
  if (number === 1) return;
  const entries = await files.list();
  const stem = `${MARK}${system}-`;
  const last = Number(
    entries.find(({ name }) => name.startsWith(stem))?.name.slice(stem.length) ?? 1,
  );
  if (last === number) return;
  // It may also lack the skips of the timelines in between.
  const gaps = Math.min(MAX_GAPS, Math.max(1, number - last));
  const head = entries.find(({ name }) => name === HEAD_FILE);
  if (head) await skipIds(files, head.sizeBytes, gaps);
  for (const { name } of entries) if (isTimelineMark(name)) await files.remove(name);
  await files.create(stem + number, new Uint8Array());
}

async function skipIds(files: JournalFiles, headBytes: number, gaps: number): Promise<void> {
  const head = Buffer.alloc(headBytes);
  await files.read(HEAD_FILE, 0, head);
  const { state, wholeSlots } = decodeHead(head, HEAD_FILE);
  // A damaged head has to stay so, for recovery to doubt it.
  if (wholeSlots < 2) return;
  const { content } = headFile({ ...state, idLimit: state.idLimit + gaps * BACKUP_ID_GAP });
  await files.write(HEAD_FILE, 0, content);
}
