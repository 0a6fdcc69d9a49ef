import assert from 'node:assert/strict';
import { fill, KiB, MiB, numbersOf, range, segmentsOf, startQueue } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { failure, nodesOf, useSandbox } from '../support/sandbox.js';

const LIMIT_BYTES = 4 * MiB;
const SMALL_BUDGET = { memory: { limit: LIMIT_BYTES } };
const NUMBERS = range(2500);
const NONE = { wal: { mode: 'none' } };

const read = async (queue, options) => numbersOf(await readAll(queue, options));
const shardOf = (system) => nodesOf(system, 'QueueShard')[0].details;

describe('a backlog above the memory budget', () => {
  const sandbox = useSandbox();

  for (const storage of ['memory', 'disk']) {
    for (const mode of ['write', 'fsync', 'none']) {
      it(`comes back whole with storage ${storage} and wal.mode ${mode}`, async () => {
        const options = { storage, wal: { mode } };
        const { system, queue, restart } = await startQueue(sandbox(), options, SMALL_BUDGET);
        await fill(queue, NUMBERS, 8 * KiB, 25);
        const { ramBytes, spilledBytes } = shardOf(system);
        assert(ramBytes < 1.25 * LIMIT_BYTES, `${ramBytes} bytes in RAM`);
        assert.equal(spilledBytes > 3 * LIMIT_BYTES, mode === 'none');
        assert.equal(segmentsOf(sandbox()).length === 0, mode === 'none');
        assert.deepEqual(await Promise.all([read(queue), read(queue)]), [NUMBERS, NUMBERS]);
        assert.deepEqual(await read((await restart()).queue), mode === 'none' ? [] : NUMBERS);
      });
    }
  }

  for (const spilling of [{ max_total_size: '4MiB' }, { enable: false }]) {
    it(`is refused in wal.mode none with spilling ${JSON.stringify(spilling)}`, async () => {
      const { system, queue } = await startQueue(sandbox(), NONE, { ...SMALL_BUDGET, spilling });
      await assert.rejects(fill(queue, NUMBERS, 8 * KiB), failure('SPILL_LIMIT', /spilling\./));
      const { messages } = await queue.stats();
      assert(messages > 300 && messages < 1200, `${messages} messages`);
      assert.deepEqual(await read(queue), range(messages));

      await queue.purge();
      assert.equal(shardOf(system).spilledBytes, 0);
      await fill(queue, range(300), 8 * KiB);
      assert.deepEqual(await read(queue), range(300));
    });
  }
});

describe('a change of wal.mode', () => {
  const sandbox = useSandbox();

  it('keeps what was durable, and gives out no id twice', async () => {
    let running = await startQueue(sandbox());
    let lastId = 0;
    const durable = [];
    const cursors = [];
    for (const [number, mode] of ['write', 'none', 'fsync', 'none', 'none', 'write'].entries()) {
      running = await running.restart({ wal: { mode } });
      const [{ id }] = await fill(running.queue, [number], MiB);
      assert(id > lastId);
      lastId = id;
      assert.deepEqual(await read(running.queue), [...durable, number]);
      for (const from of cursors)
        assert.equal((await read(running.queue, { from })).at(-1), number);
      cursors.push((await running.queue.subscribe({ from: 'end' }).poll()).cursor);
      if (mode !== 'none') durable.push(number);
    }
  });

  it('keeps a purge that was made in wal.mode none', async () => {
    const first = await startQueue(sandbox());
    await fill(first.queue, range(3), MiB, 1);
    const second = await first.restart(NONE);
    await fill(second.queue, [3], 4);
    await second.queue.purge();
    const third = await second.restart({ wal: { mode: 'write' } });
    await fill(third.queue, [4], 4);
    assert.deepEqual(await read((await third.restart()).queue), [4]);
  });
});
