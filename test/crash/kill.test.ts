import assert from 'node:assert/strict';
import fc from 'fast-check';
import { useChildren } from '../support/child.js';
import { removeIndex } from '../support/queues.js';
import { useSandbox } from '../support/sandbox.js';
import { Rounds } from './rounds.js';

const SEED = Number(process.env.CRASH_SEED ?? 1);

const randomInts = (count, max) =>
  fc.sample(fc.noBias(fc.integer({ min: 1, max })), { seed: SEED, numRuns: count });

describe('a process that dies under load', () => {
  const sandbox = useSandbox();
  const spawn = useChildren();
  let rounds;
  beforeEach(() => void (rounds = new Rounds(sandbox(), spawn)));

  /** Runs the load until it ends by itself, or until `killAtLine` acknowledgements. */
  async function runLoad({ killAtLine, ...options }) {
    const child = rounds.begin(options);
    if (killAtLine) await child.line(killAtLine).then(() => child.kill());
    assert.equal(await child.ended, options.exitAtPut ? 0 : 'SIGKILL', child.stderr);
    assert.equal(child.stderr, '');
    await rounds.record(child);
  }

  it('loses nothing in 50 kills while it creates, recovers, trims and compacts', async function () {
    this.timeout(180_000);
    const moments = randomInts(50, 90);
    for (const [kill, moment] of moments.entries()) {
      if (kill < 10) await runLoad({ killAtChange: 1 + (moment % 12) + kill });
      else if (kill % 4 === 0) await runLoad({ killAtLine: moment });
      else await runLoad({ killAtChange: moment });
      if (kill % 17 === 16) removeIndex(sandbox());
      if (kill % 10 === 9) await rounds.verify();
    }
    assert(
      rounds.ids.length > 300 && rounds.committed.length > 0,
      `only ${rounds.ids.length} rounds`,
    );
  });

  it('loses nothing in fsync mode', async () => {
    for (const killAtLine of randomInts(2, 60)) {
      await runLoad({ killAtLine, config: { wal: { mode: 'fsync' } } });
    }
    await rounds.verify();
  });

  it('ends at process.exit(), also while the index is being written', async () => {
    for (const exitTurns of [1, 2, 4, 8]) await runLoad({ exitAtPut: 2, exitTurns });
    await rounds.verify();
  });

  it('gives out no id twice in wal.mode none', async () => {
    const config = { wal: { mode: 'none' } };
    for (const killAtLine of [20, 20]) await runLoad({ killAtLine, config });
    assert(rounds.ids.every((id, round) => round === 0 || id > rounds.ids[round - 1]));
  });
});
