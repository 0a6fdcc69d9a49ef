/** What the rows of sort, group-by and join ask of a contender. */

import type { Files } from './records.js';

export interface Task extends Files {
  /** For temporary files. */
  readonly directory: string;
  readonly memoryLimitBytes: number;
}

/** The number of results, and the sum of a field of each. */
export interface Totals {
  count: number;
  cents: number;
}

export interface OperatorContender {
  /** Sorts the orders by `user` into `output`. */
  sort?(task: Task, output: string): Promise<void>;
  /** Counts and sums the orders of each user. */
  groupBy?(task: Task): Promise<Totals>;
  /** Pairs each order with its user, and sums the order's cents and the user's credit. */
  join?(task: Task): Promise<Totals>;
}

/** Loaded on demand, so that a process holds no code but its own contender's. */
const modules = {
  spillway: () => import('./spillway.js'),
  map: () => import('./map.js'),
  'merge-sort': () => import('./external-merge-sort.js'),
  duckdb: () => import('./duckdb.js'),
};

export type OperatorEngine = keyof typeof modules;

export async function loadContender(engine: OperatorEngine): Promise<OperatorContender> {
  return (await modules[engine]()).contender;
}
