/** The command line. */

import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import type { Plan } from './rounds.js';
import type { Row } from './row.js';
import { defaultScratchParent } from './scratch.js';

export const USAGE = `Usage: npm run bench -- [options] [name filter]...

  --all           add the long rows
  --rounds N      rounds to take the median of (3)
  --scale X       multiply every count by X (1)
  --only A,B      run these contenders only
  --here NAME     run one contender once, in this process, for a profiler
  --dir PATH      where the temporary directories go
  --help          show this, and the rows`;

export interface Options extends Plan {
  readonly help: boolean;
  readonly rows: readonly Row[];
}

function positive(option: string, text: string): number {
  const value = Number(text);
  if (value > 0 && Number.isFinite(value)) return value;
  throw new Error(`--${option} takes a positive number, not "${text}".`);
}

/** A whole name picks that row alone. Part of one picks long rows only if nothing else fits. */
function matching(filter: string, preferred: readonly Row[], all: readonly Row[]): Row[] {
  const fits = (row: Row): boolean => row.name.includes(filter);
  const exact = all.filter((row) => row.name === filter);
  const rows = [exact, preferred.filter(fits), all.filter(fits)].find((found) => found.length > 0);
  if (!rows) throw new Error(`No row's name has "${filter}" in it. --help lists the rows.`);
  return rows;
}

export function parseOptions(quickRows: readonly Row[], allRows: readonly Row[]): Options {
  const { values, positionals: filters } = parseArgs({
    allowPositionals: true,
    options: {
      all: { type: 'boolean', default: false },
      rounds: { type: 'string' },
      scale: { type: 'string', default: '1' },
      only: { type: 'string' },
      here: { type: 'string' },
      dir: { type: 'string' },
      help: { type: 'boolean', default: false },
    },
  });
  const here = values.here !== undefined;
  const contenders = (values.here ?? values.only)?.split(',');
  const includes = (contender: string): boolean => contenders?.includes(contender) ?? true;

  const offered = values.all ? allRows : quickRows;
  const named = new Set(filters.flatMap((filter) => matching(filter, offered, allRows)));
  const picked = filters.length > 0 ? [...named] : offered;
  const rows = picked.filter((row) => Object.keys(row.trials).some(includes));
  if (rows.length === 0) throw new Error('No such contender in these rows. --help lists them.');

  return {
    help: values.help,
    rows,
    rounds: Math.ceil(positive('rounds', values.rounds ?? (here ? '1' : '3'))),
    scale: positive('scale', values.scale),
    scratchParent: resolve(values.dir ?? defaultScratchParent()),
    here,
    includes,
  };
}
