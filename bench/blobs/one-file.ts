/** The least that a checksummed store can do: positioned writes and reads on one plain file. */

import assert from 'node:assert/strict';
import { closeSync, openSync, read, write } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { crc32 } from 'node:zlib';
import type { BlobStore } from './contender.js';

const readAt = promisify(read);
const writeAt = promisify(write);

interface Extent {
  readonly position: number;
  readonly length: number;
  readonly checksum: number;
}

export function openStore(directory: string): BlobStore {
  const descriptor = openSync(join(directory, 'blobs'), 'w+');
  const extents = new Map<number, Extent>();
  let end = 0;
  return {
    put(id, blob) {
      const position = end;
      end += blob.length;
      extents.set(id, { position, length: blob.length, checksum: crc32(blob) });
      return writeAt(descriptor, blob, 0, blob.length, position);
    },
    async get(id) {
      const extent = extents.get(id);
      if (!extent) return undefined;
      const blob = Buffer.allocUnsafe(extent.length);
      await readAt(descriptor, blob, 0, extent.length, extent.position);
      assert.equal(crc32(blob), extent.checksum);
      return blob;
    },
    close: async () => closeSync(descriptor),
  };
}
