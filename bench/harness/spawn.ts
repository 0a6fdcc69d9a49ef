/** One contender's part of one row, done in a fresh process. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { Job } from './job.js';
import { killOnExit } from './processes.js';
import type { Measurement, Row } from './row.js';

const CHILD_PATH = fileURLToPath(new URL('../child.ts', import.meta.url));
const JOB_TIMEOUT_MS = 20 * 60_000;

export async function runInChild(row: Row, job: Job): Promise<Measurement> {
  const limit = row.maxOpenFiles === undefined ? '' : `ulimit -n ${row.maxOpenFiles} && `;
  const heap = row.maxHeapMiB === undefined ? [] : [`--max-old-space-size=${row.maxHeapMiB}`];
  const command = [process.execPath, ...heap, '--import', 'tsx', CHILD_PATH, JSON.stringify(job)];
  const child = spawn('sh', ['-c', `${limit}exec "$@"`, 'sh', ...command], {
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: JOB_TIMEOUT_MS,
  });
  killOnExit(child, 'SIGTERM');
  const [output] = await Promise.all([text(child.stdout), once(child, 'close')]);

  const endsKilled = job.step === 'seed' && row.trials[job.contender]?.seed?.killed === true;
  if (endsKilled && child.signalCode === 'SIGKILL') return {};
  if (child.exitCode !== 0) {
    throw new Error(`its process ended with ${child.signalCode ?? `status ${child.exitCode}`}`);
  }
  return JSON.parse(output.trimEnd().split('\n').at(-1) ?? '') as Measurement;
}
