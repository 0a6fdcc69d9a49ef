import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isSafeToOpen } from '../../system/adapters/lmdb-check.js';
import { KiB, range } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';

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

/** The load on one data directory, over many processes, and what they have acknowledged. */
export class Rounds {
  /** The first id of each acknowledged round. */
  ids = [];
  /** The ids that acknowledged commits cover. */
  committed = [];

  constructor(sandbox, spawn) {
    this.sandbox = sandbox;
    this.spawn = spawn;
  }

  /** Starts a process that goes on with the next round. */
  begin({ config, ...ending }) {
    const input = { config: this.sandbox.config({ ...CONFIG, ...config }), ...SHAPE, ...ending };
    return this.spawn(LOAD, { ...input, firstRound: this.ids.length });
  }

  /** Takes note of what a process has acknowledged, once it has ended. */
  async record(child) {
    const { sandbox, ids, committed } = this;
    const firstRound = ids.length;
    for (const line of child.lines) {
      if (line.committed) committed.push(...line.committed);
      else if (line.id) ids[line.round] = line.id;
    }
    const index = join(sandbox.dataDir, 'index', 'data.mdb');
    if (ids.length > firstRound && existsSync(index)) assert(await isSafeToOpen(index));
  }

  /** The round that was under way may be stored too, and each queue has all of it or none. */
  async verify() {
    const { sandbox, ids, committed } = this;
    const system = await sandbox.start(CONFIG);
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
      sandbox.logs.filter(({ level }) => level !== 'info'),
      [],
    );
  }
}
