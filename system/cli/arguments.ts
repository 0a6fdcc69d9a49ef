/** Readers of option values. Commander names the option and the value in their errors. */
import { InvalidArgumentError } from 'commander';
import { readMilliseconds } from '../../config/schema/units.js';
import { MAX_TIMER_MS } from '../../protocols/limits.js';
import type { From } from '../../protocols/messages.js';

/** Without a zone, a time would mean different moments on different machines. */
const TIME = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/;
const CURSOR = /^[\w-]{32,}$/;

export function positiveInteger(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number above 0.');
}

export function interval(text: string): number {
  const intervalMs = readMilliseconds(text, 's');
  if (intervalMs >= 10 && intervalMs <= MAX_TIMER_MS) return intervalMs;
  throw new InvalidArgumentError(
    'Expected seconds, or a duration such as 500ms, of at least 10ms.',
  );
}

export function position(text: string): From {
  if (text === 'start' || text === 'end' || CURSOR.test(text)) return text;
  const day = TIME.exec(text)?.[1];
  // Date takes 30 February for a day in March.
  if (day && Date.parse(text) && new Date(day).toISOString().startsWith(day)) return new Date(text);
  const time = new Date(Date.now() - (/[a-z]$/i.test(text) ? readMilliseconds(text, 's') : NaN));
  if (time.getTime() <= Date.now()) return time;
  throw new InvalidArgumentError(
    'Expected start, end, an age such as 10m, a time with its zone such as 2027-01-31T09:00Z, or a cursor.',
  );
}

export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

export function metadataPair(
  text: string,
  earlier: Readonly<Record<string, string>> = {},
): Record<string, string> {
  const equals = text.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Expected KEY=VALUE.');
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}
