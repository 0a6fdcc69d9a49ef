import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import { Rounds } from '../crash/rounds.js';
import { useChildren } from '../support/child.js';
import { removeIndex } from '../support/queues.js';
import { Random } from '../support/random.js';
import { filesUnder, inSandbox } from '../support/sandbox.js';

/** `npm run kills` asks for 500. */
const KILLS = Number(process.env.KILLS ?? 8);
const DEATHS_PER_DIRECTORY = 20;
const TIMEOUT_PER_DEATH_MS = 30_000;

describe('a process that dies at a random moment', () => {
  const spawn = useChildren();
  const random = new Random(Number(process.env.CRASH_SEED ?? 1));

  /** Calls `die` so many times, and checks the data after some and after the last. */
  async function repeat(test, deaths, die) {
    test.timeout(deaths * TIMEOUT_PER_DEATH_MS);
    const totals = { deaths, inStart: 0, inCompaction: 0, rounds: 0, committed: 0 };
    for (let left = deaths; left > 0; left -= DEATHS_PER_DIRECTORY) {
      await inSandbox(async (sandbox) => {
        const rounds = new Rounds(sandbox, spawn);
        for (let death = 0; death < Math.min(left, DEATHS_PER_DIRECTORY); death++) {
          const config = { wal: { mode: random.pick(['write', 'write', 'fsync']) } };
          const child = await die((ending) => rounds.begin({ config, announce: true, ...ending }));
          await rounds.record(child);
          if (!child.lines.some(({ started }) => started)) totals.inStart += 1;
          else if (filesUnder(sandbox.dataDir).some(({ path }) => path.endsWith('.seg.tmp')))
            totals.inCompaction += 1;
          if (random.chance(0.1)) await rounds.verify();
          if (random.chance(0.05) && rounds.ids.length > 0)
            await rounds.verify().then(() => removeIndex(sandbox));
        }
        await rounds.verify();
        totals.rounds += rounds.ids.length;
        totals.committed += rounds.committed.length;
      });
    }
    test.test.title += ` ${JSON.stringify(totals)}`;
  }

  it('loses nothing to SIGKILL', function () {
    return repeat(this, KILLS, async (begin) => {
      const child = begin({});
      await child.line(random.pick([1, 2, random.int(3, 120), random.int(3, 120)]));
      // Nothing is waited for here: the pause only moves the kill off the moment of a line.
      await delay(random.skewed(100));
      assert.equal(await child.kill(), 'SIGKILL', child.stderr);
      assert.equal(child.stderr, '');
      return child;
    });
  });

  for (const [endBy, status, stderr] of [
    ['exit', 0, /^$/],
    ['exception', 1, /thrown by the host/],
  ]) {
    it(`loses nothing, and does not hang, at the host's ${endBy}`, function () {
      return repeat(this, Math.max(2, Math.ceil(KILLS / 20)), async (begin) => {
        const child = begin({ endBy, endAfterMs: random.int(0, 600) });
        assert.equal(await child.ended, status, child.stderr);
        assert.match(child.stderr, stderr);
        return child;
      });
    });
  }
});
