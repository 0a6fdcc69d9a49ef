/** `npm run simulate -- [--seeds 1000] [--from 1] [--bail] [--trace] [--json]`; `--seed 7` replays one. */
import { register } from 'node:module';
import { parseArgs } from 'node:util';

register('./limits-hook.js', import.meta.url);
const { simulate } = await import('./simulation.js');

const PROGRESS_SEEDS = 250;

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '1000' },
    from: { type: 'string', default: '1' },
    seed: { type: 'string' },
    trace: { type: 'boolean', default: false },
    bail: { type: 'boolean', default: false },
    json: { type: 'boolean', default: false },
  },
});
const first = Number(values.seed ?? values.from);
const count = values.seed ? 1 : Number(values.seeds);
if (!Number.isInteger(first) || !Number.isInteger(count) || count < 1) {
  throw new Error('--seed, --from and --seeds take whole numbers.');
}

const hashes: Record<number, number> = {};
const violations: Record<number, string> = {};
const coverage: Record<string, { times: number; seeds: number }> = {};
const startMs = performance.now();
for (let seed = first; seed < first + count; seed++) {
  const { hash, counts, violation } = await simulate(seed, values.trace ? console.log : undefined);
  hashes[seed] = hash;
  for (const [event, times] of counts) {
    const sum = (coverage[event] ??= { times: 0, seeds: 0 });
    sum.times += times;
    sum.seeds += 1;
  }
  const done = seed - first + 1;
  if (done % PROGRESS_SEEDS === 0 && done < count) console.error(`${done} seeds done`);
  if (!violation) continue;
  violations[seed] = violation;
  console.error(`seed ${seed}: ${violation}\n  replay: npm run simulate -- --seed ${seed} --trace`);
  if (values.bail) break;
}

const failed = Object.keys(violations).length;
if (values.json) console.log(JSON.stringify({ hashes, violations, coverage }));
else {
  const row = (...[event, times, seeds]: (string | number)[]): void =>
    console.log(`${event}`.padEnd(48), `${times}`.padStart(9), `${seeds}`.padStart(9));
  row('reached', 'times', 'in seeds');
  for (const event of Object.keys(coverage).sort()) {
    row(event, coverage[event]!.times, coverage[event]!.seeds);
  }
  const seconds = ((performance.now() - startMs) / 1000).toFixed(1);
  console.log(
    `${Object.keys(hashes).length} seeds from ${first} in ${seconds} s: ${failed} with a violation`,
  );
}
process.exitCode = failed > 0 ? 1 : 0;
