import { start } from '../library.js';
import type { BlobStore } from './contender.js';

export async function openStore(directory: string): Promise<BlobStore> {
  const spillway = await start({ spilling: { root: directory } });
  const store = spillway.spill.open('bench');
  return {
    put: (id, blob) => store.put(id, blob),
    get: (id) => store.get(id),
    close: () => spillway.close(),
  };
}
