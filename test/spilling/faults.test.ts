import assert from 'node:assert/strict';
import { readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ioWorker } from '../../actors/files/io-worker.js';
import { systemDisk } from '../../system/adapters/disk.js';
import { Rig } from '../runtime/rig.js';
import { crashActor } from '../support/crash.js';
import { systemError } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { failure, useSandbox } from '../support/sandbox.js';
import { blobOf, outcomesOf, PART, range, startSpilling } from './fixture.js';

describe('spilling: a faulty disk', () => {
  const sandbox = useSandbox();

  it('loses neither blobs nor quota to writes that fail, some halfway', async () => {
    const { store, faulty, partSizes } = await startSpilling(sandbox(), { max_total_size: 100 });
    await store.put('kept', blobOf(1, 40));
    for (const attempt of range(12)) {
      const heal = faulty.on('write', PART, async (real, file, [bytes], position) => {
        if (attempt % 2 === 0) await real(file, [bytes.subarray(0, 30)], position);
        throw systemError(attempt % 3 === 0 ? 'ENOSPC' : 'EIO');
      });
      const code = attempt % 3 === 0 ? 'NO_SPACE' : 'IO_ERROR';
      await assert.rejects(store.put('new', blobOf(2, 60)), failure(code, /\.part/));
      heal();
      await assert.rejects(store.get('new'), failure('BLOB_NOT_FOUND'));
      assert.deepEqual(partSizes(), [40]);
    }
    await store.put('new', blobOf(2, 60));
    assert.deepEqual(await store.get('kept'), blobOf(1, 40));
  });

  it('returns the quota of a write whose part cannot be created', async () => {
    const { store, faulty } = await startSpilling(sandbox(), { max_total_size: 100 });
    const heal = faulty.fail('create', PART, 'EMFILE');
    await assert.rejects(store.put(1, blobOf(1, 100)), failure('IO_ERROR', /EMFILE/));
    heal();
    await store.put(1, blobOf(1, 100));
  });

  it('fails only the blob on a bad spot, of those that are written together', async () => {
    const { store, faulty } = await startSpilling(sandbox());
    faulty.on('write', PART, (real, file, buffers, position) =>
      position <= 15 && 15 < position + Buffer.concat(buffers).length
        ? Promise.reject(systemError('EIO'))
        : real(file, buffers, position),
    );
    const writes = range(3).map((id) => store.put(id, blobOf(id, 10)));
    assert.deepEqual(await outcomesOf(writes), ['ok', 'IO_ERROR', 'ok']);
    for (const id of [0, 2]) assert.deepEqual(await store.get(id), blobOf(id, 10));
  });

  it('finishes short writes and reads, and gives up on a write that takes nothing', async () => {
    const { store, faulty } = await startSpilling(sandbox());
    faulty.on('read', PART, (real, file, into, at) => real(file, into.subarray(0, 3), at));
    let takenBytes = 7;
    faulty.on('write', PART, async (real, file, buffers, at) =>
      real(file, [Buffer.concat(buffers).subarray(0, takenBytes)], at),
    );
    await Promise.all(range(3).map((id) => store.put(id, blobOf(id, 20))));
    for (const id of range(3)) assert.deepEqual(await store.get(id), blobOf(id, 20));
    takenBytes = 0;
    await assert.rejects(store.put(3, blobOf(3, 20)), failure('IO_ERROR', /took no bytes/));
  });

  it('reports a flipped byte and a cut file as CORRUPT, for those blobs alone', async () => {
    const { store, parts } = await startSpilling(sandbox());
    await Promise.all(range(3).map((id) => store.put(id, blobOf(id, 10))));
    const [{ path }] = parts();
    writeFileSync(path, readFileSync(path).fill(0, 4, 5));
    truncateSync(path, 29);
    const reads = range(3).map((id) => store.take(id));
    assert.deepEqual(await outcomesOf(reads), ['CORRUPT', 'ok', 'CORRUPT']);
    await assert.rejects(store.get(2), failure('CORRUPT', /1\.part is damaged at offset 20/));
  });

  it('keeps a blob whose take failed', async () => {
    const { store, faulty } = await startSpilling(sandbox());
    await store.put(1, blobOf(1, 10));
    const heal = faulty.fail('read', PART);
    await assert.rejects(store.take(1), failure('IO_ERROR'));
    heal();
    assert.deepEqual(await store.take(1), blobOf(1, 10));
  });

  it('recovers once a root that was a file is gone, and after a cleaner took its directory', async () => {
    writeFileSync(sandbox().spillRoot, '');
    const { sw, store, parts } = await startSpilling(sandbox());
    await assert.rejects(
      store.put(1, blobOf(1, 10)),
      failure('IO_ERROR', /spilling\.root \(.*spill/),
    );
    rmSync(sandbox().spillRoot);
    await store.put(1, blobOf(1, 10));
    assert.equal(statSync(dirname(parts()[0].path)).mode & 0o777, 0o700);
    rmSync(sandbox().spillRoot, { recursive: true });
    const later = sw.spill.open('later');
    await later.put(1, blobOf(2, 10));
    assert.deepEqual(await later.get(1), blobOf(2, 10));
  });

  it('takes its writes off the event loop when the disk turns slow', async () => {
    const clock = new ManualClock();
    let latencyMs = 0;
    let inlineWrites = 0;
    const disk = {
      ...systemDisk,
      write: (...args) => (clock.block(latencyMs), systemDisk.write(...args)),
      writeInline(...args) {
        inlineWrites += 1;
        clock.block(latencyMs);
        return systemDisk.writeInline(...args);
      },
    };
    const store = (await sandbox().start({}, { ports: { disk, clock } })).spill.open('task');
    const counts = [];
    for (latencyMs of [20, 0, 20, 0]) {
      inlineWrites = 0;
      for (const id of range(50)) await store.put(`${counts.length}.${id}`, blobOf(id, 10));
      counts.push(inlineWrites);
    }
    assert.deepEqual(counts, [0, 42, 1, 42]);
  });

  for (const inline of [true, false]) {
    it(`${inline ? 'logs' : 'has no'} stall of the event loop with inline: ${inline}`, async () => {
      const clock = new ManualClock();
      let stalls = 0;
      const stalling =
        (call) =>
        (...args) => (clock.block(stalls++ === 0 ? 3000 : 0), call(...args));
      const disk = { ...systemDisk };
      for (const name of ['openInline', 'writeInline', 'readInline'])
        disk[name] = stalling(systemDisk[name]);
      const config = { spilling: { io_thread_pool: { inline } } };
      const store = (await sandbox().start(config, { ports: { disk, clock } })).spill.open('task');
      for (const id of range(50)) await store.put(id, blobOf(id, 10));
      for (const id of range(50)) assert.deepEqual(await store.get(id), blobOf(id, 10));
      assert.equal(stalls > 0, inline);
      const logged = sandbox().logs.filter(({ message }) => /event loop for 3 s/.test(message));
      assert.equal(logged.length, inline ? 1 : 0);
    });
  }

  it('writes and reads past 4 GiB, in the thread pool and inline', async () => {
    const { runtime } = new Rig();
    const worker = runtime.spawn(
      runtime.root,
      ioWorker(1, { workersCount: 1, inline: true }, systemDisk),
    );
    const path = join(sandbox().directory, 'sparse');
    writeFileSync(path, '');
    for (const step of range(12)) {
      const [position, into] = [2 ** 32 + step * 10, Buffer.alloc(10)];
      await runtime.request(worker, { type: 'write', path, position, buffers: [blobOf(step, 10)] });
      await runtime.request(worker, { type: 'read', path, position, into });
      assert.deepEqual([into, statSync(path).size], [blobOf(step, 10), position + 10]);
    }
    await runtime.stop(runtime.root);
  });
});

describe('spilling: crashes', () => {
  const sandbox = useSandbox();

  it('starts empty after a crash of the service', async () => {
    const { sw, store, clock, assertEmpty } = await startSpilling(sandbox());
    await store.put(1, blobOf(1, 10));
    crashActor(sw, 'spillway/spilling');
    await clock.advance(10);
    await assert.rejects(store.get(1), failure('BLOB_NOT_FOUND'));
    assertEmpty();
    await store.put(1, blobOf(2, 10));
  });

  it('keeps its blobs through crashes of the FileManager and the IOWorkers', async () => {
    const { sw, store, clock, descriptors } = await startSpilling(sandbox(), {
      max_file_part_size: 1,
    });
    await store.put(0, blobOf(0, 10));
    for (const path of ['files', 'files/io-1', 'files/io-2']) crashActor(sw, `spillway/${path}`);
    await clock.advance(10);
    await store.put(1, blobOf(1, 10));
    for (const id of range(2)) assert.deepEqual(await store.take(id), blobOf(id, 10));
    assert.equal(descriptors.open, 0);
  });

  it('removes its directory when it closes while the FileManager is down', async () => {
    const { sw, store, clock } = await startSpilling(sandbox());
    await store.put(1, blobOf(1, 10));
    crashActor(sw, 'spillway/files');
    await clock.advance(0);
    await sw.close();
    assert.deepEqual(readdirSync(sandbox().spillRoot), []);
  });
});
