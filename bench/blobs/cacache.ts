import cacache from 'cacache';
import type { BlobStore } from './contender.js';

export function openStore(directory: string): BlobStore {
  return {
    // Its default, SHA-512, costs more than a check against damage needs.
    put: (id, blob) => cacache.put(directory, String(id), blob, { algorithms: ['sha1'] }),
    get: async (id) => (await cacache.get(directory, String(id))).data,
    close: async () => {},
  };
}
