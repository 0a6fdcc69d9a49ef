import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { isSafeToOpen } from '../../system/adapters/lmdb-check.js';
import { openLmdbIndex } from '../../system/adapters/lmdb-index.js';
import { FaultyDisk, systemError } from '../support/faulty-disk.js';
import { fill, KiB, numbersOf, range, removeIndex, startQueue } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { useSandbox } from '../support/sandbox.js';

const CHANGES = Number(process.env.INDEX_CHANGES ?? 150);

describe('the index', () => {
  const sandbox = useSandbox();

  it('spares a start from reading the journal, and is rebuilt when it is gone', async () => {
    const faulty = new FaultyDisk();
    let running = await startQueue(sandbox(), {}, {}, { disk: faulty.disk });
    await fill(running.queue, range(1500), 8 * KiB);
    let reads;
    faulty.on('read', /\.seg$/, (real, ...args) => (reads++, real(...args)));
    for (const lost of [false, true, false]) {
      reads = 0;
      running = await running.restart({ between: () => lost && removeIndex(sandbox()) });
      assert.equal(reads > 0, lost);
      assert.deepEqual(numbersOf(await readAll(running.queue)), range(1500));
    }
  });

  it('loses nothing while it cannot be written', async () => {
    const openIndex = async (directory) =>
      Object.assign(await openLmdbIndex(directory), {
        put: () => Promise.reject(systemError('EIO')),
      });
    const { queue, restart } = await startQueue(sandbox(), {}, {}, { openIndex });
    await fill(queue, range(1500), 8 * KiB);
    assert.deepEqual(numbersOf(await readAll((await restart()).queue)), range(1500));
  });

  it('gets the reserve when a start finds the disk full', async () => {
    const { system, queue } = await startQueue(sandbox());
    await fill(queue, [0], 4);
    await system.close();
    const openIndex = (directory) =>
      existsSync(join(sandbox().dataDir, 'reserve'))
        ? Promise.reject(systemError('ENOSPC'))
        : openLmdbIndex(directory);
    const running = await startQueue(sandbox(), {}, {}, { openIndex });
    assert.deepEqual(numbersOf(await readAll(running.queue)), [0]);
  });

  it('passes the check before opening after every healthy change', async () => {
    const directory = join(sandbox().directory, 'index');
    const change = fc.record({
      path: fc.nat(7).map((number) => `path${number}`),
      remove: fc.boolean(),
      count: fc.constantFrom(1, 20, 300),
      sizeBytes: fc.constantFrom(0, 100, 1990, 2030, 3400, 4072, 20_000),
    });
    let index = await openLmdbIndex(directory);
    const changes = fc.sample(change, { seed: 1, numRuns: CHANGES });
    for (const [step, { path, remove, count, sizeBytes }] of changes.entries()) {
      if (remove) await index.removeAll(path);
      else await index.put(range(count).map((key) => [`${path}/${key}`, Buffer.alloc(sizeBytes)]));
      assert(await isSafeToOpen(join(directory, 'data.mdb')), `after change ${step}`);
      if (step % 50 === 49) index = await index.close().then(() => openLmdbIndex(directory));
    }
    await index.close();
  });
});
