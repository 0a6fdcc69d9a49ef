import type { ReadBytes, WriteBytes } from '../../protocols/io.js';
import type { Disk } from '../../protocols/ports.js';
import { InlinePolicy } from './inline-policy.js';

/** Writing or reading, in steps: a call may move fewer bytes than it was asked to. */
export interface Direction<Request> {
  readonly policy: InlinePolicy;
  /** Bytes moved since the worker started. */
  totalBytes: number;
  sizeOf(request: Request): number;
  inline(descriptor: number, request: Request): number;
  inPool(descriptor: number, request: Request, doneBytes: number): Promise<number>;
}

function skip(buffers: readonly Uint8Array[], doneBytes: number): readonly Uint8Array[] {
  if (doneBytes === 0) return buffers;
  let leftBytes = doneBytes;
  return buffers.map((buffer) => {
    const skipped = Math.min(leftBytes, buffer.length);
    leftBytes -= skipped;
    return buffer.subarray(skipped);
  });
}

export function writing(disk: Disk, inline: boolean): Direction<WriteBytes> {
  return {
    policy: new InlinePolicy(inline),
    totalBytes: 0,
    sizeOf: ({ buffers }) => buffers.reduce((sum, buffer) => sum + buffer.length, 0),
    inline: (descriptor, { buffers, position }) => disk.writeInline(descriptor, buffers, position),
    inPool: (descriptor, { buffers, position }, doneBytes) =>
      disk.write(descriptor, skip(buffers, doneBytes), position + doneBytes),
  };
}

export function reading(disk: Disk, inline: boolean): Direction<ReadBytes> {
  return {
    policy: new InlinePolicy(inline),
    totalBytes: 0,
    sizeOf: ({ into }) => into.length,
    inline: (descriptor, { into, position }) => disk.readInline(descriptor, into, position),
    inPool: (descriptor, { into, position }, doneBytes) =>
      disk.read(descriptor, into.subarray(doneBytes), position + doneBytes),
  };
}
