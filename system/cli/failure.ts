/** How a command ends when it cannot do what was asked. */
import { inspect } from 'node:util';
import { type ErrorCode, SpillwayError, systemCodeOf } from '../../protocols/errors.js';
import { printable } from '../../protocols/text.js';
import { stderr } from './terminal.js';

export const Exit = {
  failed: 1,
  usage: 2,
  config: 3,
  unavailable: 4,
  damaged: 5,
  bug: 70,
  interrupted: 130,
} as const;

const EXIT_BY_CODE: Partial<Record<ErrorCode, number>> = {
  CONFIG_INVALID: Exit.config,
  LAYOUT_CHANGED: Exit.config,
  DATA_DIR_LOCKED: Exit.unavailable,
  UNAVAILABLE: Exit.unavailable,
  CLOSED: Exit.unavailable,
  OUTCOME_UNKNOWN: Exit.unavailable,
  CORRUPT: Exit.damaged,
};

/** A failure of the command's own. The first line says what is wrong, and the others what to do. */
export class Failure extends Error {
  constructor(
    readonly exitCode: number,
    ...lines: string[]
  ) {
    super(lines.map(printable).join('\n'));
  }
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof Failure) return error.exitCode;
  if (error instanceof SpillwayError) return EXIT_BY_CODE[error.code] ?? Exit.failed;
  return isSystemError(error) ? Exit.failed : Exit.bug;
}

function isSystemError(error: unknown): error is Error {
  return error instanceof Error && 'syscall' in error && systemCodeOf(error) !== undefined;
}

/** Only a bug has its stack shown. */
export function describeFailure(error: unknown): string {
  if (error instanceof SpillwayError) return `${error.message} (${error.code})`;
  return error instanceof Failure || isSystemError(error) ? error.message : inspect(error);
}

export function reportFailure(error: unknown): void {
  const [first, ...rest] = describeFailure(error).split('\n').map(printable);
  void stderr.print([`${stderr.paint('red', 'error:')} ${first}`, ...rest]);
}
