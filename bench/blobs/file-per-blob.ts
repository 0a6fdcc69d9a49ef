import { readFile, writeFile } from 'node:fs';
import { promisify } from 'node:util';
import type { BlobStore } from './contender.js';

// The callback functions are faster than those of fs/promises.
const read = promisify(readFile);
const write = promisify(writeFile);

export function openStore(directory: string): BlobStore {
  return {
    put: (id, blob) => write(`${directory}/${id}`, blob),
    get: (id) => read(`${directory}/${id}`),
    close: async () => {},
  };
}
