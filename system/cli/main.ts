#!/usr/bin/env node
import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { Exit, exitCodeOf, reportFailure } from './failure.js';

// Node aborts at its exit if it cannot reset a terminal that has been closed since.
for (const descriptor of [0, 1, 2].filter(isatty))
  process.on('exit', () => isatty(descriptor) || closeSync(descriptor));
// Until `serve` has loaded and listens itself, a reload would end it. The file is read after that.
if (process.argv[2] === 'serve') process.on('SIGHUP', () => undefined);
const [{ CommanderError }, { buildProgram }] = await Promise.all([
  import('commander'),
  import('./program.js'),
]);

try {
  await buildProgram().parseAsync();
} catch (error) {
  // Commander has printed its own.
  if (error instanceof CommanderError) process.exitCode = error.exitCode && Exit.usage;
  else {
    reportFailure(error);
    process.exitCode = exitCodeOf(error);
  }
}
