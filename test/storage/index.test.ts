import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { isSafeToOpen } from '../../system/adapters/lmdb-check.js';
import { openLmdbIndex } from '../../system/adapters/lmdb-index.js';
import { gate } from '../groups/support.js';
import { FaultyDisk, systemError } from '../support/faulty-disk.js';
import {
  fill,
  KiB,
  oneQueue,
  numbersOf,
  range,
  removeIndex,
  startQueue,
} from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { nodesOf, until, useSandbox } from '../support/sandbox.js';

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

  it('gives up a merge of keys at a close that waits for retention', async () => {
    const faulty = new FaultyDisk();
    const { opened, open } = gate();
    let merging;
    const openIndex = async (directory) => {
      const index = await openLmdbIndex(directory);
      const put = index.put.bind(index);
      const ofMerge = (entries) => entries.every(([key]) => key.includes('/keys/'));
      return Object.assign(index, {
        put: (entries) =>
          ofMerge(entries) ? (merging = opened.then(() => put(entries))) : put(entries),
      });
    };
    const [options, config] = [{ storage: 'disk' }, { memory: { limit: '4MiB' } }];
    const ports = { openIndex, disk: faulty.disk };
    const { system, queue, restart } = await startQueue(sandbox(), options, config, ports);
    const keyed = (number) => ({ payload: Buffer.alloc(100), deduplicationKey: `${number}` });
    let count = 0;
    for (; !merging; count += 1000) await queue.publishBatch(range(1000, count).map(keyed));
    const reading = faulty.hold('read', /\.seg$/);
    const expiring = oneQueue({ ...options, retention: { max_age: 1000 } }, config);
    await Promise.all([system.reload(sandbox().config(expiring)), reading.reached]);
    const closing = system.close();
    await until(() => nodesOf(system, 'QueueShard')[0].status === 'stopping');
    open();
    await merging;
    await setImmediate();
    reading.release();
    await closing;
    const again = (await restart()).queue;
    assert.equal((await again.stats()).messages, count);
    await assert.rejects(again.publish(keyed(0)), { code: 'DUPLICATE' });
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
