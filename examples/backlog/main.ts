/** `npm start [-- FILE]`: runs the job in a temporary directory, and removes that however it ends. */
import { mkdtemp, rm } from 'node:fs/promises';
import { constants, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileInput, generatedInput } from './input.js';
import { runJob } from './job.js';
import { say } from './report.js';

const USAGE = 'Usage: npm start [-- FILE]. Each line of FILE becomes a message.';

function abortOnSignals(): AbortSignal {
  const controller = new AbortController();
  const abort = (signal: NodeJS.Signals): void => {
    process.exitCode = 128 + constants.signals[signal];
    controller.abort(new Error(`Stopped by ${signal}.`));
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, abort);
  process.stdout.on('error', () => abort('SIGPIPE'));
  return controller.signal;
}

async function main([file, ...others]: string[]): Promise<void> {
  if (file === '--help' || file === '-h') return say(USAGE);
  if (others.length > 0) throw new Error(USAGE);
  // npm runs a script in the package's root, and notes where it was called.
  const calledIn = process.env.INIT_CWD ?? '';
  const input = file === undefined ? generatedInput() : await fileInput(resolve(calledIn, file));
  const signal = abortOnSignals();
  const directory = await mkdtemp(join(tmpdir(), 'spillway-backlog-'));
  try {
    await runJob(input, directory, signal);
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
  say(`\nDone in ${process.uptime().toFixed(1)} s. The temporary files are removed.`);
}

await main(process.argv.slice(2)).catch((error: Error) => {
  if (process.stdout.isTTY) process.stdout.write('\r\x1b[K');
  console.error(error.message);
  process.exitCode ??= 1;
});
