/** Keeps child processes from outliving this one. */

import type { ChildProcess } from 'node:child_process';
import { constants } from 'node:os';

/** Turns a signal into an exit, which stops children and removes directories. */
export function exitOnSignals(): void {
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  }
}

export function killOnExit(child: ChildProcess, signal: NodeJS.Signals): void {
  const kill = (): void => void child.kill(signal);
  process.prependListener('exit', kill);
  child.once('close', () => process.off('exit', kill));
}
