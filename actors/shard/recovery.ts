import type { ListedFile } from '../../protocols/files.js';
import { corrupt } from '../../protocols/format.js';
import { Slab } from '../../protocols/payloads.js';
import type { Task } from '../runtime/task.js';
import { FrameView } from './format/frame.js';
import { formatSegmentName, isSegmentHeader, SEGMENT_HEADER_BYTES } from './format/segment-file.js';
import {
  checkIdentity,
  DOUBTFUL_IDS,
  type Extent,
  extentOf,
  latestStart,
  syncedBytesOf,
} from './journal/extent.js';
import { HEAD_FILE } from './journal/head.js';
import type { Journal } from './journal/journal.js';
import {
  chainFrom,
  listSegments,
  missingJournal,
  missingSegment,
  type SegmentFile,
} from './journal/segment-listing.js';
import { SegmentReader, UNKNOWN_ID } from './journal/segment-reader.js';
import type { Log } from './log/log.js';
import { Segment } from './log/segment.js';
import type { ShardTools } from './shard-tools.js';
import { UNFINISHED_SUFFIX } from './upkeep/compaction.js';
import type { Upkeep } from './upkeep/upkeep.js';

const HEAD_LOST =
  "A shard's head file was lost, and is written anew. If its newest segments were lost too, nothing tells.";

/**
 * Brings the log back from the last checkpoint and the frames after it, or from the journal alone.
 * It changes no file until all has been read, so a refusal leaves the directory as it was.
 */
export class Recovery {
  #extent: Extent = { firstSegment: 1, syncedSegment: 0, syncedBytes: 0 };
  #torn: Segment | undefined;

  constructor(
    private readonly tools: ShardTools,
    private readonly log: Log,
    private readonly journal: Journal,
    private readonly upkeep: Upkeep,
  ) {}

  /** Returns the next id to give out. */
  *run(trustIndex: boolean): Task<number> {
    const { tools, log, journal, upkeep } = this;
    const { scope, directory } = tools;
    const { files } = yield* scope.ask(tools.files, { type: 'openDirectory', path: directory });
    yield* journal.head.read(files);
    const listed = listSegments(files);
    if (tools.existed && listed.length === 0 && !files.some(({ name }) => name === HEAD_FILE))
      throw missingJournal(directory);
    log.identity = journal.head.state.identity;
    this.#extent = extentOf(journal.head, listed);
    const headLost = journal.head.wholeSlots === 0 && listed.length > 0;
    if (headLost && trustIndex) this.#checkEnds(listed);

    const restored = trustIndex && !tools.volatile && this.#restore(listed);
    if (!restored) yield* scope.tolerate(upkeep.checkpoints.wipe());
    const resumed = log.active;
    const rest = chainFrom(listed, resumed ? resumed.last + 1 : this.#extent.firstSegment);
    const reached = rest.at(-1)?.last ?? resumed?.last ?? this.#extent.firstSegment - 1;
    if (reached < this.#extent.syncedSegment) throw missingSegment(directory, reached + 1);
    let whole = !resumed || (yield* this.#replay(resumed, resumed.file as ListedFile));
    for (const segmentFile of rest) whole &&= yield* this.#open(segmentFile);

    if (headLost) scope.logger.warn({ directory }, HEAD_LOST);
    yield* this.#tidy(files);
    return yield* this.#resume();
  }

  /** Without a head, only the last checkpoint tells of segments that are missing at either end. */
  #checkEnds(listed: readonly SegmentFile[]): void {
    const { snapshot } = this.upkeep.checkpoints.read() ?? {};
    const kept = snapshot?.segments.filter(({ endId }) => endId > snapshot.firstId) ?? [];
    if (kept.length === 0) return;
    const [oldest, newest] = [kept[0]!, kept.at(-1)!];
    const { last, file } = listed.at(-1)!;
    if (oldest.first < listed[0]!.first) throw missingSegment(this.tools.directory, oldest.first);
    if (newest.last > last) throw missingSegment(this.tools.directory, newest.last);
    if (newest.last === last && newest.sizeBytes > file.sizeBytes)
      throw corrupt(file.path, file.sizeBytes, 'the file ends too soon');
  }

  /** Takes the last checkpoint, if the files are the ones that it describes. */
  #restore(listed: readonly SegmentFile[]): boolean {
    const { log, tools } = this;
    const { snapshot, chunks = [] } = this.upkeep.checkpoints.read() ?? {};
    if (snapshot?.opening.identity !== log.identity) return false;
    const byName = new Map(listed.map(({ file }) => [file.name, file]));
    const kept = snapshot.segments.filter(({ last }) => last >= this.#extent.firstSegment);
    const files = kept.map((summary) => byName.get(formatSegmentName(summary)));
    if (kept[0]?.first !== this.#extent.firstSegment || files.includes(undefined)) return false;
    if (files.at(-1)!.sizeBytes < kept.at(-1)!.sizeBytes) return false;

    // A compaction's inputs may be partly gone, while its output is not in the snapshot.
    const reach = (from: number): number => chainFrom(listed, from).at(-1)?.last ?? from - 1;
    if (reach(kept.at(-1)!.last + 1) < reach(this.#extent.firstSegment)) return false;

    log.open(snapshot.opening);
    log.firstId = Math.max(snapshot.firstId, kept[0].fromId);
    kept.forEach((summary, index) => {
      const segment = new Segment(summary, summary.fromId, tools.partitions.length);
      const { sizeBytes } = summary;
      const stored = { file: files[index], indexedBytes: sizeBytes, syncedBytes: sizeBytes };
      log.addSegment(Object.assign(segment, summary, stored, { blocks: undefined }));
    });
    log.keys.restore(snapshot.runs, snapshot.nextRun);
    for (const [number, chunk] of chunks) log.superseded.restore(number, chunk);
    return true;
  }

  /** False if the journal ends in this file. */
  *#open(segmentFile: SegmentFile): Task<boolean> {
    const { log, tools } = this;
    const { file } = segmentFile;
    const segment = new Segment(
      segmentFile,
      log.active?.endId ?? UNKNOWN_ID,
      tools.partitions.length,
    );
    segment.file = file;
    const header = yield* this.journal.read(segment, 0, Buffer.alloc(SEGMENT_HEADER_BYTES));
    if (!isSegmentHeader(header, file.path)) {
      if (syncedBytesOf(segment, this.#extent) > 0)
        throw corrupt(file.path, 0, 'it does not start as a segment');
      return false;
    }
    log.addSegment(segment);
    return yield* this.#replay(segment, file);
  }

  *#replay(segment: Segment, file: ListedFile): Task<boolean> {
    const { log, tools, journal } = this;
    const syncedBytes = syncedBytesOf(segment, this.#extent);
    this.#adopt(segment, file);
    const latest = latestStart(journal.head, log.segments.length - 1);
    const reader = new SegmentReader(tools, journal, segment, file.sizeBytes, latest);
    if (file.sizeBytes > segment.sizeBytes)
      yield* tools.readSlots.run(tools.scope, this.#applyAll(reader, segment, file));
    const { offset = segment.sizeBytes, problem = 'the file ends too soon' } = reader.damage ?? {};
    const mustHaveBytes = syncedBytes === Infinity ? file.sizeBytes : syncedBytes;
    if (segment.sizeBytes < mustHaveBytes) throw corrupt(file.path, offset, problem);
    if (reader.damage) this.#torn = segment;
    return !reader.damage;
  }

  *#applyAll(reader: SegmentReader, segment: Segment, file: ListedFile): Task {
    const { log, journal } = this;
    for (let frames; (frames = yield* reader.next());) {
      log.firstId = Math.max(log.firstId, log.segments[0]!.fromId);
      const slab = new Slab(frames);
      const first = new FrameView(slab);
      if (first.next()) checkIdentity(first.notes, journal.head, file.path);
      log.apply(new FrameView(slab));
      this.#adopt(segment, file);
      yield* this.upkeep.afterReplay();
    }
    reader.close();
  }

  /** Nothing is delivered or indexed from frames that a power loss could still take back. */
  #adopt(segment: Segment, file: ListedFile): void {
    const syncedBytes = syncedBytesOf(segment, this.#extent);
    segment.syncedBytes = Math.min(segment.sizeBytes, Math.max(segment.syncedBytes, syncedBytes));
    this.journal.adopt(segment, file.sizeBytes <= syncedBytes);
  }

  /** Cuts off a torn tail, and removes the files that are trimmed, replaced or unfinished. */
  *#tidy(files: readonly ListedFile[]): Task {
    const { scope } = this.tools;
    const used = new Set(this.log.segments.map((segment) => segment.file));
    const unused = [
      ...listSegments(files).map(({ file }) => file),
      ...files.filter(({ name }) => name.endsWith(`.seg${UNFINISHED_SUFFIX}`)),
    ].filter((file) => !used.has(file));
    if (unused.length > 0) yield* this.#remove(unused);
    if (!this.#torn) return;
    const fields = { file: this.#torn.file!.path, offset: this.#torn.sizeBytes };
    scope.logger.info(fields, 'An unfinished write was cut off the end of a journal.');
    yield* this.journal.truncate(this.#torn);
  }

  /** The rename that made them unused may be only in the page cache, so far. */
  *#remove(unused: readonly ListedFile[]): Task {
    const { scope, files, directory } = this.tools;
    yield* scope.ask(files, { type: 'syncDirectory', path: directory });
    for (const { path } of unused) yield* scope.ask(files, { type: 'remove', path });
    yield* scope.ask(files, { type: 'syncDirectory', path: directory });
  }

  *#resume(): Task<number> {
    const { tools, log, journal } = this;
    const { head } = journal;
    const { firstId, idLimit } = head.state;
    const oldestId = log.segments.find(({ fromId }) => fromId !== UNKNOWN_ID)?.fromId ?? firstId;
    for (const segment of log.segments) {
      if (segment.fromId === UNKNOWN_ID) segment.fromId = segment.endId = oldestId;
    }
    if (log.segments.length === 0) log.firstId = firstId;
    if (tools.volatile && log.active) log.active.retired = true;
    let nextId = Math.max(idLimit, log.endId);
    if (head.wholeSlots < 2) {
      if (log.identity !== 0) nextId += DOUBTFUL_IDS;
      log.identity ||= tools.random() || 1;
      const { identity } = log;
      yield* head.write(
        { identity, idLimit: nextId, firstSegment: this.#extent.firstSegment },
        true,
      );
    }
    yield* journal.sync();
    yield* tools.scope.tolerate(this.upkeep.retention.restore(Math.min(firstId, log.endId)));
    return nextId;
  }
}
