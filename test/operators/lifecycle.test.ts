/** What sort, groupBy and join have in common. */
import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { createReadStream, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { FaultyDisk } from '../support/faulty-disk.js';
import { failure, filesUnder, nodesOf, until, useSandbox } from '../support/sandbox.js';
import { assertFreed, budget, byKey, collect, gauge, KiB, MiB, rows } from './support.js';
import { spilling, squeeze, untilFreed, writtenBytes } from './support.js';

const byId = (row) => row.id;
const keeping = { init: () => undefined, add: (_, row) => ({ ...row }), merge: (row) => row };

/** Each gives one result for each row. `rowOf` finds the row in it. */
const OPERATORS = {
  sort: {
    start: (sw, source, { key = byKey, ...rest } = {}) => sw.spill.sort(source, { key, ...rest }),
    rowOf: (row) => row,
  },
  groupBy: {
    start: (sw, source, options) => sw.spill.groupBy(source, { key: byId, ...keeping, ...options }),
    rowOf: ([, row]) => row,
  },
  join: {
    start: (sw, source, { key = byKey, ...rest } = {}) =>
      sw.spill.join([{ key: -1 }], source, { leftKey: key, rightKey: key, type: 'right', ...rest }),
    rowOf: ([, row]) => row,
  },
};

const COUNT = 12_000;
const source = (count = COUNT) => rows(count, 1e6);

/** Yields `items`, and stalls after `count` of them until `resume` is called. */
function stalling(items, count) {
  const stall = { reached: false, closed: false };
  const resumed = new Promise((resolve) => (stall.resume = resolve));
  stall.source = (async function* () {
    try {
      for (const item of items) {
        if (item.id === count) await ((stall.reached = true), resumed);
        yield item;
      }
    } finally {
      stall.closed = true;
    }
  })();
  return stall;
}

for (const [name, { start, rowOf }] of Object.entries(OPERATORS)) {
  const assertAll = (results, count = COUNT) =>
    assert.deepEqual(
      results.map(rowOf).sort((left, right) => left.id - right.id),
      [...source(count)],
    );

  describe(`${name}, as every operator`, () => {
    const sandbox = useSandbox();

    it('touches no disk while the data fits', async () => {
      const sw = await sandbox().start(budget(8 * MiB));
      assertAll(await collect(start(sw, source())));
      assert.equal(writtenBytes(sw), 0);
    });

    it('takes a source that reuses one object', async () => {
      const sw = await sandbox().start(budget(MiB));
      async function* reusing() {
        const reused = {};
        for (const row of source()) yield Object.assign(reused, row);
      }
      assertAll(await collect(start(sw, reusing())));
    });

    it('gives memory back while its source is slow', async () => {
      const sw = await sandbox().start(budget(4 * MiB));
      const stall = stalling(source(), 1500);
      const results = collect(start(sw, stall.source));
      await until(() => stall.reached);
      await squeeze(sw, 0.93);
      stall.resume();
      assertAll(await results);
    });

    for (const count of [1500, 30_000]) {
      it(`gives memory back while its consumer is slow, of ${count} rows`, async () => {
        const sw = await sandbox().start(budget(4 * MiB));
        const results = [];
        for await (const result of start(sw, source(count))) {
          if (results.push(result) % 10_000 === 1) await squeeze(sw, 0.92);
        }
        assertAll(results, count);
        assertFreed(sw);
      });
    }

    it('spills in blocks, not rows, beside a holder of 85%', async () => {
      const sw = await sandbox().start(budget(4 * MiB));
      sw.memory.reserve('holder').tryGrow(Math.floor(0.85 * 4 * MiB));
      const peak = gauge(sw);
      const stall = stalling(source(), COUNT - 1);
      const key = (row) => (peak.look(), row.id);
      const results = collect(start(sw, stall.source, { key }));
      await until(() => stall.reached);
      const { blobs } = spilling(sw);
      assert(blobs > 0 && blobs < COUNT / 20, `${blobs} blobs`);
      stall.resume();
      assertAll(await results);
      assert(peak.bytes <= 4 * MiB, `${peak.bytes} bytes`);
    });

    it('finishes beside the other operators in one small budget', async () => {
      const sw = await sandbox().start(budget(MiB));
      const others = Object.values(OPERATORS).map((other) => collect(other.start(sw, source())));
      const [results] = await Promise.all([collect(start(sw, source())), ...others]);
      assertAll(results);
      assertFreed(sw);
    });

    it('frees everything at a break', async () => {
      const sw = await sandbox().start(budget(MiB));
      for await (const result of start(sw, source())) {
        assert(result && spilling(sw).diskBytes > 0);
        break;
      }
      assertFreed(sw);
      assert(nodesOf(sw, 'IOWorker').every(({ details }) => details.descriptors === 0));
      assert(filesUnder(sandbox().spillRoot).every(({ size }) => size < KiB));
    });

    it("passes on the errors of the source and of the caller's functions as they are", async () => {
      const sw = await sandbox().start(budget(MiB));
      const error = new RangeError('mine');
      const fail = () => assert.fail(error);
      const late = (row) => (row.id === COUNT - 1 ? fail() : row.id);
      function* broken() {
        yield* source();
        fail();
      }
      async function* brokenLater() {
        yield* broken();
      }
      const stall = stalling(source(), -1);
      const codec = { encode: () => Buffer.alloc(100), decode: fail };
      for (const [items, options] of [
        [broken()],
        [brokenLater()],
        [stall.source, { key: late }],
        [source(), { codec }],
        [source(), { onProgress: fail }],
      ]) {
        await assert.rejects(collect(start(sw, items, options)), (thrown) => thrown === error);
        assertFreed(sw);
      }
      assert(stall.closed);
    });

    it('ends at its signal, though the source hangs', async () => {
      const sw = await sandbox().start(budget(MiB));
      const controller = new AbortController();
      const { signal } = controller;
      const stall = stalling(source(), COUNT - 1);
      const results = collect(start(sw, stall.source, { signal }));
      await until(() => stall.reached);
      controller.abort();
      await assert.rejects(results, (thrown) => thrown === signal.reason);
      assertFreed(sw);
      await assert.rejects(collect(start(sw, source(), { signal })), { name: 'AbortError' });
      assert.equal(getEventListeners(signal, 'abort').length, 0);
    });

    it('frees everything at its signal while nobody reads', async () => {
      const sw = await sandbox().start(budget(MiB));
      const controller = new AbortController();
      const results = start(sw, source(), { signal: controller.signal })[Symbol.asyncIterator]();
      await results.next();
      controller.abort();
      await untilFreed(sw);
      await assert.rejects(results.next(), { name: 'AbortError' });
      assert.equal((await results.next()).done, true);
    });

    it('ends with CLOSED when the system closes', async () => {
      const sw = await sandbox().start(budget(MiB));
      const unread = start(sw, source());
      const stall = stalling(source(1e9), -1);
      const ending = assert.rejects(collect(start(sw, stall.source)), failure('CLOSED'));
      await until(() => spilling(sw).diskBytes > 0);
      await sw.close();
      await ending;
      assert(stall.closed);
      assert.equal(sw.memory.usedBytes, 0);
      assert.deepEqual(filesUnder(sandbox().spillRoot), []);
      await assert.rejects(collect(unread), failure('CLOSED'));
      assert.throws(() => start(sw, []), failure('CLOSED'));
    });

    it('fails with the cause when the quota is used up or the disk fails', async () => {
      const faulty = new FaultyDisk();
      const config = budget(MiB, { max_total_size: 8 * MiB });
      const sw = await sandbox().start(config, { ports: { disk: faulty.disk } });
      await assert.rejects(
        collect(start(sw, source(1e9), { name: 'mine' })),
        failure('SPILL_LIMIT', /"mine".*max_total_size/),
      );
      faulty.fail('read', /./);
      await assert.rejects(collect(start(sw, source())), failure('IO_ERROR'));
      assertFreed(sw);
    });

    it('reports progress, and gives way to the event loop with a synchronous source', async () => {
      const sw = await sandbox().start();
      const reports = [];
      let turns = 0;
      function* untilThreeTurns() {
        for (let id = 0; turns < 3; id++) yield { id, key: id };
      }
      const results = collect(start(sw, untilThreeTurns(), { onProgress: (p) => reports.push(p) }));
      await until(() => ++turns === 3);
      const { length } = await results;
      const { received, ...last } = reports.pop();
      assert.deepEqual(last, { delivered: length, spilledBytes: 0, done: true });
      assert(received >= length && reports.length > 0 && reports.every(({ done }) => !done));
    });

    it('refuses what it cannot use', async () => {
      const sw = await sandbox().start();
      const refused = (pattern) => failure('INVALID_REQUEST', pattern);
      assert.throws(() => start(sw, [], { sginal: 1 }), refused(/unknown key "sginal"/));
      assert.throws(() => start(sw, null), refused(/source/));
      await assert.rejects(collect(start(sw, [{}], { key: () => ({}) })), refused(/key/));
      await assert.rejects(collect(start(sw, [{ url: new URL('a:b') }])), refused(/codec/));
      const results = start(sw, []);
      await collect(results);
      await assert.rejects(collect(results), refused(/once/));
    });
  });
}

describe('the sources and results of operators', () => {
  const sandbox = useSandbox();
  const itself = (item) => item;

  it('chain, and closing the last closes all', async () => {
    const sw = await sandbox().start(budget(MiB));
    const chain = () =>
      sw.spill.sort(OPERATORS.groupBy.start(sw, source()), { key: ([id]) => id, descending: true });
    assert.deepEqual((await collect(chain())).map(([, row]) => row).reverse(), [...source()]);
    const results = chain();
    const first = results.batches().next();
    await until(() => spilling(sw).diskBytes > 0);
    await Promise.all([results.close(), assert.rejects(first, failure('CLOSED'))]);
    await untilFreed(sw);
  });

  for (const [when, at] of [
    ['before its first item', -1],
    ['halfway', COUNT / 2],
  ]) {
    it(`fail the next operator when they are closed ${when}`, async () => {
      const sw = await sandbox().start(budget(MiB));
      const sorted = sw.spill.sort(source(), { key: byId, name: 'first' });
      const key = ({ id }) => void (id === at && sorted.close());
      const counts = sw.spill.groupBy(sorted, { key, ...keeping });
      if (at < 0) await sorted.close();
      await assert.rejects(collect(counts), failure('CLOSED', /"first" was closed while/));
      await untilFreed(sw);
    });
  }

  it('end as usual when they are closed after the last item or a break', async () => {
    const sw = await sandbox().start();
    for (const end of [collect, (items) => items.return()]) {
      const results = sw.spill.sort([2, 1], { key: itself });
      const items = results[Symbol.asyncIterator]();
      await end(items);
      await results.close();
      assert.equal((await items.next()).done, true);
    }
  });

  it('keep to the budget and their floors when many run at once', async () => {
    const sw = await sandbox().start(budget(8 * MiB));
    const peak = gauge(sw);
    const key = (row) => (peak.look(), row.key);
    await Promise.all(Array.from({ length: 12 }, () => collect(sw.spill.sort(source(), { key }))));
    assert(peak.bytes <= 8 * MiB + 12 * 128 * KiB, `${peak.bytes} bytes`);
  });

  it('share one slice of each turn of the event loop, and none is passed over', async () => {
    const sw = await sandbox().start();
    let turn = 0;
    const turnsOf = Array.from({ length: 20 }, () => new Set());
    // Any number of them may take their first steps within one slice.
    const readersIn = (one) => turnsOf.filter((turns) => [...turns].includes(one, 1)).length;
    function* untilAllHadThree(turns) {
      while (turnsOf.some(({ size }) => size < 3)) yield turns.add(turn).size;
    }
    const count = { key: itself, init: () => 0, add: (sum) => sum + 1, merge: (a, b) => a + b };
    const results = turnsOf.map((turns) =>
      collect(sw.spill.groupBy(untilAllHadThree(turns), count)),
    );
    await until(() => ++turn && turnsOf.every(({ size }) => size >= 3));
    await Promise.all(results);
    // A slice that began in one turn may end in the next.
    for (let one = 0; one < turn; one++) assert(readersIn(one) <= 2, `${readersIn(one)} in a turn`);
  });

  it('leave a stream that goes on by ticks its share beside a busy one', async () => {
    const sw = await sandbox().start();
    let written = 0;
    let turns = 0;
    function* untilWritten() {
      while (written < 5000) yield 0;
    }
    const busy = collect(sw.spill.groupBy(untilWritten(), { key: itself, ...keeping }));
    const channel = sw.spill.channel({ objectMode: true }).resume();
    const counting = until(() => ++turns && written === 5000);
    for (; written < 5000; written++) await new Promise((resolve) => channel.write(1, resolve));
    await Promise.all([busy, counting]);
    channel.destroy();
    assert(turns < 500, `${turns} turns`);
  });

  it('answer calls of next() that overlap in order', async () => {
    const sw = await sandbox().start();
    const results = sw.spill.sort([2, 1], { key: itself })[Symbol.asyncIterator]();
    const answers = await Promise.all([results.next(), results.next(), results.next()]);
    assert.deepEqual(answers.map(({ value }) => value).join(), '1,2,');
  });

  it('lose no line of a file that waits for its turn', async () => {
    const sw = await sandbox().start(budget(MiB));
    const path = `${sandbox().directory}/lines`;
    writeFileSync(path, '1\n2\n');
    const lines = createInterface({ input: createReadStream(path) });
    const pairs = sw.spill.join(lines, source(), { leftKey: Number, rightKey: byId });
    assert.equal((await collect(pairs)).length, 2);
  });

  it('report the error of a stream that waits for its turn, and destroy the other', async () => {
    const sw = await sandbox().start(budget(MiB));
    const missing = createReadStream(`${sandbox().directory}/missing`);
    const keys = { leftKey: itself, rightKey: byId };
    await assert.rejects(collect(sw.spill.join(missing, source(), keys)), { code: 'ENOENT' });
    const unread = new PassThrough();
    await assert.rejects(collect(sw.spill.join(unread, [null], keys)), TypeError);
    assert(unread.destroyed);
  });
});
