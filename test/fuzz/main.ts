/** `npm run fuzz -- [--cases 2000] [--from 1] [target…]` */
import { parseArgs } from 'node:util';
import { configuration } from './configuration.js';
import { cursors } from './cursors.js';
import type { Target } from './harness.js';
import { files, frames } from './journal.js';
import { parts } from './parts.js';

const TARGETS: Record<string, Target> = { files, frames, parts, cursors, configuration };
/** For one case. The heap has its cap from the command line. */
const MAX_CPU_MS = 3000;
const MAX_BUFFER_GROWTH_BYTES = 64 * 2 ** 20;

const { values, positionals } = parseArgs({
  options: { cases: { type: 'string', default: '2000' }, from: { type: 'string', default: '1' } },
  allowPositionals: true,
});

async function runCapped(target: Target, seed: number): Promise<string> {
  const cpu = process.cpuUsage();
  const { arrayBuffers } = process.memoryUsage();
  const outcome = await target(seed);
  if (process.cpuUsage(cpu).user > MAX_CPU_MS * 1000) throw new Error('it takes too long');
  const growthBytes = process.memoryUsage().arrayBuffers - arrayBuffers;
  if (growthBytes > MAX_BUFFER_GROWTH_BYTES) throw new Error(`it allocates ${growthBytes} bytes`);
  return outcome;
}

for (const name of positionals.length > 0 ? positionals : Object.keys(TARGETS)) {
  const target = TARGETS[name];
  if (!target) throw new Error(`The targets are ${Object.keys(TARGETS).join(', ')}.`);
  const outcomes: Record<string, number> = {};
  for (let index = 0; index < Number(values.cases); index++) {
    const seed = Number(values.from) + index;
    const outcome = await runCapped(target, seed).catch((error: Error) => {
      console.error(`npm run fuzz -- ${name} --from ${seed} --cases 1\n${error.stack}`);
      process.exitCode = 1;
      return 'FAILED';
    });
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
  }
  console.log(name, JSON.stringify(outcomes));
}
