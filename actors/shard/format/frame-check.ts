/** A checksum shows that a frame is as it was written. This shows that it was written sensibly. */
import { z } from 'zod';
import { PayloadKind } from '../../../protocols/drafts.js';
import type { FrameView, Note } from './frame.js';
import { RecordView } from './record.js';

type NoteSchemas = Record<Note['type'], z.ZodType>;

function buildNoteSchemas(): NoteSchemas {
  const count = z.int().nonnegative();
  const name = z.string();
  const keys = z.array(z.string()).optional();
  const positions = z.array(z.tuple([count, count]));
  const marks = z.array(
    z.object({ queue: name, shards: z.array(z.object({ identity: count, position: count })) }),
  );
  const group = z.object({
    ...{ name, positions, epoch: count, missed: count, missedUpToId: count, redriven: marks },
    filter: z.object({ routingKeys: keys, shardingKeys: keys }),
  });
  const receipt = z.tuple([
    count,
    z.object({
      runs: z.array(z.tuple([name, count, count, z.boolean()])),
      refusals: z.array(z.tuple([count, z.string(), z.string()])),
    }),
  ]);
  const producer = z.object({ producer: name, receipts: z.array(receipt).min(1) });
  return {
    opening: z.object({
      identity: count,
      groups: z.array(group),
      producers: z.array(producer).optional(),
    }),
    producer: z.object({ producer: name, settled: count, receipt }),
    group: z.object({ group }),
    redriven: z.object({ name, marks }),
    groupDeleted: z.object({ name }),
    commit: z.object({ name, epoch: count, positions, missed: z.tuple([count, count]).optional() }),
  };
}

/** A new queue has no frame to check, and its start does not wait for these. */
let noteSchemas: NoteSchemas | undefined;

/** A cursor keeps a position in 48 bits. */
const END_OF_IDS = 2 ** 48;

function hasSoundRecords(frame: FrameView): boolean {
  const { fromId, endId } = frame;
  const record = new RecordView();
  let nextId = fromId;
  for (record.open(frame); record.next(); nextId = record.id + 1) {
    if (!Number.isInteger(record.id) || record.id < nextId) return false;
    if (record.kind > PayloadKind.value) return false;
  }
  return fromId >= 1 && nextId <= endId && endId < END_OF_IDS && record.payloadEnd === frame.end;
}

export function isWellFormed(frame: FrameView): boolean {
  if (![frame.fromId, frame.endId].every(Number.isInteger)) return false;
  try {
    frame.notes.forEach((note) => (noteSchemas ??= buildNoteSchemas())[note.type].parse(note));
    return hasSoundRecords(frame);
  } catch {
    // A size leads out of the frame, or a note is none that was ever written.
    return false;
  }
}
