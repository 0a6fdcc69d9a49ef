import type { StoredFile } from '../../protocols/io.js';

/** Where a blob lies. Its checksum stays in RAM, since no part outlives the process. */
export interface Placement {
  part: Part;
  offset: number;
  readonly sizeBytes: number;
  checksum: number;
}

/** A file of one client's blobs, back to back. */
export class Part {
  /** The blobs that have not been deleted, in the order of their offsets. */
  readonly blobs = new Set<Placement>();
  sizeBytes = 0;
  liveBytes = 0;
  /** When a blob last left it. */
  shrunkAtMs = 0;

  constructor(readonly file: StoredFile) {}

  get deadBytes(): number {
    return this.sizeBytes - this.liveBytes;
  }
}
