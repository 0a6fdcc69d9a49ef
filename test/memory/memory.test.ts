import assert from 'node:assert/strict';
import { Ledger } from '../../actors/memory/ledger.js';
import { memoryController } from '../../actors/memory/memory-controller.js';
import { Rig } from '../runtime/rig.js';
import { crashActor } from '../support/crash.js';
import { HostActor } from '../support/host-actor.js';
import { ManualClock } from '../support/manual-clock.js';
import { failure, nodesOf, useSandbox } from '../support/sandbox.js';

/** A hundredth of the limit. */
const PERCENT = 32 * 1024;
const LIMIT = 100 * PERCENT;
const USEFUL = LIMIT / 32;

describe('memory', () => {
  const sandbox = useSandbox();
  let sw, clock;
  beforeEach(async () => {
    clock = new ManualClock();
    sw = await sandbox().start({ memory: { limit: LIMIT } }, { ports: { clock } });
  });

  const details = () => nodesOf(sw, 'MemoryController')[0].details;

  async function zone() {
    await clock.advance(0);
    return details().zone;
  }

  /** A holder that notes in `asked` what it is asked for, and gives it if it is `willing`. */
  function holder(percent, { willing = false } = {}) {
    const asked = [];
    const reservation = sw.memory.reserve('holder', (bytes) => {
      asked.push(bytes);
      if (willing) reservation.shrink(bytes);
    });
    assert(reservation.tryGrow(percent * PERCENT));
    return Object.assign(reservation, { asked });
  }

  describe('zones', () => {
    it('turn yellow at 80% and green at 50%', async () => {
      const reservation = holder(0);
      const zones = [];
      for (const bytes of [80 * PERCENT - 1, 80 * PERCENT, 50 * PERCENT + 1, 50 * PERCENT]) {
        if (bytes > reservation.bytes) reservation.tryGrow(bytes - reservation.bytes);
        else reservation.shrink(reservation.bytes - bytes);
        zones.push(await zone());
      }
      assert.deepEqual(zones, ['green', 'yellow', 'yellow', 'green']);
    });

    it('follow a reload, and keep a gap below a low spilling_percent', async () => {
      const reservation = holder(40, { willing: true });
      await sw.reload(sandbox().config({ memory: { limit: LIMIT, spilling_percent: 40 } }));
      assert.deepEqual([await zone(), reservation.bytes], ['green', 30 * PERCENT]);
    });
  });

  describe('pressure', () => {
    it('brings the largest holders down to equal shares, and spares a small one', async () => {
      const holders = [45, 30, 10].map((percent) => holder(percent, { willing: true }));
      assert.equal(await zone(), 'green');
      const asked = holders.map((one) => one.asked);
      assert.deepEqual(asked, [[25 * PERCENT], [10 * PERCENT], []]);
    });

    it('asks for a useful size, again every 100 ms until the zone ends', async () => {
      const [large, small] = [holder(60), holder(26)];
      await clock.advance(100);
      assert.deepEqual(small.asked, [USEFUL, USEFUL]);
      large.close();
      await clock.advance(1000);
      assert.deepEqual(small.asked, [USEFUL, USEFUL]);
    });

    it('does not make a newcomer spill each row beside a holder of 85%', async () => {
      sw.memory.reserve('stubborn').tryGrow(85 * PERCENT);
      const newcomer = holder(0, { willing: true });
      const rows = (async () => {
        for (let row = 0; row < 2000; row++) await newcomer.grow(1024);
      })();
      let done = false;
      rows.finally(() => (done = true));
      while (!done) await clock.advance(100);
      await rows;
      assert(newcomer.asked.length > 0 && newcomer.asked.every((bytes) => bytes >= USEFUL));
    });

    it('does not call a callback again until it has ended', async () => {
      const ends = [];
      sw.memory.reserve('slow', () => new Promise((end) => ends.push(end))).tryGrow(90 * PERCENT);
      await clock.advance(1000);
      assert.equal(ends.length, 1);
      ends[0]();
      await clock.advance(100);
      assert.equal(ends.length, 2);
    });

    for (const [kind, onPressure] of Object.entries({
      throws: () => assert.fail('no'),
      rejects: () => Promise.reject(new Error('no')),
      'throws what has no string form': () => Promise.reject(Object.create(null)),
    })) {
      it(`logs a callback that ${kind}, and asks again`, async () => {
        sw.memory.reserve('faulty', onPressure).tryGrow(90 * PERCENT);
        await clock.advance(100);
        const logged = sandbox().logs.map(({ level, holder: name }) => `${level} ${name}`);
        assert.deepEqual(logged, ['warn faulty', 'warn faulty']);
      });
    }
  });

  describe('a reservation', () => {
    it('counts what it holds, up to the limit exactly', () => {
      {
        using reservation = holder(100);
        assert.equal(reservation.tryGrow(1), false);
        reservation.shrink(5);
        assert.deepEqual([reservation.bytes, sw.memory.usedBytes], [LIMIT - 5, LIMIT - 5]);
      }
      assert.equal(sw.memory.usedBytes, 0);
    });

    it('refuses bad sizes, and use after closing', async () => {
      const reservation = holder(1);
      for (const bytes of [-1, 0.5, NaN, Infinity, '1', undefined]) {
        assert.throws(() => reservation.tryGrow(bytes), failure('INVALID_REQUEST'));
        assert.throws(() => reservation.shrink(bytes), failure('INVALID_REQUEST'));
        await assert.rejects(reservation.grow(bytes), failure('INVALID_REQUEST'));
      }
      assert.throws(
        () => reservation.shrink(PERCENT + 1),
        failure('INVALID_REQUEST', /holds only/),
      );
      await assert.rejects(reservation.grow(LIMIT + 1), {
        code: 'OUT_OF_MEMORY',
        retryable: false,
      });
      reservation.close();
      reservation.shrink(PERCENT);
      await assert.rejects(reservation.grow(1), failure('CLOSED'));
      assert.equal(sw.memory.usedBytes, 0);
    });

    it('waits while others make room', async () => {
      const [other, waiter] = [holder(70, { willing: true }), holder(0)];
      await waiter.grow(40 * PERCENT);
      assert.deepEqual([other.bytes, waiter.bytes], [10 * PERCENT, 40 * PERCENT]);
    });

    it('is granted as soon as it fits, also behind a larger one', async () => {
      const other = holder(100);
      holder(0)
        .grow(90 * PERCENT)
        .catch(failure('CLOSED'));
      await clock.advance(0);
      const small = holder(0);
      small.grow(PERCENT);
      await clock.advance(0);
      other.shrink(PERCENT);
      await clock.advance(0);
      assert.equal(small.bytes, PERCENT);
    });

    it('fails after 5 s, or when it or the system closes', async () => {
      holder(100);
      const codes = [];
      const wait = (one) => (one.grow(1).catch(({ code }) => codes.push(code)), one);
      wait(holder(0));
      const closing = wait(holder(0));
      await clock.advance(1000);
      closing.close();
      await clock.advance(3999);
      assert.deepEqual(codes, ['CLOSED']);
      wait(holder(0));
      await clock.advance(100);
      await sw.close();
      assert.deepEqual(codes, ['CLOSED', 'OUT_OF_MEMORY', 'CLOSED']);
    });

    it('lets two holders finish that fill the budget and need memory to spill', async () => {
      const store = sw.spill.open('rows');
      const row = Buffer.alloc(PERCENT);
      let spills = 0;
      async function operate() {
        using reservation = sw.memory.reserve('operator', async (bytes) => {
          await store.put(spills++, row);
          reservation.shrink(bytes);
        });
        for (let rows = 0; rows < 300; rows++) await reservation.grow(row.length);
      }
      let done = false;
      const both = Promise.all([operate(), operate()]).finally(() => (done = true));
      while (!done) await clock.advance(details().reservationsWaiting > 0 ? 1 : 0);
      await both;
      assert(spills > 0 && spills < 100, `${spills} spills`);
    });
  });

  describe('raw events', () => {
    let host;
    beforeEach(() => void (host = new HostActor()));
    afterEach(() => host.stop());
    const ask = (type, bytes) => host.ask(sw.refs.memory, { type, holder: 'raw', bytes });

    it('reserve and release', async () => {
      const replies = [await ask('reserve', 10), await ask('reserve', 5), await ask('release', 3)];
      failure('INVALID_REQUEST', /holds 12 bytes/)((await ask('release', 13)).error);
      replies.push(await ask('release'));
      const held = replies.map(({ type, heldBytes }) => `${type} ${heldBytes}`);
      assert.deepEqual(held, ['reserved 10', 'reserved 15', 'released 12', 'released 0']);
    });

    it('cancel the reservations that wait when they release everything', async () => {
      const other = sw.memory.reserve('other');
      await other.grow(80 * PERCENT);
      const [waiting, released] = await Promise.all([ask('reserve', 50 * PERCENT), ask('release')]);
      assert.deepEqual([waiting.error.code, released.heldBytes], ['CLOSED', 0]);
      const { error } = await ask('reserve', 2 * LIMIT);
      failure('OUT_OF_MEMORY', /2.5 MiB of it by "other"/)(error);
      other.close();
      await clock.advance(200);
      assert.equal(sw.memory.usedBytes, 0);
      assert.equal((await ask('reserve', 7)).heldBytes, 7);
    });

    it('send pressure, also after the controller has crashed', async () => {
      await ask('reserve', 90 * PERCENT);
      await clock.advance(0);
      crashActor(sw, 'spillway/memory');
      await clock.advance(10);
      const pressure = { type: 'pressure', holder: 'raw', bytes: 40 * PERCENT };
      assert.deepEqual(host.notices, [pressure, pressure]);
      assert.equal((await ask('release', 40 * PERCENT)).heldBytes, 50 * PERCENT);
      assert.equal(await zone(), 'green');
    });

    it('leave nothing behind for a holder that got nothing', async () => {
      const rig = new Rig();
      const ledger = new Ledger(() => ({ limitBytes: 100, spillingPercent: 80 }), rig.clock);
      const controller = rig.runtime.spawn(rig.runtime.root, memoryController(ledger));
      ledger.open('full').add(100);
      const reserve = (bytes) =>
        host.ask(rig.runtime.nactRef(controller), { type: 'reserve', holder: `h${bytes}`, bytes });
      const replies = Promise.all([0, 1, 101].map(reserve));
      await rig.clock.advance(5000);
      const types = (await replies).map(({ type }) => type);
      assert.deepEqual([types, ledger.accounts.size], [['reserved', 'failed', 'failed'], 1]);
      await rig.runtime.stop(rig.runtime.root);
    });
  });
});
