import assert from 'node:assert/strict';
import { READ_SLOTS } from '../../protocols/limits.js';
import { openLmdbIndex } from '../../system/adapters/lmdb-index.js';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { fill, KiB, MiB, numbersOf, range, removeIndex, startQueue } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { failure, until, useSandbox } from '../support/sandbox.js';

const LIMIT_BYTES = 8 * MiB;

/** Makes reads of segments slow, and notes the most memory that is in use meanwhile. */
function watchReads(faulty, system) {
  const seen = { mostBytes: 0 };
  faulty.on('read', /\.seg$/, async (real, ...args) => {
    for (let turn = 0; turn < 50; turn++) await new Promise(setImmediate);
    seen.mostBytes = Math.max(seen.mostBytes, system.memory.usedBytes);
    return real(...args);
  });
  return seen;
}

describe('a rebuild of the index', () => {
  const sandbox = useSandbox();

  for (const [queues, messages] of [
    [1, 640],
    [40, 20],
  ]) {
    it(`keeps to the memory budget with ${queues} queues of ${messages} large messages`, async () => {
      const config = { memory: { limit: LIMIT_BYTES }, queues: ['first'] };
      const names = range(queues).map((number) => `q${number}`);
      const all = { ...config, queues: ['first', ...names] };
      const before = await sandbox().start(all);
      for (const name of names) await fill(before.queue(name), range(messages), 64 * KiB, 1);
      await before.close();
      removeIndex(sandbox());

      // Queues that a reload adds recover as at a start, and can be watched meanwhile.
      const faulty = new FaultyDisk();
      const system = await sandbox().start(config, { ports: { disk: faulty.disk } });
      const seen = watchReads(faulty, system);
      await system.reload(sandbox().config(all));
      const { mostBytes } = seen;
      assert(mostBytes > MiB && mostBytes < LIMIT_BYTES + READ_SLOTS * MiB, `${mostBytes} bytes`);
      assert.deepEqual(numbersOf(await readAll(system.queue(names.at(-1)))), range(messages));
    });
  }

  it('goes on after more crashes in its midst than there are places to replay', async () => {
    const faulty = new FaultyDisk();
    const { system, queue } = await startQueue(sandbox(), {}, {}, { disk: faulty.disk });
    await fill(queue, [7], 4);
    let crashes = 0;
    const crash = () => (crashes++, crashActor(system, 'spillway/core-1/q'));
    faulty.on('read', /\.seg$/, (real, file, into, position) => {
      if (position > 0 && crashes <= READ_SLOTS) crash();
      return real(file, into, position);
    });
    crash();
    await until(() => crashes > READ_SLOTS, { pauseMs: 5 });
    assert.deepEqual(numbersOf(await readAll(queue)), [7]);
  });
});

describe('a small budget', () => {
  const sandbox = useSandbox();
  const memory = { limit: LIMIT_BYTES };

  it('holds while many queues read a large message at once', async () => {
    const queues = range(60).map((number) => `q${number}`);
    const before = await sandbox().start({ memory, queues });
    for (const name of queues) await fill(before.queue(name), [7], MiB);
    await before.close();
    const faulty = new FaultyDisk();
    const system = await sandbox().start({ memory, queues }, { ports: { disk: faulty.disk } });
    const seen = watchReads(faulty, system);
    const polls = queues.map((name) => system.queue(name).subscribe({ minBatch: 1 }).poll());
    for (const { messages } of await Promise.all(polls)) assert.deepEqual(numbersOf(messages), [7]);
    assert(seen.mostBytes < 4 * LIMIT_BYTES, `${seen.mostBytes} bytes`);
  });

  it('reads a backlog about once to count the lag of many filtered groups', async () => {
    const faulty = new FaultyDisk();
    const { queue } = await startQueue(sandbox(), {}, { memory }, { disk: faulty.disk });
    const keys = range(20).map((number) => `key-${number}`);
    const batch = keys.map((routingKey) => ({ payload: Buffer.alloc(4 * KiB), routingKey }));
    await queue.publishBatch(batch);
    await Promise.all(
      keys.map(async (routingKey) => {
        await using member = queue.joinGroup(routingKey, { routingKey });
        await until(() => member.partitions.length > 0);
      }),
    );
    let readBytes = 0;
    faulty.on('read', /\.seg$/, (real, file, into, position) => {
      readBytes += into.length;
      return real(file, into, position);
    });
    for (let count = 1; count < 400; count++) await queue.publishBatch(batch);
    const first = queue.stats();
    await until(() => readBytes > 4 * MiB);
    const [{ bytes, groups }] = await Promise.all([first, queue.stats()]);
    for (const key of keys) assert.equal(groups[key].lag, 400);
    assert(readBytes < 5 * bytes, `${readBytes} bytes read of ${bytes}`);
  });

  it('keeps the Bloom filters of small runs of keys when not all fit', async () => {
    const runs = new Map();
    const note = (key) => {
      const [, name, page] = /(.*)\/p(\w{6})$/.exec(key) ?? [];
      if (!name) return;
      const { reads = 0, lastPage = 0 } = runs.get(name) ?? {};
      runs.set(name, { reads: reads + 1, lastPage: Math.max(lastPage, parseInt(page, 36)) });
    };
    const openIndex = async (directory) => {
      const index = await openLmdbIndex(directory);
      const get = index.get.bind(index);
      return Object.assign(index, { get: (key) => (note(key), get(key)) });
    };
    const { queue } = await startQueue(
      sandbox(),
      {},
      { memory: { limit: 3 * MiB } },
      { openIndex },
    );
    const keyed = (number) => ({ payload: '', deduplicationKey: `${number}` });
    for (let from = 0; from < 800_000; from += 1000)
      await queue.publishBatch(range(1000, from).map(keyed));
    const readsOf = (small) =>
      [...runs.values()].reduce(
        (sum, run) => sum + (run.lastPage < 100 === small ? run.reads : 0),
        0,
      );
    assert(readsOf(false) > 40_000, 'all filters fit');
    assert(readsOf(true) < 120_000, `${readsOf(true)} pages of small runs were read`);
    for (const number of range(40))
      await assert.rejects(queue.publish(keyed(number * 20_000)), failure('DUPLICATE'));
  });
});
