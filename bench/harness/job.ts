/** One contender's part of one row, done in this process. */

import { dirname } from 'node:path';
import type { Measurement, Run, Trial } from './row.js';
import { inScratch } from './scratch.js';

export interface Job extends Run {
  readonly step: 'seed' | 'measure';
  readonly row: string;
  readonly contender: string;
}

async function warmUp(trial: Trial, { directory, scale }: Run): Promise<void> {
  await inScratch(dirname(directory), async (warmUpDirectory) => {
    const run = { directory: warmUpDirectory, scale: scale * trial.warmUpShare };
    await trial.seed?.fill(run);
    await trial.measure(run);
  });
}

export async function runHere(trial: Trial, job: Job): Promise<Measurement> {
  if (job.step === 'seed') {
    await trial.seed?.fill(job);
    return {};
  }
  if (trial.warmUpShare > 0) await warmUp(trial, job);
  return trial.measure(job);
}
