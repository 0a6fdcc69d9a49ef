import { crc32 } from '../../protocols/crc.js';
import { expected, SpillwayError } from '../../protocols/errors.js';
import { MAX_EXTENT_BYTES } from '../../protocols/limits.js';
import type { Scope } from '../runtime/context.js';
import type { Slots } from '../runtime/slots.js';
import type { Task } from '../runtime/task.js';
import type { Placement } from './part.js';

/** One blob on its way to or from its part. */
export interface Transfer {
  readonly placement: Placement;
  /** What to write, or where to read to. A read fills it in if it is missing. */
  bytes: Uint8Array | undefined;
  error?: SpillwayError;
}

/** Blobs that lie back to back in one part, and so cost one call of the operating system. */
type Extent = readonly Transfer[];

function toExtents(transfers: readonly Transfer[], mayJoin: (one: Transfer) => boolean): Extent[] {
  const extents: Transfer[][] = [];
  let extent: Transfer[] = [];
  for (const transfer of transfers) {
    const { part, offset, sizeBytes } = transfer.placement;
    const last = extent.at(-1);
    const follows =
      last?.placement.part === part &&
      last.placement.offset + last.placement.sizeBytes === offset &&
      offset + sizeBytes - extent[0]!.placement.offset <= MAX_EXTENT_BYTES;
    if (follows && mayJoin(last) && mayJoin(transfer)) extent.push(transfer);
    else extents.push((extent = [transfer]));
  }
  return extents;
}

/** Moves blobs through the IOWorkers. A failure is noted on the transfers that it costs. */
export class ExtentMover {
  constructor(
    private readonly scope: Scope,
    /** Shared by all clients, who thus take turns. */
    private readonly slots: Slots,
  ) {}

  write(transfers: readonly Transfer[]): Task {
    const extents = toExtents(transfers, () => true);
    return this.#move(extents, (extent) => this.#write(extent));
  }

  read(transfers: readonly Transfer[]): Task {
    const extents = toExtents(transfers, (transfer) => !transfer.bytes);
    return this.#move(extents, (extent) => this.#read(extent));
  }

  *#move(extents: readonly Extent[], move: (extent: Extent) => Task): Task {
    yield* this.scope.all(extents.map((extent) => this.slots.run(isolate(extent, move))));
  }

  *#write(extent: Extent): Task {
    const { part, offset } = extent[0]!.placement;
    const buffers = extent.map(({ placement, bytes }) => {
      placement.checksum = crc32(bytes!);
      return bytes!;
    });
    const { worker, path } = part.file;
    yield* this.scope.ask(worker, { type: 'write', path, position: offset, buffers });
  }

  *#read(extent: Extent): Task {
    const { part, offset: position } = extent[0]!.placement;
    const last = extent.at(-1)!.placement;
    const extentBytes = last.offset + last.sizeBytes - position;
    const into = extent[0]!.bytes?.subarray(0, extentBytes) ?? Buffer.allocUnsafe(extentBytes);
    const { worker, path } = part.file;
    const read = yield* this.scope.ask(worker, { type: 'read', path, position, into });
    for (const transfer of extent) {
      const { offset, sizeBytes, checksum } = transfer.placement;
      const end = offset - position + sizeBytes;
      transfer.bytes = into.subarray(end - sizeBytes, end);
      if (end <= read.sizeBytes && crc32(transfer.bytes) === checksum) continue;
      const problem = `${path} is damaged at offset ${offset}: the blob there is lost.`;
      const advice =
        'Check the disk under spilling.root, and that no buffer changes before its write is answered.';
      transfer.error = new SpillwayError('CORRUPT', `${problem} ${advice}`);
    }
  }
}

/** When an extent fails, its blobs are tried one by one, so that none fails for another's sake. */
function* isolate(extent: Extent, move: (extent: Extent) => Task): Task {
  try {
    yield* move(extent);
  } catch (error) {
    const failure = expected(error);
    if (extent.length === 1) extent[0]!.error = failure;
    else for (const transfer of extent) yield* isolate([transfer], move);
  }
}
