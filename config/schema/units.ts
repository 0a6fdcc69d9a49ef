/** Numbers, sizes and durations as people type them. Each reader gives NaN for anything else. */
import { GiB, KiB, MiB } from '../../protocols/limits.js';

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

type Units = readonly (readonly [spelling: RegExp, factor: number])[];

const SIZE_UNITS: Units = [
  [/^(b|bytes?)$/i, 1],
  [/^kb$/i, 1e3],
  [/^mb$/i, 1e6],
  [/^gb$/i, 1e9],
  [/^tb$/i, 1e12],
  [/^kib?$/i, KiB],
  [/^mib?$/i, MiB],
  [/^gib?$/i, GiB],
  [/^tib?$/i, 1024 * GiB],
];

const DURATION_UNITS: Units = [
  [/^(ms|msecs?|milliseconds?)$/i, 1],
  [/^(s|secs?|seconds?)$/i, SECOND],
  // A capital M could be months, and a wrong guess would delete messages early.
  [/^m$/, MINUTE],
  [/^(mins?|minutes?)$/i, MINUTE],
  [/^(h|hrs?|hours?)$/i, HOUR],
  [/^(d|days?)$/i, DAY],
  [/^(w|weeks?)$/i, 7 * DAY],
];

const QUANTITY = /^([+-]?(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)\s*([a-z]*)$/i;

function readQuantity(value: unknown, units: Units, bareFactor: number): number {
  if (typeof value === 'number') return value * bareFactor;
  const [, digits, unit] = (typeof value === 'string' && QUANTITY.exec(value.trim())) || [];
  if (digits === undefined) return NaN;
  const factor = unit ? units.find(([spelling]) => spelling.test(unit))?.[1] : bareFactor;
  return Number(digits.replaceAll('_', '')) * (factor ?? NaN);
}

export function readNumber(value: unknown): number {
  return readQuantity(value, [], 1);
}

/** `0.1GiB` is rounded to whole bytes. A bare `1.5` is not: its unit was probably forgotten. */
export function readBytes(value: unknown): number {
  const bare = readNumber(value);
  return Number.isNaN(bare) ? Math.round(readQuantity(value, SIZE_UNITS, 1)) : bare;
}

export const MILLISECONDS_IN = { ms: 1, s: SECOND } as const;
export type TimeUnit = keyof typeof MILLISECONDS_IN;

/** Rounded to a microsecond, so that 1.1 s is 1100 ms and not 1100.0000000000002. */
export function readMilliseconds(value: unknown, bareUnit: TimeUnit): number {
  return Number(readQuantity(value, DURATION_UNITS, MILLISECONDS_IN[bareUnit]).toFixed(3));
}
