#!/usr/bin/env node
import { CommanderError } from 'commander';
import { Exit, exitCodeOf, reportFailure } from './failure.js';
import { buildProgram } from './program.js';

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
