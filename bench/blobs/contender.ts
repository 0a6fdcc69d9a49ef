/** What the blob workload needs of a store. None of the contenders syncs. */

export interface BlobStore {
  put(id: number, blob: Buffer): Promise<unknown>;
  /** The caller owns the result. */
  get(id: number): Promise<Buffer | undefined>;
  close(): Promise<void>;
}

/** Loaded on demand, so that a process holds no code but its own contender's. */
const modules = {
  spillway: () => import('./spillway.js'),
  lmdb: () => import('./lmdb.js'),
  cacache: () => import('./cacache.js'),
  files: () => import('./file-per-blob.js'),
  'one-file': () => import('./one-file.js'),
};

export type BlobEngine = keyof typeof modules;

export async function openBlobStore(engine: BlobEngine, directory: string): Promise<BlobStore> {
  return (await modules[engine]()).openStore(directory);
}
