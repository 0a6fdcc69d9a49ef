import assert from 'node:assert/strict';
import { type BlobEngine, openBlobStore } from '../blobs/contender.js';
import { timed } from '../harness/probes.js';
import { scaled, type Trial, WARM_UP_SHARE } from '../harness/row.js';
import { inParallel } from './callers.js';
import { looksLike, noiseBuffers } from './noise.js';

const CALLERS = 16;

/** Puts every blob, then gets every blob. The rate counts a put and its get as one. */
export function putThenGet(engine: BlobEngine, sizeBytes: number, fullCount: number): Trial {
  return {
    warmUpShare: WARM_UP_SHARE,
    async measure(run) {
      const count = scaled(fullCount, run, CALLERS);
      // All different, since cacache stores equal contents once.
      const blobs = noiseBuffers(count, sizeBytes);
      const blobOf = (id: number): Buffer => blobs[id] as Buffer;
      const store = await openBlobStore(engine, run.directory);
      try {
        const measurement = await timed(count, async () => {
          await inParallel(CALLERS, count, (id) => store.put(id, blobOf(id)));
          await inParallel(CALLERS, count, async (id) => {
            if (!looksLike(await store.get(id), blobOf(id))) assert.fail(`blob ${id} is wrong`);
          });
        });
        for (const id of [0, count / 2, count - 1]) {
          assert((await store.get(id))?.equals(blobOf(id)), `blob ${id} is wrong`);
        }
        return measurement;
      } finally {
        await store.close();
      }
    },
  };
}
