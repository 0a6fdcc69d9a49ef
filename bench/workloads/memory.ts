/** Queue trials that watch the process's memory. */

import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { anonymousMemoryMiB, withPeakMemory } from '../harness/probes.js';
import type { Run, Trial } from '../harness/row.js';
import { inScratch } from '../harness/scratch.js';
import { type Load, Traffic } from './traffic.js';

const SETTLE_MS = 500;

/** Measured on an empty directory, so that what stored data costs at start counts as extra. */
function idleMemoryMiB(load: Load, run: Run): Promise<number> {
  return inScratch(dirname(run.directory), (directory) =>
    new Traffic(load, { ...run, directory }).withQueue(async () => {
      await sleep(SETTLE_MS);
      return anonymousMemoryMiB();
    }),
  );
}

/** Adds peak memory to a trial. A warm-up would hide memory in the idle figure, so it has none. */
export function watchingMemory(load: Load, trial: Trial): Trial {
  return {
    ...trial,
    warmUpShare: 0,
    measure: async (run) =>
      withPeakMemory(await idleMemoryMiB(load, run), () => trial.measure(run)),
  };
}
