import { join } from 'node:path';
import { expected, SpillwayError } from '../../../protocols/errors.js';
import type { StoredFile } from '../../../protocols/io.js';
import { GROUP_COMMIT_BYTES, ID_LEASE, SYNC_DELAY_MS } from '../../../protocols/limits.js';
import { Chore } from '../../runtime/chore.js';
import { Slots } from '../../runtime/slots.js';
import type { Task } from '../../runtime/task.js';
import { formatSegmentName, segmentHeader } from '../format/segment-file.js';
import type { Segment } from '../log/segment.js';
import type { ShardTools } from '../shard-tools.js';
import type { Head } from './head.js';
import { SyncLag } from './sync-lag.js';

/** The segments' files: appends to them, syncs them, and keeps them whole when either fails. */
export class Journal {
  readonly lag: SyncLag;
  readonly #turn = new Slots(1);
  readonly #syncer: Chore;
  /** Written since their last sync, oldest first. */
  readonly #dirty = new Set<Segment>();
  /** A sync of these failed, and the kernel may have forgotten what it did not write. */
  readonly #suspect = new Set<Segment>();
  /** A backup is copying these, so their files stay. */
  #held = new Set<Segment>();
  /** Has bytes of a refused append past its end. */
  #overgrown: Segment | undefined;
  #newest: Segment | undefined;
  #directoryDirty = false;
  /** An append waits for the syncs, which then do not queue behind other shards' in the background. */
  #awaited = false;
  /** That of the latest sync. */
  #syncing: StoredFile | undefined;
  /** Ids below it are durably reserved by this incarnation. */
  #leasedId = 0;

  constructor(
    private readonly tools: ShardTools,
    readonly head: Head,
    private readonly firstId: () => number,
  ) {
    this.lag = new SyncLag(tools.scope.clock);
    this.#syncer = new Chore(tools.scope, () => this.#syncInBackground());
  }

  /** Whether `heal` has to succeed before the next append. */
  get ailing(): boolean {
    return this.#suspect.size > 0 || this.#overgrown !== undefined;
  }

  covers(endId: number): boolean {
    return endId <= this.#leasedId;
  }

  /** Makes sure that no later start gives out an id below `endId`. */
  *lease(endId: number): Task {
    yield* this.head.write({ idLimit: endId + ID_LEASE }, true);
    this.#leasedId = endId + ID_LEASE;
  }

  *createFile(segment: Segment, suffix = ''): Task {
    const { scope, files, directory } = this.tools;
    const path = join(directory, formatSegmentName(segment) + suffix);
    const { file } = yield* scope.ask(files, { type: 'create', path, content: segmentHeader() });
    segment.file = file;
    // A checkpoint may list it while it has only its header. A compaction syncs its own output.
    if (suffix === '') this.#dirty.add(segment);
    this.#directoryDirty = true;
  }

  /** Takes on a segment that an earlier incarnation wrote, and whose last sync may have failed. */
  adopt(segment: Segment, synced: boolean): void {
    this.#newest = segment;
    if (synced) return;
    this.#dirty.add(segment);
    this.#suspect.add(segment);
    this.#directoryDirty = true;
  }

  /** Writes past the segment's end, which the caller then moves. On failure nothing is stored. */
  *append(segment: Segment, bytes: Buffer, durable: boolean): Task {
    try {
      yield* this.write(segment, bytes, segment.sizeBytes);
      this.#dirty.add(segment);
      if (durable) yield* this.#turn.run(this.#flush(false));
      if (segment.retired) throw syncFailedMeanwhile(segment);
    } catch (error) {
      throw yield* this.#undo(segment, expected(error));
    }
    this.#newest = segment;
    if (!durable) this.lag.acknowledged();
    this.syncSoon();
  }

  write({ file }: Segment, bytes: Buffer, position: number): Task<unknown> {
    const { worker, path } = file!;
    return this.tools.scope.ask(worker, { type: 'write', path, position, buffers: [bytes] });
  }

  /** Returns the part of `into` that the file had bytes for. */
  *read({ file }: Segment, position: number, into: Buffer): Task<Buffer> {
    const { worker, path } = file!;
    const read = yield* this.tools.scope.ask(worker, { type: 'read', path, position, into });
    return into.subarray(0, read.sizeBytes);
  }

  *truncate(segment: Segment): Task {
    const { worker, path } = segment.file!;
    yield* this.tools.scope.ask(worker, { type: 'truncate', path, sizeBytes: segment.sizeBytes });
    this.#dirty.add(segment);
  }

  syncSoon(): void {
    this.#syncer.requestAfter(SYNC_DELAY_MS);
  }

  /** Syncs all that has been appended so far, and records that in the head. */
  sync(): Task {
    return this.#turn.run(this.#syncAndRecord());
  }

  /** Holds the writer to the pace of the disk, which bounds what a power loss takes and a close waits for. */
  *keepPace(): Task {
    if (!this.lag.isBacklog(this.#dirty.size)) return;
    this.#awaited = true;
    const file = this.#syncing;
    if (file) this.tools.scope.tell(file.worker, { type: 'hurry', path: file.path });
    try {
      yield* this.sync();
    } finally {
      this.#awaited = false;
    }
  }

  /** Cuts off what a refused append left, and gets a failed sync's bytes to the disk after all. */
  *heal(): Task {
    if (this.#overgrown) yield* this.truncate(this.#overgrown);
    yield* this.#turn.run(this.#flush(false));
    this.#overgrown = undefined;
  }

  /** The segment has been replaced or trimmed, after a sync. */
  *remove(segment: Segment): Task {
    this.#dirty.delete(segment);
    this.#suspect.delete(segment);
    if (!segment.file || this.#held.has(segment)) return;
    yield* this.tools.scope.ask(this.tools.files, { type: 'remove', path: segment.file.path });
  }

  hold(segments: readonly Segment[]): void {
    this.#held = new Set(segments);
  }

  /** Removes the files that only `hold` has kept. */
  *release(): Task {
    const gone = [...this.#held].filter((segment) => segment.gone);
    this.#held.clear();
    for (const segment of gone) yield* this.tools.scope.tolerate(this.remove(segment));
  }

  /** Hands back the ids that were leased and not used, so that the next start has no gap. */
  *close(nextId: number): Task {
    yield* this.#syncer.finish();
    if (this.ailing) yield* this.heal();
    yield* this.sync();
    if (this.#leasedId > 0) yield* this.head.write({ idLimit: nextId }, true);
  }

  *#syncInBackground(): Task {
    try {
      yield* this.sync();
    } catch (error) {
      this.syncSoon();
      throw error;
    }
  }

  *#syncAndRecord(): Task {
    const { state } = this.head;
    const mark = {
      firstId: Math.max(state.firstId, this.firstId()),
      syncedSegment: this.#newest?.last ?? state.syncedSegment,
      syncedBytes: this.#newest?.sizeBytes ?? state.syncedBytes,
    };
    yield* this.#flush(true);
    // A lost head is written only when recovery knows all of it.
    if (state.identity === 0) return;
    const advanced =
      mark.syncedSegment > state.syncedSegment ||
      (mark.syncedSegment === state.syncedSegment && mark.syncedBytes > state.syncedBytes);
    if (advanced) yield* this.head.write(mark, false);
    else if (mark.firstId > state.firstId) yield* this.head.write({ firstId: mark.firstId }, false);
  }

  *#flush(background: boolean): Task {
    const { scope } = this.tools;
    this.lag.flushBegan();
    for (const segment of [...this.#dirty]) {
      const { worker, path } = (this.#syncing = segment.file!);
      const { sizeBytes } = segment;
      this.#dirty.delete(segment);
      try {
        if (this.#suspect.has(segment)) yield* this.#rewrite(segment);
        yield* scope.ask(worker, { type: 'sync', path, background: background && !this.#awaited });
      } catch (error) {
        if (segment.gone) continue;
        segment.retired = true;
        this.#dirty.add(segment);
        this.#suspect.add(segment);
        throw error;
      }
      this.#suspect.delete(segment);
      segment.syncedBytes = sizeBytes;
      this.lag.segmentSynced();
    }
    if (this.#directoryDirty) yield* this.#syncDirectory();
    this.lag.flushSucceeded();
  }

  *#syncDirectory(): Task {
    const { scope, files, directory } = this.tools;
    this.#directoryDirty = false;
    try {
      yield* scope.ask(files, { type: 'syncDirectory', path: directory });
    } catch (error) {
      this.#directoryDirty = true;
      throw error;
    }
  }

  /** After a failed sync, Linux calls the pages clean. Writing them again makes the next sync real. */
  *#rewrite(segment: Segment): Task {
    const buffer = Buffer.allocUnsafe(GROUP_COMMIT_BYTES);
    for (let start = segment.syncedBytes; start < segment.sizeBytes; start += buffer.length) {
      const into = buffer.subarray(0, Math.min(buffer.length, segment.sizeBytes - start));
      yield* this.write(segment, yield* this.read(segment, start, into), start);
    }
  }

  /** Returns the error for the append's requests. */
  *#undo(segment: Segment, failure: SpillwayError): Task<SpillwayError> {
    this.#overgrown = segment;
    try {
      yield* this.heal();
      return failure;
    } catch (error) {
      const message = `${failure.message} The write could not be undone, and may survive a restart.`;
      return new SpillwayError('OUTCOME_UNKNOWN', message, { cause: expected(error) });
    }
  }
}

function syncFailedMeanwhile(segment: Segment): SpillwayError {
  const problem = `A sync of ${segment.file!.path} failed, so nothing more is stored there.`;
  return new SpillwayError('IO_ERROR', `${problem} Check the disk, and try again.`);
}
