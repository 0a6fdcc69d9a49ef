import assert from 'node:assert/strict';
import { Program } from '../system/program.js';

const SEEDS = 120;
const REACHED = [
  ...['segment rotation', 'checkpoint', 'key run', 'key merge', 'compaction', 'segment deleted'],
  ...['spill part', 'reserve given up', 'torn tail cut', 'duplicate', 'commit'],
  ...['partitions revoked (rebalance)', 'stale commit tried', 'backup restored'],
].map((path) => `path: ${path}`);
const FAULTS = [
  ...['torn write', 'short transfer', 'failed sync', 'full disk', 'slow operation', 'lost index'],
  ...['power loss meets unsynced data', 'power loss drops a directory change', 'kill in recovery'],
  ...['crash of QueueShard', 'crash of ConsumerGroup', 'clock steps back', 'clock steps forward'],
].map((fault) => `fault: ${fault}`);

/** In a process of its own, since it loads the code with smaller limits. */
async function simulate(from, seeds) {
  const script = ['test/simulation/main.ts', '--json', `--from=${from}`, `--seeds=${seeds}`];
  const { status, stdout, stderr } = await new Program(['--import', 'tsx', ...script]).ended;
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

describe('the simulation', () => {
  let run;

  it(`finds no broken promise in ${SEEDS} seeds, which reach every path and fault`, async () => {
    run = await simulate(1, SEEDS);
    const unreached = [...REACHED, ...FAULTS].filter((event) => !run.coverage[event]);
    assert.deepEqual(unreached, []);
  });

  it('replays a seed exactly, whatever ran before it', async () => {
    run ??= await simulate(1, SEEDS);
    const { hashes } = await simulate(SEEDS - 9, 10);
    assert.deepEqual(Object.values(hashes), Object.values(run.hashes).slice(-10));
    assert.equal(new Set(Object.values(run.hashes)).size, SEEDS);
  });
});
