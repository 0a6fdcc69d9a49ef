/** The entry point of a child process: takes a job as JSON and prints its measurement as JSON. */

import assert from 'node:assert/strict';
import { type Job, runHere } from './harness/job.js';
import { exitOnSignals } from './harness/processes.js';
import { allRows } from './rows/index.js';

exitOnSignals();
const job = JSON.parse(process.argv[2] ?? '') as Job;
const trial = allRows.find((row) => row.name === job.row)?.trials[job.contender];
assert(trial, `${job.row} has no contender ${job.contender}`);
// The last line, so that whatever a contender prints does no harm.
console.log(`\n${JSON.stringify(await runHere(trial, job))}`);
