import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { filesUnder } from './sandbox.js';

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const DEDUPLICATION_MODES = ['basic', 'extended', 'keep_first', 'keep_latest'];

export const THREE_SHARDS = {
  routing: {
    a: { buckets: [[1, 1000]] },
    b: { buckets: [[1001, 2000]] },
    c: { buckets: [[2001, 3000]] },
  },
};

/** A sharding key for each of `THREE_SHARDS`. */
export const KEY_ON = { a: '1', b: 'test', c: 'other' };

/** A configuration with the queue `q`, whose polls do not wait. */
export function oneQueue(options = {}, config = {}) {
  return { queues: [{ name: 'q', poll_batch_timeout: 0, ...options }], ...config };
}

/** Starts `oneQueue`. `restart` closes it, calls `between`, and starts it with changed options. */
export async function startQueue(sandbox, options = {}, config = {}, ports = {}) {
  const system = await sandbox.start(oneQueue(options, config), { ports });
  const restart = async ({ between, ...changes } = {}) => {
    await system.close();
    await between?.();
    return startQueue(sandbox, { ...options, ...changes }, config, ports);
  };
  return { system, queue: system.queue('q'), restart };
}

export function range(count, from = 0) {
  return Array.from({ length: count }, (_, index) => from + index);
}

export function items(payloads) {
  return payloads.map((payload) => ({ payload }));
}

/** Bytes that depend on `number` throughout, and start with it. */
export function numbered(number, sizeBytes) {
  const word = Buffer.alloc(4);
  word.writeUInt32LE(number);
  return Buffer.alloc(sizeBytes, word);
}

/** Publishes `numbered` payloads in batches, and returns the results. */
export async function fill(queue, numbers, sizeBytes, batchSize = 16) {
  const results = [];
  for (let start = 0; start < numbers.length; start += batchSize) {
    const batch = numbers.slice(start, start + batchSize).map((one) => numbered(one, sizeBytes));
    results.push(...(await queue.publishBatch(items(batch))));
  }
  return results;
}

/** The numbers of `numbered` payloads. Throws if one is altered. */
export function numbersOf(messages) {
  return messages.map(({ id, payload }) => {
    const number = payload.readUInt32LE(0);
    if (!payload.equals(numbered(number, payload.length))) throw new Error(`${id} is altered`);
    return number;
  });
}

export function segmentsOf({ dataDir }) {
  return filesUnder(join(dataDir, 'queues')).filter(({ path }) => path.endsWith('.seg'));
}

export function totalSize(files) {
  return files.reduce((sum, { size }) => sum + size, 0);
}

export function removeIndex({ dataDir }) {
  rmSync(join(dataDir, 'index'), { recursive: true });
}

export function editFile(path, edit) {
  const bytes = readFileSync(path);
  edit(bytes);
  writeFileSync(path, bytes);
}

/** The content of the files that hold data, to show that nothing touched them. */
export function contentsOf({ dataDir }) {
  return filesUnder(dataDir)
    .filter(({ path }) => !path.startsWith(join(dataDir, 'index')))
    .map(({ path }) => [path, readFileSync(path)]);
}

/** What a promise has come to so far: `state` is `pending`, `resolved` or `rejected`. */
export function watch(promise) {
  const watched = { state: 'pending', value: undefined };
  promise.then(
    (value) => Object.assign(watched, { state: 'resolved', value }),
    (value) => Object.assign(watched, { state: 'rejected', value }),
  );
  return watched;
}
