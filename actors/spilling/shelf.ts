import type { SpillingSettings } from '../../config/settings.js';
import { expected } from '../../protocols/errors.js';
import type { Ref } from '../../protocols/exchange.js';
import type { FilesProtocol } from '../../protocols/files.js';
import { MAX_EXTENT_BYTES } from '../../protocols/limits.js';
import type { Scope } from '../runtime/context.js';
import type { Task } from '../runtime/task.js';
import type { ExtentMover, Transfer } from './extents.js';
import { Part, type Placement } from './part.js';
import { partSize } from './quota.js';

/** Blobs that one step of compaction holds in RAM. */
const MOVE_BYTES = 4 * MAX_EXTENT_BYTES;
const MOVE_BLOBS = 512;

/** The sums over all clients. */
export class Totals {
  diskBytes = 0;
  liveBytes = 0;
  /** For blobs that wait for a new part. */
  reservedBytes = 0;
  parts = 0;
}

export interface ShelfTools {
  readonly scope: Scope;
  readonly files: Ref<FilesProtocol>;
  readonly mover: ExtentMover;
  readonly totals: Totals;
  readonly settings: () => SpillingSettings;
}

/** One client's parts, and the space in them. Its owner runs one of its tasks at a time. */
export class Shelf {
  readonly parts = new Set<Part>();
  diskBytes = 0;
  liveBytes = 0;
  #tail: Part | undefined;

  constructor(private readonly tools: ShelfTools) {}

  /** Takes space at the end of the last part, unless a new part is needed first. */
  place(sizeBytes: number): Placement | undefined {
    const part = this.#tail;
    if (!part) return undefined;
    const maxBytes = partSize(this.tools.settings(), this.liveBytes);
    if (part.sizeBytes > 0 && part.sizeBytes + sizeBytes > maxBytes) return undefined;
    const placement = { part, offset: part.sizeBytes, sizeBytes, checksum: 0 };
    this.#resize(part, part.sizeBytes + sizeBytes);
    this.#hold(placement, 1);
    return placement;
  }

  *placeInNewPart(sizeBytes: number): Task<Placement> {
    const { scope, files, totals } = this.tools;
    totals.reservedBytes += sizeBytes;
    try {
      this.#tail = new Part((yield* scope.ask(files, { type: 'createPart' })).file);
    } finally {
      totals.reservedBytes -= sizeBytes;
    }
    this.parts.add(this.#tail);
    totals.parts += 1;
    return this.place(sizeBytes)!;
  }

  /** Writes blobs to their places, and gives back the space of those that fail. */
  *write(transfers: readonly Transfer[]): Task {
    yield* this.tools.mover.write(transfers);
    const failed = transfers.filter((transfer) => transfer.error);
    if (failed.length === 0) return;
    // Whatever is wrong with this file, the next blob gets another.
    this.#tail = undefined;
    for (const { placement } of failed.toReversed()) {
      const { part, offset, sizeBytes } = placement;
      this.free(placement);
      if (offset + sizeBytes !== part.sizeBytes) continue;
      this.#resize(part, offset);
      const { worker, path } = part.file;
      const { scope } = this.tools;
      yield* scope.tolerate(scope.ask(worker, { type: 'truncate', path, sizeBytes: offset }));
    }
    yield* this.removeEmpty(failed);
  }

  free(placement: Placement): void {
    this.#hold(placement, -1);
    placement.part.shrunkAtMs = this.tools.scope.clock.elapsedMs();
  }

  /** Removes the parts that these freed blobs have left empty. */
  *removeEmpty(freed: readonly Pick<Transfer, 'placement'>[]): Task {
    for (const { placement } of freed) {
      if (placement.part.blobs.size === 0) yield* this.#remove(placement.part);
    }
  }

  *removeAll(): Task {
    for (const part of this.parts) yield* this.#remove(part);
  }

  /** Moves a part's blobs to the end of the shelf, and removes it. */
  *compact(part: Part): Task {
    if (this.#tail === part) this.#tail = undefined;
    while (this.parts.has(part) && part.blobs.size > 0) {
      const sources: Transfer[] = [];
      let sizeBytes = 0;
      for (const placement of part.blobs) {
        sources.push({ placement, bytes: undefined });
        sizeBytes += placement.sizeBytes;
        if (sizeBytes >= MOVE_BYTES || sources.length >= MOVE_BLOBS) break;
      }
      yield* this.#move(sources);
    }
    yield* this.#remove(part);
  }

  *#move(sources: readonly Transfer[]): Task {
    yield* this.tools.mover.read(sources);
    const copies: Transfer[] = [];
    let failure = sources.find((source) => source.error)?.error;
    try {
      for (const { placement, bytes } of failure ? [] : sources) {
        const { sizeBytes } = placement;
        const target = this.place(sizeBytes) ?? (yield* this.placeInNewPart(sizeBytes));
        copies.push({ placement: target, bytes });
      }
    } catch (error) {
      failure = expected(error);
    }
    yield* this.write(copies);
    copies.forEach(({ placement: copy, error }, index) => {
      failure ??= error;
      if (error) return;
      // The client knows the blob by its first placement, so that one takes the copy's place.
      const { placement } = sources[index]!;
      this.#hold(copy, -1);
      this.#hold(placement, -1);
      this.#hold(Object.assign(placement, copy), 1);
    });
    if (failure) throw failure;
  }

  *#remove(part: Part): Task {
    if (!this.parts.delete(part)) return;
    const { scope, files, totals } = this.tools;
    if (this.#tail === part) this.#tail = undefined;
    yield* scope.tolerate(scope.ask(files, { type: 'remove', path: part.file.path }));
    this.#addLive(part, -part.liveBytes);
    this.#resize(part, 0);
    totals.parts -= 1;
  }

  #hold(placement: Placement, sign: 1 | -1): void {
    const { part, sizeBytes } = placement;
    if (sign > 0) part.blobs.add(placement);
    else part.blobs.delete(placement);
    this.#addLive(part, sign * sizeBytes);
  }

  #addLive(part: Part, bytes: number): void {
    part.liveBytes += bytes;
    this.liveBytes += bytes;
    this.tools.totals.liveBytes += bytes;
  }

  #resize(part: Part, sizeBytes: number): void {
    this.diskBytes += sizeBytes - part.sizeBytes;
    this.tools.totals.diskBytes += sizeBytes - part.sizeBytes;
    part.sizeBytes = sizeBytes;
  }
}
