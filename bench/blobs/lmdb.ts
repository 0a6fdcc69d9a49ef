import { join } from 'node:path';
import { open } from 'lmdb';
import type { BlobStore } from './contender.js';

export function openStore(directory: string): BlobStore {
  const database = open<Buffer, number>({
    path: join(directory, 'blobs.mdb'),
    noSync: true,
    encoding: 'binary',
    keyEncoding: 'uint32',
  });
  return {
    // The puts of one turn of the event loop share a transaction.
    put: (id, blob) => database.put(id, blob),
    get: async (id) => database.getBinary(id),
    close: () => database.close(),
  };
}
