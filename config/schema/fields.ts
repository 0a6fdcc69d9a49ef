/**
 * The kinds of value that a key takes. Each accepts what people type and gives one spelling of it,
 * which it also accepts, so a checked configuration is itself a configuration.
 */
import { z } from 'zod';
import { MAX_NAME_LENGTH, MAX_TIMER_MS } from '../../protocols/limits.js';
import { formatBytes } from '../../protocols/text.js';
import { formatAddress, readAddress } from '../listen.js';
import {
  MILLISECONDS_IN,
  readBytes,
  readMilliseconds,
  readNumber,
  type TimeUnit,
} from './units.js';

export type JsonSchema = z.core.JSONSchema.BaseSchema;
/** A number, or a string with a unit. */
type Quantity = z.ZodType<number, number | string>;

/** How config.schema.json describes each field, which zod cannot tell from a transform. */
export const jsonForms = new WeakMap<z.core.$ZodType, JsonSchema>();
/** For each map, the keys that steer only Tarantool or YDB. */
export const foreignKeys = new WeakMap<z.core.$ZodType, RegExp>();

const VARIABLE: JsonSchema = { type: 'string', pattern: '\\{\\{.*\\}\\}' };
const NO_MAXIMUM = Number.MAX_SAFE_INTEGER;

/** `expected` completes "must be …"; `read` gives undefined for a value that is not. */
function field<Output, Input = Output>(
  expected: string,
  json: JsonSchema,
  read: (value: unknown) => Output | undefined,
): z.ZodType<Output, Input> {
  const schema = z.transform<Input, Output>((input, context) => {
    const output = read(input);
    if (output !== undefined) return output;
    context.issues.push({ code: 'custom', message: expected, input });
    return z.NEVER;
  });
  jsonForms.set(schema, json);
  return schema;
}

function wholeWithin(value: number, minimum: number, maximum: number): number | undefined {
  return Number.isInteger(value) && value >= minimum && value <= maximum ? value : undefined;
}

function wordOf(value: unknown): string | undefined {
  return typeof value === 'string' ? value.trim().toLowerCase() : undefined;
}

export function integer(minimum: number, maximum = NO_MAXIMUM): z.ZodType<number, number> {
  const range = maximum === NO_MAXIMUM ? `of at least ${minimum}` : `from ${minimum} to ${maximum}`;
  return field(
    `a whole number ${range}`,
    { anyOf: [{ type: 'integer', minimum, maximum }, VARIABLE] },
    (value) => wholeWithin(readNumber(value), minimum, maximum),
  );
}

export function size(minimum: number, maximum = NO_MAXIMUM): Quantity {
  const upTo = maximum === NO_MAXIMUM ? 'or more' : `to ${formatBytes(maximum)}`;
  return field(
    `a size of ${formatBytes(minimum)} ${upTo}: whole bytes, or a number with a unit such as MiB or MB`,
    { anyOf: [{ type: 'integer', minimum, maximum }, { type: 'string' }] },
    (value) => wholeWithin(readBytes(value), minimum, maximum),
  );
}

/** A bare number is in `unit`, as is the result. */
export function duration(unit: TimeUnit, minimumMs: number, maximumMs = MAX_TIMER_MS): Quantity {
  const upTo = maximumMs === MAX_TIMER_MS ? `to ${maximumMs} ms` : 'or more';
  const bare = unit === 's' ? 'seconds' : 'milliseconds';
  return field(
    `a duration of ${minimumMs} ms ${upTo}: ${bare}, or a number with one unit of ms, s, min, h, d or w`,
    { anyOf: [{ type: 'number', minimum: minimumMs / MILLISECONDS_IN[unit] }, { type: 'string' }] },
    (value) => {
      const milliseconds = readMilliseconds(value, unit);
      const fits = milliseconds >= minimumMs && milliseconds <= maximumMs;
      return fits ? milliseconds / MILLISECONDS_IN[unit] : undefined;
    },
  );
}

export function choice<const Word extends string>(...words: Word[]): z.ZodType<Word, Word> {
  return field(`one of ${words.join(', ')}`, { anyOf: [{ enum: words }, VARIABLE] }, (value) =>
    words.find((word) => word === wordOf(value)),
  );
}

export const flag = field('true or false', { anyOf: [{ type: 'boolean' }, VARIABLE] }, (value) => {
  if (typeof value === 'boolean') return value;
  const word = wordOf(value) ?? '';
  if (/^(true|yes|on)$/.test(word)) return true;
  return /^(false|no|off)$/.test(word) ? false : undefined;
});

/** YAML 1.1 reads `off` as false. */
export const off = field<'off', 'off' | false>(
  'off, or a map with cert_file and key_file',
  { anyOf: [{ enum: ['off', false] }, VARIABLE] },
  (value) => (flag.safeParse(value).data === false ? 'off' : undefined),
);

export function textThat(
  expected: string,
  fits: (text: string) => boolean,
): z.ZodType<string, string> {
  // An editor reads `password: 123456` as a number.
  return field(expected, { type: ['string', 'number'] }, (value) =>
    typeof value === 'string' && value.isWellFormed() && fits(value) ? value : undefined,
  );
}

export const text = textThat('text', () => true);

export const name = textThat(
  `a name of 1 to ${MAX_NAME_LENGTH} characters of well-formed Unicode`,
  (value) => value.length > 0 && value.length <= MAX_NAME_LENGTH,
);

export const address = field<string, string | number>(
  'an address such as 127.0.0.1:3301, or a port from 0 to 65535',
  { type: ['string', 'integer'] },
  (value) => {
    const read = readAddress(value);
    return read && formatAddress(read);
  },
);

const A_PATH = 'a path, not a URL, with "~" and shell variables written out';

/** Only a shell expands `~` and `$HOME`. Here they, or a URL's scheme, would name a directory. */
function isPath(value: string): boolean {
  return !/^~($|[/\\])|^\$[A-Z_]+($|\/)|\$\{|^[\w+]{2,}:\/\//.test(value) && !value.includes('\0');
}

export const path = textThat(A_PATH, (value) => value !== '' && isPath(value));
export const pathOrEmpty = textThat(A_PATH, isPath);

/** Named, so that the declaration files keep each key's comment for editors. */
export type Section<
  Optional extends z.ZodRawShape,
  Needed extends z.ZodRawShape = Record<never, never>,
> = z.ZodObject<Needed & { [Key in keyof Optional]: z.ZodOptional<Optional[Key]> }, z.core.$strict>;

/** A map of optional keys. `foreign` are patterns of the keys that are accepted and ignored. */
export function section<Optional extends z.ZodRawShape>(
  optional: Optional,
  foreign: readonly string[] = [],
): Section<Optional> {
  return sectionWith({}, optional, foreign);
}

/** A section that must have the `needed` keys. */
export function sectionWith<Needed extends z.ZodRawShape, Optional extends z.ZodRawShape>(
  needed: Needed,
  optional: Optional,
  foreign: readonly string[] = [],
): Section<Optional, Needed> {
  const entries = Object.entries(optional).map(([key, value]) => [key, z.optional(value)] as const);
  const schema = z.strictObject({ ...needed, ...Object.fromEntries(entries) });
  if (foreign.length > 0) foreignKeys.set(schema, new RegExp(`^(${foreign.join('|')})$`));
  return schema as Section<Optional, Needed>;
}
