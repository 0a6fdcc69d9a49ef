import assert from 'node:assert/strict';
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { useChildren } from '../support/child.js';
import { oneQueue, range, startQueue } from '../support/queues.js';
import { useSandbox } from '../support/sandbox.js';

const RUNS = Number(process.env.DAMAGE_RUNS ?? 60);
const SEED = Number(process.env.CRASH_SEED ?? 1);
const SCRIPT = new URL('children/damaged-index.js', import.meta.url);
const PAGE_BYTES = 4096;
const KEYS = 2000;
const ROUNDS = 3;
const OPTIONS = { deduplication_mode: 'keep_latest', poll_max_batch: KEYS };

/** Most bytes are values, which have checksums. The flips favour the pages that LMDB follows. */
function damages(index) {
  const pages = range(index.length / PAGE_BYTES, 0).map((page) => page * PAGE_BYTES);
  const isMeta = (start) => start < 2 * PAGE_BYTES;
  const isTree = (start) => !isMeta(start) && [1, 2].includes(index.readUInt16LE(start + 18));
  const within = (starts, min, max) =>
    fc
      .tuple(fc.constantFrom(...starts), fc.integer({ min, max }))
      .map(([start, offset]) => start + offset);
  const anywhere = fc.nat(index.length - 1);
  const structure = fc.oneof(
    within(pages.filter(isMeta), 0, 170),
    within(pages, 0, 24),
    within(pages.filter(isTree), 0, 60),
    within(pages.filter(isTree), 2500, PAGE_BYTES - 1),
  );
  const damage = fc.oneof(
    fc.record({ kind: fc.constantFrom('truncate', 'zeros', 'garbage'), offset: anywhere }),
    fc.record({ kind: fc.constant('flip'), offset: anywhere, bit: fc.nat(7) }),
    {
      weight: 4,
      arbitrary: fc.record({ kind: fc.constant('flip'), offset: structure, bit: fc.nat(7) }),
    },
  );
  const emptied = { kind: 'truncate', offset: 0 };
  return [emptied, ...fc.sample(fc.noBias(damage), { seed: SEED, numRuns: RUNS })];
}

describe('a damaged index', () => {
  const sandbox = useSandbox();
  const spawn = useChildren();

  it('kills no process, and loses no message and no key', async function () {
    this.timeout(1000 * RUNS);
    let running = await startQueue(sandbox(), OPTIONS);
    const latest = new Map();
    for (const round of range(ROUNDS)) {
      const keys = range(KEYS).filter((key) => key % (round + 1) === 0);
      for (const key of keys) latest.set(key, round * KEYS + key);
      await running.queue.publishBatch(
        keys.map((key) => ({ payload: latest.get(key), deduplicationKey: `k${key}` })),
      );
      running = await running.restart();
    }
    await running.system.close();
    const healthy = join(sandbox().directory, 'healthy');
    renameSync(sandbox().dataDir, healthy);

    const all = damages(readFileSync(join(healthy, 'index', 'data.mdb')));
    const config = sandbox().config(oneQueue(OPTIONS));
    const child = spawn(SCRIPT, { config, healthy, damages: all, keys: KEYS });
    const end = await child.ended;
    assert.equal(end, 0, `${end} at ${JSON.stringify(all[child.lines.length])}: ${child.stderr}`);
    const sum = [...latest.values()].reduce((total, one) => total + one);
    all.forEach((damage, index) =>
      assert.deepEqual(
        { damage, ...child.lines[index] },
        { damage, sum, messages: KEYS + 1, duplicates: KEYS },
      ),
    );
  });
});
