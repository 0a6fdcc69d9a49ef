import assert from 'node:assert/strict';
import { appendFileSync, cpSync, existsSync, rmSync, statSync } from 'node:fs';
import { truncateSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { contentsOf, editFile, fill, KiB, numbersOf, oneQueue, range } from '../support/queues.js';
import { removeIndex, segmentsOf, startQueue } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { failure, useSandbox } from '../support/sandbox.js';

const NUMBERS = range(400);

const read = async (queue, options) => numbersOf(await readAll(queue, options));
const flip = (path, offset) => editFile(path, (bytes) => (bytes[offset] ^= 1));

describe('damaged files', () => {
  const sandbox = useSandbox();
  const headPath = () => join(sandbox().dataDir, 'queues', 'q', 'core-1', 'head');

  /** Four segments, closed. */
  async function store() {
    const { system, queue } = await startQueue(sandbox());
    await fill(queue, NUMBERS, 10 * KiB);
    await system.close();
    return segmentsOf(sandbox());
  }

  const DAMAGES = {
    'a flipped bit': ({ path, size }) => flip(path, size >> 1),
    "a flipped bit in a frame's size": ({ path }) => flip(path, 8 + 7),
    'a cut': ({ path, size }) => truncateSync(path, size >> 1),
    'the loss of all content': ({ path }) => truncateSync(path, 0),
    'the loss of the file': ({ path }) => rmSync(path),
  };

  for (const [what, damage] of Object.entries(DAMAGES)) {
    for (const index of ['kept', 'lost']) {
      it(`reports ${what} in any segment, with the index ${index}`, async () => {
        const segments = await store();
        const healthy = join(sandbox().directory, 'healthy');
        cpSync(sandbox().dataDir, healthy, { recursive: true });
        for (const segment of [segments[0], segments[1], segments.at(-1)]) {
          cpSync(healthy, sandbox().dataDir, { recursive: true });
          damage(segment);
          if (index === 'lost') removeIndex(sandbox());
          const damaged = segmentsOf(sandbox());
          const system = await sandbox().start({ queues: [...oneQueue().queues, 'other'] });
          const seen = [];
          const reading = async () => {
            const subscription = system.queue('q').subscribe();
            while (seen.length < NUMBERS.length) {
              const { messages } = await subscription.poll();
              assert.notEqual(messages.length, 0);
              seen.push(...numbersOf(messages));
            }
          };
          const place = new RegExp(`${basename(segment.path)} is damaged at offset \\d+`);
          await assert.rejects(reading, failure('CORRUPT', place));
          assert.deepEqual(seen, range(seen.length));
          await system.queue('other').publish({ payload: 1 });
          await system.deleteQueue('other');
          await system.close();
          assert.deepEqual(segmentsOf(sandbox()), damaged);
        }
      });
    }
  }

  it('lets a damaged queue be deleted and made again', async () => {
    rmSync((await store())[1].path);
    const { system, queue } = await startQueue(sandbox());
    await assert.rejects(fill(queue, [0], 4), failure('CORRUPT'));
    await system.deleteQueue('q');
    await system.reload();
    await fill(queue, [1], 4);
    assert.deepEqual(await read(queue), [1]);
  });

  it('purges past a damaged block', async () => {
    DAMAGES['a flipped bit']((await store()).at(-1));
    const { queue } = await startQueue(sandbox());
    await queue.purge();
    await fill(queue, [1], 4);
    assert.deepEqual(await read(queue), [1]);
  });

  for (const [what, damage] of Object.entries({
    'first slot is damaged': (path) => flip(path, 20),
    'second slot is damaged': (path) => flip(path, 512 + 20),
    'content is lost': (path) => truncateSync(path, 0),
    'file is lost': (path) => rmSync(path),
  })) {
    it(`keeps messages, cursors and rising ids when the head's ${what}`, async () => {
      const retention = { max_bytes: 100 * 10 * KiB, overflow: 'drop_oldest' };
      const first = await startQueue(sandbox(), { retention });
      await fill(first.queue, NUMBERS, 10 * KiB);
      const { cursor } = await first.queue.subscribe({ maxBatch: 10 }).poll();
      const second = await first.restart({ between: () => damage(headPath()) });
      assert((await fill(second.queue, [400], 10 * KiB))[0].id > 400);
      assert.deepEqual(
        await read((await second.restart()).queue, { from: cursor }),
        range(91, 310),
      );
    });
  }

  for (const [end, index] of [
    ['oldest', 0],
    ['newest', -1],
  ]) {
    it(`misses the ${end} segment by the index, when the head is lost with it`, async () => {
      const { path } = (await store()).at(index);
      for (const lost of [path, headPath()]) rmSync(lost);
      const missing = failure('CORRUPT', new RegExp(`${basename(path)}.*missing`));
      const first = await startQueue(sandbox());
      await assert.rejects(read(first.queue), missing);
      await assert.rejects(read((await first.restart()).queue), missing);
    });
  }

  it('warns of a lost head', async () => {
    await store();
    rmSync(headPath());
    assert.deepEqual(await read((await startQueue(sandbox())).queue), NUMBERS);
    assert.match(
      sandbox().logs.find(({ level }) => level === 'warn').message,
      /head file was lost/,
    );
  });

  it("delivers nothing from another queue's segment, though its ids fit", async () => {
    const system = await sandbox().start({ queues: ['other', 'q'] });
    await fill(system.queue('other'), [1], 4);
    await fill(system.queue('q'), [2], 4);
    await system.close();
    const [other, own] = segmentsOf(sandbox());
    cpSync(other.path, own.path);
    removeIndex(sandbox());
    const { queue } = await startQueue(sandbox());
    await assert.rejects(read(queue), failure('CORRUPT', /from another shard or queue/));
  });

  it('backs up a queue that a new catalog lacks, among stray files', async () => {
    await store();
    rmSync(join(sandbox().dataDir, 'catalog.json'));
    for (const stray of ['.DS_Store', 'q/.DS_Store'])
      writeFileSync(join(sandbox().dataDir, 'queues', stray), '');
    const data_dir = join(sandbox().directory, 'backup');
    await (await sandbox().start({ queues: ['other'] })).backup(data_dir);
    assert.deepEqual(await read((await startQueue(sandbox(), {}, { data_dir })).queue), NUMBERS);
  });

  it('writes a lost head only once the whole journal is replayed', async () => {
    const first = await startQueue(sandbox());
    await fill(first.queue, range(10), 1024 * KiB, 1);
    const last = segmentsOf(sandbox()).at(-1).path;
    const between = () => (rmSync(headPath()), flip(last, 100));
    const { queue } = await first.restart({ between });
    await assert.rejects(read(queue), failure('CORRUPT'));
    assert(!existsSync(headPath()));
  });

  for (const lost of ['queues', 'queues/q', 'queues/q/core-1']) {
    it(`refuses a shard without ${lost}, at every start, until its queue is deleted`, async () => {
      await store();
      rmSync(join(sandbox().dataDir, lost), { recursive: true });
      const first = await startQueue(sandbox());
      const gone = failure('CORRUPT', /All files of the shard .*core-1 are gone/);
      await assert.rejects(first.queue.publish({ payload: 'new' }), gone);
      const { system, queue } = await first.restart();
      await assert.rejects(read(queue), gone);
      await system.deleteQueue('q');
      await system.reload();
      assert.equal((await system.queue('q').publish({ payload: 'new' })).id, 1);
    });
  }

  for (const [change, operation, path] of [
    ['creation', 'create', /head$/],
    ['deletion', 'remove', /deleted$/],
  ]) {
    it(`starts a queue empty whose ${change} was cut short`, async () => {
      const faulty = new FaultyDisk();
      const start = () => startQueue(sandbox(), {}, {}, { disk: faulty.disk });
      if (change === 'deletion') await store();
      const queues = join(sandbox().dataDir, 'queues');
      faulty.fail(operation, path);
      const { system } = await start();
      if (change === 'deletion') await assert.rejects(system.deleteQueue('q'), failure('IO_ERROR'));
      await system.close().catch(() => undefined);
      rmSync(queues, { recursive: true });
      assert.deepEqual(await read((await startQueue(sandbox())).queue), []);
    });
  }

  it('names a damaged catalog, and starts once it is deleted', async () => {
    await store();
    const path = join(sandbox().dataDir, 'catalog.json');
    writeFileSync(path, '{"form');
    await assert.rejects(startQueue(sandbox()), failure('CORRUPT', /catalog\.json/));
    rmSync(path);
    assert.deepEqual(await read((await startQueue(sandbox())).queue), NUMBERS);
  });

  for (const [file, upgrade] of Object.entries({
    catalog: () => writeFileSync(join(sandbox().dataDir, 'catalog.json'), '{"format":2}'),
    head: () =>
      editFile(headPath(), (bytes) => {
        bytes.writeUInt32LE(2, 4);
        bytes.writeUInt32LE(crc32(bytes.subarray(0, 508)), 508);
      }),
    segment: () => {
      editFile(segmentsOf(sandbox())[1].path, (bytes) => bytes.writeUInt32LE(2, 4));
      removeIndex(sandbox());
    },
  })) {
    it(`refuses a ${file} of a newer format, and touches nothing`, async () => {
      await store();
      upgrade();
      const before = contentsOf(sandbox());
      await assert.rejects(startQueue(sandbox()), failure('LAYOUT_CHANGED', /format 2/));
      assert.deepEqual(contentsOf(sandbox()), before);
    });
  }
});

describe('a power loss', () => {
  const sandbox = useSandbox();

  /** Stores 0 durably and then the batches without a sync, and leaves the files as they are then. */
  async function loseAfter(batches, sizeBytes) {
    const first = await startQueue(sandbox(), {}, {}, { clock: new ManualClock() });
    await fill(first.queue, [0], 4);
    const { system, queue } = await first.restart();
    const ends = [segmentsOf(sandbox())[0].size];
    let lastId;
    for (const batch of batches) {
      lastId = (await fill(queue, batch, sizeBytes)).at(-1).id;
      ends.push(segmentsOf(sandbox())[0].size);
    }
    const { cursor } = await queue.subscribe({ from: 'end' }).poll();
    const image = join(sandbox().directory, 'image');
    const filter = (path) => !statSync(path).isSocket();
    cpSync(sandbox().dataDir, image, { recursive: true, filter });
    await system.close();

    /** Starts on the image after `tear`. It has to hold `kept`, and to work from there on. */
    const recover = async (tear, kept) => {
      rmSync(sandbox().dataDir, { recursive: true });
      cpSync(image, sandbox().dataDir, { recursive: true });
      tear(...segmentsOf(sandbox()).map(({ path }) => path));
      const running = await startQueue(sandbox());
      assert.deepEqual(await read(running.queue), kept);
      assert((await fill(running.queue, [99], 4))[0].id > lastId);
      assert.deepEqual(await read(running.queue, { from: cursor }), [99]);
      const rebuilt = await running.restart({ between: () => removeIndex(sandbox()) });
      assert.deepEqual(await read(rebuilt.queue), [...kept, 99]);
      await rebuilt.system.close();
    };
    return { ends, recover };
  }

  it('cuts a torn tail off at a whole publish, and gives out none of its ids again', async () => {
    const { ends, recover } = await loseAfter([range(3, 1), range(3, 4)], 100 * KiB);
    const [synced, first, second] = ends;
    const frameBytes = (second - first) / 3;
    await recover((path) => truncateSync(path, synced), [0]);
    await recover((path) => flip(path, synced + 100), [0]);
    for (const size of [first + 1, first + frameBytes, first + 2 * frameBytes, second - 1]) {
      await recover((path) => truncateSync(path, size), range(4));
    }
    await recover((path) => editFile(path, (bytes) => bytes.fill(0, first)), range(4));
    await recover((path) => appendFileSync(path, Buffer.alloc(100, 'garbage')), range(7));
  });

  it('leaves no gap when a later segment outlives the end of an earlier one', async () => {
    const { ends, recover } = await loseAfter([[1], [2], [3]], 600 * KiB);
    await recover((older) => truncateSync(older, ends[1]), [0, 1]);
    await recover((older) => truncateSync(older, ends[1] + 10), [0, 1]);
    for (const size of [0, 3, 8, 50]) {
      await recover((_, newer) => truncateSync(newer, size), [0, 1, 2]);
    }
  });
});
