import { BLOCK_BYTES, MAX_SEGMENT_BYTES, MIN_SEGMENT_BYTES } from '../../../protocols/limits.js';
import { Slab } from '../../../protocols/payloads.js';
import type { Task } from '../../runtime/task.js';
import { FrameView } from '../format/frame.js';
import { type Content, FrameWriter } from '../format/frame-writer.js';
import { type Entry, RecordView } from '../format/record.js';
import type { Journal } from '../journal/journal.js';
import { BlockBuilder } from '../log/block-builder.js';
import { IdSet } from '../log/id-set.js';
import { Segment, weightOf } from '../log/segment.js';
import { everything, type Source, Walk } from '../reading/walk.js';

export const UNFINISHED_SUFFIX = '.tmp';

function isSparse(segment: Segment): boolean {
  return segment.supersededWeight > 0 && segment.supersededWeight >= segment.liveWeight;
}

/**
 * The oldest sealed segment that is at least half superseded, with its neighbours that are too or
 * are small. Taking those along keeps the files few.
 */
export function segmentsToCompact(sealed: readonly Segment[]): Segment[] {
  let first = sealed.findIndex(isSparse);
  if (first < 0) return [];
  let end = first + 1;
  let weight = sealed[first]!.liveWeight;
  const takes = (segment: Segment | undefined): boolean => {
    if (!segment || weight + segment.liveWeight > MAX_SEGMENT_BYTES) return false;
    if (!isSparse(segment) && segment.sizeBytes > MIN_SEGMENT_BYTES / 2) return false;
    weight += segment.liveWeight;
    return true;
  };
  while (takes(sealed[end])) end += 1;
  while (takes(sealed[first - 1])) first -= 1;
  return sealed.slice(first, end);
}

/** Copies the retained messages of neighbouring segments into one, with their ids and times. */
export class Compaction {
  readonly output: Segment;
  readonly #builder: BlockBuilder;
  readonly #copied = new IdSet();
  #copiedWeight = 0;

  constructor(
    private readonly source: Source,
    private readonly journal: Journal,
    private readonly inputs: readonly Segment[],
  ) {
    const { tools, log } = source;
    const { first, fromId } = inputs[0]!;
    const generation = 1 + inputs.reduce((highest, one) => Math.max(highest, one.generation), 0);
    const name = { first, last: inputs.at(-1)!.last, generation };
    this.output = new Segment(name, fromId, tools.partitions.length);
    this.#builder = new BlockBuilder(tools, log.cache, log.tables);
  }

  /** Writes the output in full, and makes it durable under its name. */
  *write(): Task {
    const { output, journal } = this;
    const { tools, log } = this.source;
    const { endId, lastTimestamp } = this.inputs.at(-1)!;
    if (!tools.volatile) yield* journal.createFile(output, UNFINISHED_SUFFIX);
    try {
      // The segments after it hold the groups' cursors and the producers' receipts.
      const notes = [{ ...log.opening(), groups: [], producers: [] }];
      yield* this.#add([{ timestamp: 0, entries: [], endId: output.fromId, notes }]);
      const walk = new Walk(this.source, everything(output.fromId));
      while (walk.position < endId) yield* this.#add(yield* this.#gather(walk, endId));
      yield* this.#add([{ timestamp: lastTimestamp, entries: [], endId, notes: [] }]);
    } finally {
      this.#builder.seal();
    }
    if (output.file) yield* this.#publish(output.file.path);
  }

  /** Puts the output in the inputs' place. Their counts are current; the copy may be behind them. */
  swap(): void {
    const { output, inputs } = this;
    const { log } = this.source;
    for (const input of inputs) {
      input.gone = true;
      output.messages += input.messages;
      output.bytes += input.bytes;
      output.addressedMessages += input.addressedMessages;
      input.partitionMessages.forEach(
        (count, index) => (output.partitionMessages[index]! += count),
      );
    }
    const trimmed = log.firstId > output.fromId;
    output.supersededWeight = trimmed ? 0 : this.#copiedWeight - output.liveWeight;
    log.superseded.removeRange(output.fromId, output.endId, this.#copied);
    log.segments.splice(log.segments.indexOf(inputs[0]!), inputs.length, output);
  }

  /** About a block of messages, in runs that share a timestamp. */
  *#gather(walk: Walk, endId: number): Task<Piece[]> {
    const pieces: Piece[] = [];
    let weight = 0;
    const visit = (record: RecordView): 'more' | 'enough' => {
      const { id, timestamp } = record;
      if (pieces.at(-1)?.timestamp !== timestamp) {
        pieces.push({ timestamp, entries: [], endId: id, notes: [] });
      }
      const piece = pieces.at(-1)!;
      piece.entries.push(record.toEntry());
      piece.endId = id + 1;
      this.#copied.add(id);
      weight += weightOf(1, record.sizeBytes);
      return weight < BLOCK_BYTES ? 'more' : 'enough';
    };
    yield* walk.to(endId, { visit });
    this.#copiedWeight += weight;
    return pieces;
  }

  *#add(pieces: readonly Piece[]): Task {
    const { output } = this;
    const { log } = this.source;
    let fromId = output.endId;
    const laidOut = pieces.map((piece) => {
      const writer = new FrameWriter({ fromId, ...piece });
      fromId = piece.endId;
      return writer.write();
    });
    const frames = Buffer.concat(laidOut);
    if (output.file) yield* this.journal.write(output, frames, output.sizeBytes);
    else yield* log.cache.makeRoom();
    const record = new RecordView();
    for (const frame = new FrameView(new Slab(frames)); frame.next();) {
      this.#builder.addFrame(output, frame);
      for (record.open(frame); record.next();) {
        this.#builder.addRecord(record, log.finder.indexOf(record.bucket));
      }
    }
  }

  *#publish(from: string): Task {
    const { output, journal } = this;
    const { scope, files, directory } = this.source.tools;
    yield* scope.ask(output.file!.worker, { type: 'sync', path: from, background: true });
    // A message may go only once whatever replaced or trimmed it is durable.
    yield* journal.sync();
    yield* journal.head.write({}, true);
    const to = from.slice(0, -UNFINISHED_SUFFIX.length);
    output.file = (yield* scope.ask(files, { type: 'rename', from, to })).file;
    yield* scope.ask(files, { type: 'syncDirectory', path: directory });
  }
}

interface Piece extends Omit<Content, 'fromId'> {
  readonly entries: Entry[];
  endId: number;
}
