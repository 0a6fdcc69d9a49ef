import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { finished, pipeline } from 'node:stream/promises';
import fc from 'fast-check';
import { FaultyDisk } from '../support/faulty-disk.js';
import { failure, until, useSandbox } from '../support/sandbox.js';
import { assertFreed, budget, collect, gauge, KiB, MiB, random, rows } from './support.js';
import { settings, spilling, squeeze, under, unevenText, writtenBytes } from './support.js';

function noise(sizeBytes) {
  const next = random(sizeBytes);
  return Buffer.from(new Uint32Array(sizeBytes / 4).map(() => next() * 2 ** 32).buffer);
}

async function writeAll(channel, chunks) {
  for (const chunk of chunks) if (!channel.write(chunk)) await once(channel, 'drain');
  await finished(channel.end(), { readable: false });
}

function* pieces(bytes, sizeOf) {
  for (let at = 0; at < bytes.length;) yield bytes.subarray(at, (at += sizeOf()));
}

describe('channel', () => {
  const sandbox = useSandbox();
  const data = noise(12 * MiB);

  it('fails, and does not end early, when its codec decodes a value to null', async () => {
    const sw = await sandbox().start();
    const codec = { encode: (value) => Buffer.from(JSON.stringify(value)), decode: JSON.parse };
    const channel = Readable.from([1, NaN, 2]).pipe(sw.spill.channel({ objectMode: true, codec }));
    await assert.rejects(collect(channel), failure('INVALID_REQUEST', /decode returned null/));
  });

  it('keeps the names of fields, however many shapes recur', async () => {
    const sw = await sandbox().start();
    const object = fc.nat(99).map((shape) => ({ [`field${shape}`]: shape }));
    const list = fc.array(object, { maxLength: 150, size: 'max' });
    const property = async (items) => {
      const channel = Readable.from(items).pipe(sw.spill.channel({ objectMode: true }));
      assert.deepEqual(await collect(channel), items);
    };
    await fc.assert(fc.asyncProperty(fc.array(list), property), { seed: 1, numRuns: 100 });
  });

  it('gives out what went in, at any budget and pace', async () => {
    const property = (setting, objectMode, late, count) =>
      under(setting, async ({ sw, next }) => {
        const channel = sw.spill.channel({ objectMode });
        const bytes = data.subarray(0, count * 700);
        const chunks = objectMode
          ? Array.from({ length: count }, (_, id) => ({ id, text: unevenText(next) }))
          : [...pieces(bytes, () => Math.floor(next() ** 8 * 300 * KiB))];
        const writing = writeAll(channel, chunks);
        if (late) await writing;
        const received = [];
        for await (const chunk of channel) {
          received.push(chunk);
          if (next() < 0.05) await new Promise(setImmediate);
        }
        await finished(channel);
        if (objectMode) assert.deepEqual(received, chunks);
        else assert(Buffer.concat(received).equals(bytes));
      });
    const count = fc.constantFrom(0, 1, 100, 5000);
    await fc.assert(fc.asyncProperty(settings, fc.boolean(), fc.boolean(), count, property), {
      seed: 5,
      numRuns: 40,
    });
  });

  it('works in a pipeline, and frees everything at its end', async () => {
    const sw = await sandbox().start(budget(MiB));
    const channel = sw.spill.channel();
    const received = await pipeline(Readable.from([data, 'é']), channel, buffer);
    assert(received.equals(Buffer.concat([data, Buffer.from('é')])));
    await finished(channel);
    assertFreed(sw);
  });

  it('passes a single item on at once', async () => {
    const sw = await sandbox().start();
    const channel = sw.spill.channel({ objectMode: true });
    const items = channel[Symbol.asyncIterator]();
    for (const item of [0, '', undefined, { a: 1 }]) {
      const next = items.next();
      channel.write(item);
      assert.deepEqual(await next, { done: false, value: item });
    }
  });

  it('lets a writer that heeds `write` reuse its buffer', async () => {
    const sw = await sandbox().start(budget(MiB));
    const channel = sw.spill.channel();
    const reused = Buffer.alloc(KiB);
    function* chunks() {
      for (const piece of pieces(data, () => KiB)) yield (piece.copy(reused), reused);
    }
    await writeAll(channel, chunks());
    assert((await buffer(channel)).equals(data));
  });

  it('takes one chunk of many times the budget within it, and frees disk as it is read', async () => {
    const sw = await sandbox().start(budget(MiB));
    const channel = sw.spill.channel();
    const peak = gauge(sw);
    channel.end(data);
    await until(() => (peak.look(), channel.writableFinished));
    assert(peak.bytes <= MiB && spilling(sw).diskBytes > 11 * MiB);
    let readBytes = 0;
    for await (const chunk of channel) {
      if ((readBytes += chunk.length) < 9 * MiB) continue;
      assert(spilling(sw).diskBytes <= 4 * MiB);
      break;
    }
  });

  it('goes on taking writes while the disk is busy, until memory runs out', async () => {
    const faulty = new FaultyDisk();
    const sw = await sandbox().start(budget(8 * MiB), { ports: { disk: faulty.disk } });
    const hold = faulty.hold('write', /./);
    const channel = sw.spill.channel();
    const writing = writeAll(
      channel,
      pieces(data, () => KiB),
    );
    await hold.reached;
    await until(() => sw.memory.usedBytes > 7 * MiB);
    assert(sw.memory.usedBytes <= 8 * MiB && !channel.writableFinished);
    hold.release();
    await writing;
    assert((await buffer(channel)).equals(data));
  });

  const quotas = { 'the quota': { max_total_size: 2 * MiB }, 'no spilling': { enable: false } };
  for (const [what, quota] of Object.entries(quotas)) {
    it(`holds the writer back at ${what}, until the reader has made room`, async () => {
      const sw = await sandbox().start(budget(MiB, quota));
      const channel = sw.spill.channel();
      channel.end(data);
      const diskBytes = (quota.max_total_size ?? 0) - 16 * KiB;
      await until(() => spilling(sw).diskBytes > diskBytes && sw.memory.usedBytes > 0.9 * MiB);
      assert(!channel.writableFinished);
      assert((await buffer(channel)).equals(data));
    });
  }

  it('touches no disk while the data fits, and gives its memory up while idle', async () => {
    const sw = await sandbox().start(budget(8 * MiB));
    const channel = sw.spill.channel({ objectMode: true });
    await writeAll(channel, rows(20_000, 10));
    await once(channel, 'readable');
    assert.equal(writtenBytes(sw), 0);
    await squeeze(sw, 0.99);
    assert.deepEqual(await collect(channel), [...rows(20_000, 10)]);
  });

  it('fails for an item that is more than data, unless it has a codec', async () => {
    const sw = await sandbox().start();
    const url = new URL('file:///a');
    const plain = sw.spill.channel({ objectMode: true }).end(url);
    await assert.rejects(finished(plain), failure('INVALID_REQUEST', /codec/));
    const codec = { encode: ({ href }) => Buffer.from(href), decode: (href) => new URL(href) };
    assert.deepEqual(await collect(sw.spill.channel({ objectMode: true, codec }).end(url)), [url]);
    assert.throws(() => sw.spill.channel({ codec }), failure('INVALID_REQUEST', /objectMode/));
  });

  for (const cause of ['its signal', 'destroy']) {
    it(`ends at ${cause}, and has freed everything when it says so`, async () => {
      const sw = await sandbox().start(budget(MiB));
      const controller = new AbortController();
      const channel = sw.spill.channel({ signal: controller.signal });
      channel.write(data);
      await until(() => spilling(sw).blobs > 0);
      const ending = finished(channel).catch((error) => error);
      const reason = new Error('enough');
      if (cause === 'destroy') channel.destroy(reason);
      else controller.abort(reason);
      assert.equal(await ending, reason);
      assertFreed(sw);
    });
  }

  it('ends with CLOSED when the system closes, also with nobody listening', async () => {
    const sw = await sandbox().start(budget(MiB));
    const [read, forgotten] = [sw.spill.channel(), sw.spill.channel()];
    forgotten.write(data);
    const reading = assert.rejects(buffer(read), failure('CLOSED'));
    await sw.close();
    await reading;
    assert(forgotten.destroyed);
  });
});
