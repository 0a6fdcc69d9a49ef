/** `npm run soak -- [--minutes 20]` */
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { start } from '../../../system/index.js';
import { GAUGES, levelsOff, quarters } from './gauges.js';
import { runOperators } from './operators.js';
import { soakConfig, Workload } from './workload.js';

const SAMPLES = 120;

const { values } = parseArgs({ options: { minutes: { type: 'string', default: '20' } } });
const durationMs = Number(values.minutes) * 60_000;
if (!(durationMs >= 30_000)) throw new Error('--minutes takes a number from 0.5 up.');

const directory = mkdtempSync(join(tmpdir(), 'spillway-soak-'));
process.on('exit', () => rmSync(directory, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));
mkdirSync(join(directory, 'spill'));

const problems: string[] = [];
const complain = (_fields: object, message: string): void => void problems.push(message);
const logger = { info: () => undefined, warn: complain, error: complain };
const system = await start(soakConfig(directory, Math.min(30, durationMs / 10_000)), { logger });
const signal = AbortSignal.timeout(durationMs);
const workload = new Workload(system, signal);

const row = (label: string, cells: readonly (string | number)[]): void => {
  const texts = cells.map((cell) => (typeof cell === 'number' ? cell.toFixed(1) : cell));
  console.log(label.padEnd(14), ...texts.map((text) => text.padStart(13)));
};

async function sample(): Promise<number[][]> {
  const samples: number[][] = [];
  const startMs = performance.now();
  row(
    'seconds',
    GAUGES.map(({ name }) => name),
  );
  while (!signal.aborted) {
    gc!();
    samples.push(GAUGES.map((gauge) => gauge.read(directory)));
    row(((performance.now() - startMs) / 1000).toFixed(0), samples.at(-1)!);
    await delay(durationMs / SAMPLES);
  }
  return samples;
}

const [samples, operators] = await Promise.all([
  sample(),
  runOperators(system, signal),
  workload.run(),
]);
await system.close();

row('\nmedian of', ['quarter 1', 'quarter 2', 'quarter 3', 'quarter 4', 'peak']);
GAUGES.forEach((gauge, index) => {
  const series = samples.map((one) => one[index]!);
  row(gauge.name, [...quarters(series), Math.max(...series)]);
  if (!levelsOff(gauge, quarters(series))) problems.push(`${gauge.name} does not level off`);
});
const { published, handled, joins } = workload;
console.log({ minutes: Number(values.minutes), published, handled, joins, operators, problems });
process.exitCode = problems.length > 0 ? 1 : 0;
