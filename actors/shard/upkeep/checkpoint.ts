import { FORMAT_VERSION } from '../../../protocols/format.js';
import type { IndexEntry } from '../../../protocols/ports.js';
import { decodeValue, encodeValue } from '../../../protocols/values.js';
import { Slots } from '../../runtime/slots.js';
import { afterOthers, type Task } from '../../runtime/task.js';
import type { OpeningNote } from '../format/frame.js';
import { formatSegmentName } from '../format/segment-file.js';
import type { Journal } from '../journal/journal.js';
import { type Run, runName, type RunSummary } from '../keys/run.js';
import type { Log } from '../log/log.js';
import type { SegmentSummary } from '../log/segment.js';
import type { ShardTools } from '../shard-tools.js';

/** The log as of one position in the journal: the end of its last segment. */
export interface Snapshot {
  readonly version: number;
  readonly opening: OpeningNote;
  readonly firstId: number;
  readonly segments: readonly SegmentSummary[];
  readonly runs: readonly RunSummary[];
  readonly nextRun: number;
  readonly supersededChunks: readonly number[];
}

export function snapshotKey(indexPath: string): string {
  return `${indexPath}/snapshot`;
}

/** Writes the log to the index, so that a start replays only what came after. */
export class Checkpoints {
  /** A run that is being written and that no snapshot lists yet. */
  merging: Run | undefined;
  readonly #turn = new Slots(1);
  readonly #snapshotKey: string;
  readonly #chunksPath: string;
  #lastWritten: Buffer | undefined;

  constructor(
    private readonly tools: ShardTools,
    private readonly log: Log,
    private readonly journal: Journal,
  ) {
    this.#snapshotKey = snapshotKey(tools.indexPath);
    this.#chunksPath = `${tools.indexPath}/superseded`;
  }

  /** The last snapshot, if it and the superseded ids that it lists are whole. */
  read(): { snapshot: Snapshot; chunks: [number, Uint8Array][] } | undefined {
    const { index } = this.tools;
    const stored = index.get(this.#snapshotKey);
    if (!stored) return undefined;
    this.#lastWritten = Buffer.from(stored);
    const snapshot = decodeValue(this.#lastWritten) as Snapshot;
    if (snapshot.version !== FORMAT_VERSION) return undefined;
    const chunks: [number, Uint8Array][] = [];
    for (const number of snapshot.supersededChunks) {
      const chunk = index.get(this.#chunkKey(number));
      if (!chunk) return undefined;
      chunks.push([number, new Uint8Array(chunk)]);
    }
    return { snapshot, chunks };
  }

  /** Removes all that the index has of this shard. */
  *wipe(): Task {
    const { scope, index, indexPath } = this.tools;
    this.#lastWritten = undefined;
    yield* scope.perform('clear the index', index.removeAll(indexPath));
  }

  get busy(): boolean {
    return this.#turn.busy;
  }

  /** Waits for the checkpoint that is under way. */
  settle(): Task {
    return this.#turn.run(afterOthers());
  }

  write(): Task {
    return this.#turn.run(this.#write());
  }

  /** Tries again without freezing more keys, so that RAM stays bounded while the index fails. */
  *#writeRuns(): Task {
    const { tools, log } = this;
    const runs = log.keys.unwritten;
    const entries = runs.flatMap((run) => [...run.unwritten!]);
    yield* tools.scope.perform('write the index', tools.index.put(entries));
    for (const run of runs) log.keys.markWritten(run);
  }

  *#write(): Task {
    const { tools, log } = this;
    if (log.segments.length === 0) return;
    if (log.keys.unwritten.length > 0) yield* this.#writeRuns();
    log.builder.seal();
    log.keys.freeze(log.endId);
    const snapshot = this.#snapshot();
    const encoded = encodeValue(snapshot);
    if (this.#lastWritten?.equals(encoded)) return;
    const runs = log.keys.unwritten;
    const tables = log.segments
      .filter((segment) => segment.indexedBytes !== segment.sizeBytes)
      .map((segment) => ({ segment, sizeBytes: segment.sizeBytes }));
    const entries = tables.map(({ segment }) => log.tables.entryOf(segment));
    for (const run of runs) for (const entry of run.unwritten!) entries.push(entry);
    // What `wal.mode: none` indexes is gone at the next start, so no snapshot may lead to it.
    const chunks = tools.volatile ? [] : [...log.superseded.changed];
    if (!tools.volatile)
      entries.push([this.#snapshotKey, encoded], ...chunks.map(this.#chunkEntry));
    log.superseded.changed.clear();
    try {
      yield* this.journal.sync();
      yield* tools.scope.perform('write the index', tools.index.put(entries));
    } catch (error) {
      for (const number of chunks) {
        if (log.superseded.chunks.has(number)) log.superseded.changed.add(number);
      }
      throw error;
    }
    this.#lastWritten = Buffer.from(encoded);
    for (const run of runs) log.keys.markWritten(run);
    for (const { segment, sizeBytes } of tables) segment.indexedBytes = sizeBytes;
    log.tables.trim();
    yield* this.#sweep(snapshot);
  }

  #snapshot(): Snapshot {
    const { log } = this;
    return {
      version: FORMAT_VERSION,
      opening: log.opening(),
      firstId: log.firstId,
      segments: log.segments.map((segment) => segment.summary()),
      runs: log.keys.runs.map((run) => run.summary()),
      nextRun: log.keys.nextRun,
      supersededChunks: [...log.superseded.chunks.keys()],
    };
  }

  /** Removes what neither the snapshot nor the log refers to, also where a crash left it. */
  *#sweep(snapshot: Snapshot): Task {
    const { log } = this;
    const runs = [...snapshot.runs, ...log.keys.runs, ...(this.merging ? [this.merging] : [])];
    const unused = [
      ...this.#unused(
        log.keys.path,
        runs.map((run) => runName(run.number)),
      ),
      ...this.#unused(log.tables.path, snapshot.segments.map(formatSegmentName)),
      ...this.#unused(this.#chunksPath, snapshot.supersededChunks.map(String)),
    ];
    const { scope, index } = this.tools;
    yield* scope.all(unused.map((path) => scope.perform('clear the index', index.removeAll(path))));
  }

  #unused(path: string, names: readonly string[]): string[] {
    const used = new Set(names);
    const children = this.tools.index.children(path);
    return children.filter((name) => !used.has(name)).map((name) => `${path}/${name}`);
  }

  #chunkKey(number: number): string {
    return `${this.#chunksPath}/${number}/bits`;
  }

  readonly #chunkEntry = (number: number): IndexEntry => [
    this.#chunkKey(number),
    this.log.superseded.chunks.get(number)!.slice(),
  ];
}
