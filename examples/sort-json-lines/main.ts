/** Sorts and aggregates a file of JSON Lines of any size, within a small memory budget. */
import { existsSync } from 'node:fs';
import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { start } from 'spillway';
import { Field } from './field.js';
import { clearBar } from './progress-bar.js';
import { JsonLinesFile } from './records.js';
import { writeSample } from './sample.js';
import { type Input, sortLines, summarize, type Summary } from './steps.js';

const USAGE = `Usage: npx tsx examples/sort-json-lines/main.ts [FILE] [options]

  FILE           one JSON value on each line (default: generated orders)
  --by FIELD     sort and group by this, such as user or user.name (default: the first field)
  --sum FIELD    add this up in each group
  --out FILE     keep the sorted lines in this new file
  --memory SIZE  the budget (16MiB)`;

interface Options {
  readonly by?: string | undefined;
  readonly sum?: string | undefined;
  readonly out?: string | undefined;
  readonly memory: string;
}

function printSummary({ groupCount, top }: Summary, { by, sum }: Input): void {
  console.log(`"${by.name}" has ${groupCount} values. The most frequent:`);
  for (const [key, totals] of top) {
    const total = sum ? `, ${sum.name} ${Number(totals.sum.toPrecision(15))}` : '';
    console.log(`  ${JSON.stringify(key) ?? '(missing)'}: ${totals.lines} lines${total}`);
  }
}

async function run(
  path: string,
  options: Options,
  scratch: string,
  signal: AbortSignal,
): Promise<void> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new Error(`${path} is not a regular file. It has to be read twice.`);
  const file = new JsonLinesFile(path);
  const by = options.by === undefined ? await Field.first(file) : new Field(file, options.by);
  const sum = options.sum === undefined ? undefined : new Field(file, options.sum);
  const input = { file, sizeBytes: stats.size, by, sum, signal };
  const output = options.out ?? join(scratch, 'sorted.jsonl');
  if (existsSync(output)) throw new Error(`${output} exists. Name a new file.`);

  await using sw = await start({ memory: { limit: options.memory } });
  const summary = await summarize(sw, input);
  const lineCount = await sortLines(sw, input, output).catch(async (error: unknown) => {
    await rm(output, { force: true });
    throw error;
  });
  clearBar();
  const where = options.out ? `into ${output}` : '(--out FILE keeps them)';
  console.log(`Sorted ${lineCount} lines by "${by.name}" ${where}.`);
  printSummary(summary, input);
}

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      by: { type: 'string' },
      sum: { type: 'string' },
      out: { type: 'string' },
      memory: { type: 'string', default: '16MiB' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) return console.log(USAGE);
  const [path, ...others] = positionals;
  if (others.length > 0) throw new Error(USAGE);
  const controller = new AbortController();
  process.once('SIGINT', () => controller.abort(new Error('Interrupted.')));
  const { signal } = controller;
  const scratch = await mkdtemp(join(tmpdir(), 'spillway-json-lines-'));
  try {
    if (path !== undefined) return await run(path, values, scratch, signal);
    const sample = join(scratch, 'orders.jsonl');
    await writeSample(sample, signal);
    await run(sample, { by: 'user', sum: 'cents', ...values }, scratch, signal);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

await main().catch((error: Error) => {
  clearBar();
  console.error(error.message);
  process.exitCode = 1;
});
