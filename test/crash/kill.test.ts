import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { isSafeToOpen } from '../../system/adapters/lmdb-check.js';
import { useChildren } from '../support/child.js';
import { KiB, range, removeIndex } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { useSandbox } from '../support/sandbox.js';

const SEED = Number(process.env.CRASH_SEED ?? 1);
const LOAD = new URL('children/load.js', import.meta.url);
const SHAPE = { batchSize: 40, keys: 10, paddingBytes: 40 * KiB };
const RING_MESSAGES = 30;

const CONFIG = {
  memory: { limit: '4MiB' },
  orchestrator: { rebalance_timeout: 0.001 },
  queues: [
    { name: 'log', deduplication_mode: 'extended' },
    { name: 'latest', deduplication_mode: 'keep_latest' },
    {
      name: 'ring',
      retention: { max_bytes: RING_MESSAGES * (SHAPE.paddingBytes + 100), overflow: 'drop_oldest' },
    },
  ].map((queue) => ({ ...queue, poll_batch_timeout: 0, poll_max_batch: 10_000 })),
};

const randomInts = (count, max) =>
  fc.sample(fc.noBias(fc.integer({ min: 1, max })), { seed: SEED, numRuns: count });

describe('a process that dies under load', () => {
  const sandbox = useSandbox();
  const spawn = useChildren();
  /** The first id of each acknowledged round. */
  let ids;
  /** The ids that acknowledged commits cover. */
  let committed;
  beforeEach(() => void ([ids, committed] = [[], []]));

  /** Runs the load until it ends by itself, or until `killAtLine` acknowledgements. */
  async function runLoad({ killAtLine, config, ...ending }) {
    const firstRound = ids.length;
    const input = { config: sandbox().config({ ...CONFIG, ...config }), firstRound };
    const child = spawn(LOAD, { ...input, ...SHAPE, ...ending });
    if (killAtLine) await child.line(killAtLine).then(() => child.kill());
    assert.equal(await child.ended, ending.exitAtPut ? 0 : 'SIGKILL', child.stderr);
    assert.equal(child.stderr, '');
    for (const line of child.lines) {
      if (line.committed) committed.push(...line.committed);
      else ids[line.round] = line.id;
    }
    const index = join(sandbox().dataDir, 'index', 'data.mdb');
    if (ids.length > firstRound && existsSync(index)) assert(await isSafeToOpen(index));
  }

  /** The round that was under way may be stored too, and each queue has all of it or none. */
  async function verify() {
    const system = await sandbox().start(CONFIG);
    const roundsIn = async (name) =>
      (await readPayloads(system.queue(name))).map((one) => one.round);
    const assertLastRounds = (rounds, count) => {
      const end = rounds.at(-1) === ids.length ? ids.length + 1 : ids.length;
      assert.deepEqual(rounds, range(end).slice(-count));
    };

    const logged = await readAll(system.queue('log'));
    const firsts = logged.filter((_, index) => index % SHAPE.batchSize === 0);
    assert.equal(logged.length, firsts.length * SHAPE.batchSize);
    assertLastRounds(
      firsts.map(({ payload }) => payload),
      Infinity,
    );
    assert.deepEqual(
      firsts.slice(0, ids.length).map(({ id }) => id),
      ids,
    );
    const { lag = 0 } = (await system.queue('log').stats()).groups.readers ?? {};
    assert.equal(new Set(committed).size, committed.length);
    assert(lag <= logged.length - committed.length);
    const again = logged.map(({ payload, deduplicationKey }) => ({ payload, deduplicationKey }));
    const results = await system.queue('log').publishBatch(again);
    assert(results.every(({ id, duplicate }, index) => duplicate && id === logged[index].id));

    assertLastRounds(await roundsIn('latest'), SHAPE.keys);
    // This queue has no deduplication, so a round that was sent again is there twice.
    const ring = await roundsIn('ring');
    assertLastRounds([...new Set(ring)], new Set(ring).size || 1);
    assert(ring.length >= Math.min(RING_MESSAGES, ids.length) && ring.length <= RING_MESSAGES);
    await system.close();
    assert.deepEqual(
      sandbox().logs.filter(({ level }) => level !== 'info'),
      [],
    );
  }

  it('loses nothing in 50 kills while it creates, recovers, trims and compacts', async function () {
    this.timeout(180_000);
    const moments = randomInts(50, 90);
    for (const [kill, moment] of moments.entries()) {
      if (kill < 10) await runLoad({ killAtChange: 1 + (moment % 12) + kill });
      else if (kill % 4 === 0) await runLoad({ killAtLine: moment });
      else await runLoad({ killAtChange: moment });
      if (kill % 17 === 16) removeIndex(sandbox());
      if (kill % 10 === 9) await verify();
    }
    assert(ids.length > 300 && committed.length > 0, `only ${ids.length} rounds`);
  });

  it('loses nothing in fsync mode', async () => {
    for (const killAtLine of randomInts(2, 60)) {
      await runLoad({ killAtLine, config: { wal: { mode: 'fsync' } } });
    }
    await verify();
  });

  it('ends at process.exit(), also while the index is being written', async () => {
    for (const exitTurns of [1, 2, 4, 8]) await runLoad({ exitAtPut: 2, exitTurns });
    await verify();
  });

  it('gives out no id twice in wal.mode none', async () => {
    const config = { wal: { mode: 'none' } };
    for (const killAtLine of [20, 20]) await runLoad({ killAtLine, config });
    assert(ids.every((id, round) => round === 0 || id > ids[round - 1]));
  });
});
