import { types } from 'node:util';
import { printable, quote } from './text.js';

/** Every error code, and whether the same request can succeed later without being changed. */
const RETRYABLE = {
  CONFIG_INVALID: false,
  DATA_DIR_LOCKED: true,
  LAYOUT_CHANGED: false,
  UNKNOWN_QUEUE: false,
  INVALID_REQUEST: false,
  TOO_LARGE: false,
  DUPLICATE: false,
  PAYLOAD_MISMATCH: false,
  FILTER_DISABLED: false,
  CURSOR_INVALID: false,
  CURSOR_EXPIRED: false,
  FENCED: false,
  QUEUE_FULL: true,
  OVERLOADED: true,
  OUT_OF_MEMORY: true,
  NO_SPACE: true,
  SPILL_LIMIT: true,
  BLOB_NOT_FOUND: false,
  BLOB_EXISTS: false,
  CORRUPT: false,
  IO_ERROR: true,
  UNAUTHENTICATED: false,
  FORBIDDEN: false,
  UNAVAILABLE: true,
  // A blind retry could store the message twice.
  OUTCOME_UNKNOWN: false,
  CLOSED: false,
} as const;

export type ErrorCode = keyof typeof RETRYABLE;

/** The one error class. Its message names the cause and the fix, and never holds a payload. */
export class SpillwayError extends Error {
  override readonly name = 'SpillwayError';
  readonly code: ErrorCode;
  /** Whether sending the same request again is safe and may succeed. */
  readonly retryable: boolean;

  /** `hopeless`: the code is a retryable one, but this request can never succeed. */
  constructor(code: ErrorCode, message: string, options?: ErrorOptions & { hopeless?: boolean }) {
    super(message, options);
    this.code = code;
    this.retryable = RETRYABLE[code] && !options?.hopeless;
  }
}

/** Narrows a caught value to an expected failure. Anything else is a bug, and is thrown on. */
export function expected(error: unknown): SpillwayError {
  if (error instanceof SpillwayError) return error;
  throw error;
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof SpillwayError && codes.includes(error.code);
}

/** Also one of another realm, as Node's own are under Jest. */
export function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

/** The host's code can throw anything, even a value that has no string form. */
export function messageOf(error: unknown): string {
  try {
    return String(isError(error) ? error.message : error);
  } catch {
    return 'a value that cannot be printed';
  }
}

/** An error's name and code, but not its text, which may quote a payload. */
export function kindOfError(error: unknown): string {
  if (!isError(error)) return `a value of type ${typeof error}`;
  const { code } = error as { code?: unknown };
  return typeof code === 'string' && /^\w{1,40}$/.test(code) ? `${error.name} ${code}` : error.name;
}

/** The operating system's code for a failure, such as `ENOENT`. */
export function systemCodeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

const SUSPECTS: Partial<Record<string, string>> = {
  EACCES: 'its owner and its permissions',
  EFBIG: '`ulimit -f`',
  ENOENT: 'the path, and where any link on it leads',
  EMFILE: 'what else the process has open, and `ulimit -n`',
};

/** Turns what a port threw into an expected failure. `action` completes "Could not …". */
export function portError(action: string, cause: unknown): SpillwayError {
  if (cause instanceof SpillwayError) return cause;
  const code = systemCodeOf(cause);
  const problem = `Could not ${action}: ${messageOf(cause)}.`;
  if (code === 'ENOSPC' || code === 'EDQUOT')
    return new SpillwayError('NO_SPACE', `${problem} Free some disk space.`, { cause });
  const suspects = SUSPECTS[code ?? ''] ?? 'the path and the disk';
  return new SpillwayError('IO_ERROR', `${problem} Check ${suspects}.`, { cause });
}

export function invalidRequest(what: string, problem: string): SpillwayError {
  return new SpillwayError('INVALID_REQUEST', `Invalid ${what}: ${printable(problem)}.`);
}

export function closedError(what = 'Spillway'): SpillwayError {
  return new SpillwayError('CLOSED', `${what} is closed and takes no more requests.`);
}

export function fenced(problem: string): SpillwayError {
  return new SpillwayError('FENCED', `${problem}. What was not committed is delivered again.`);
}

export function notAMember(): SpillwayError {
  return fenced(
    'The membership has ended: it was evicted, closed or cut off, or its group restarted or moved',
  );
}

export function unknownGroup(queue: string, group: string): SpillwayError {
  return invalidRequest('request', `the queue ${quote(queue)} has no group ${quote(group)}`);
}
