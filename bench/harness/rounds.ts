/** Runs a row: its contenders take turns, round after round, and each gets its medians. */

import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { runHere } from './job.js';
import { touchMemory } from './host-memory.js';
import { median } from './median.js';
import type { Measurement, Metric, Row, Seed, Trial } from './row.js';
import { copyContents, inScratch } from './scratch.js';
import { runInChild } from './spawn.js';

export interface Plan {
  readonly rounds: number;
  readonly scale: number;
  readonly scratchParent: string;
  /** Measures in this process, for a profiler. Seeds still get a process of their own. */
  readonly here: boolean;
  includes(contender: string): boolean;
}

export interface Outcome {
  /** By contender. One that failed or was left out is missing. */
  readonly medians: ReadonlyMap<string, Measurement>;
  /** The reason, by contender. */
  readonly failures: ReadonlyMap<string, string>;
}

function medianOfEach(measurements: readonly Measurement[]): Measurement {
  const metrics = Object.keys(measurements[0] ?? {}) as Metric[];
  return Object.fromEntries(
    metrics.map((metric) => [metric, median(measurements.flatMap((each) => each[metric] ?? []))]),
  );
}

/** Each round starts with another contender, so that none always follows the same one. */
function rotated<T>(items: readonly T[], round: number): T[] {
  const first = round % items.length;
  return [...items.slice(first), ...items.slice(0, first)];
}

type MeasureOnce = (contender: string, trial: Trial) => Promise<Measurement>;

function measurer(row: Row, { scale, here }: Plan, rowDirectory: string): MeasureOnce {
  const seedDirectories = new Map<Seed, string>();

  async function filled(seed: Seed, contender: string): Promise<string> {
    let directory = seedDirectories.get(seed);
    if (directory === undefined) {
      directory = mkdtempSync(join(rowDirectory, 'seed-'));
      await runInChild(row, { step: 'seed', row: row.name, contender, directory, scale });
      seedDirectories.set(seed, directory);
    }
    return directory;
  }

  return (contender, trial) =>
    inScratch(rowDirectory, async (directory) => {
      if (trial.seed) copyContents(await filled(trial.seed, contender), directory);
      touchMemory();
      const job = { step: 'measure', row: row.name, contender, directory, scale } as const;
      return here ? runHere(trial, job) : runInChild(row, job);
    });
}

export function runRow(row: Row, plan: Plan): Promise<Outcome> {
  return inScratch(plan.scratchParent, async (rowDirectory) => {
    const measureOnce = measurer(row, plan, rowDirectory);
    const entrants = Object.entries(row.trials)
      .filter(([contender]) => plan.includes(contender))
      .map(([contender, trial]) => ({ contender, trial, measurements: [] as Measurement[] }));
    const failures = new Map<string, string>();

    for (let round = 0; round < plan.rounds; round++) {
      for (const { contender, trial, measurements } of rotated(entrants, round)) {
        if (failures.has(contender)) continue;
        try {
          measurements.push(await measureOnce(contender, trial));
        } catch (error) {
          if (plan.here) throw error;
          failures.set(contender, error instanceof Error ? error.message : String(error));
        }
      }
    }

    const finishers = entrants.filter(({ contender }) => !failures.has(contender));
    return {
      medians: new Map(finishers.map((each) => [each.contender, medianOfEach(each.measurements)])),
      failures,
    };
  });
}
