import { z } from 'zod';
import { invalidRequest } from './errors.js';
import { MAX_NAME_LENGTH } from './limits.js';
import { quote } from './text.js';

export const SHOWN_ISSUES = 3;

/** As in `z.validate`. Otherwise a list gets an issue for each wrong item, at 500 bytes for a byte. */
export const TO_FIRST_ISSUE: z.core.ParseContextInternal<z.core.$ZodIssue> = { abortEarly: true };

/** A list that is read only up to its first wrong item. Zod alone would go on past a failed check. */
export function listOf<Item extends z.ZodType>(item: Item): z.ZodArray<Item> {
  return z.array(
    item.check((payload) => {
      if (payload.issues.length > 0) payload.aborted = true;
    }),
  );
}

export const countSchema = z.int().nonnegative();

export const nameSchema = z
  .string()
  .min(1)
  .max(MAX_NAME_LENGTH)
  .refine((name) => name.isWellFormed(), 'has a lone surrogate');

export const functionSchema = z.custom(
  (value) => typeof value === 'function',
  'expected a function',
);

function describeIssue(issue: z.core.$ZodIssue): string {
  const problem =
    issue.code === 'unrecognized_keys'
      ? `unknown key ${issue.keys.slice(0, SHOWN_ISSUES).map(quote).join(', ')}`
      : issue.message;
  return issue.path.length === 0 ? problem : `${z.core.toDotPath(issue.path)}: ${problem}`;
}

const compilations = new WeakMap<z.ZodType, z.ZodType>();

/** The same schema for a hot path, compiled at its first use. */
export function compiled<Value>(schema: z.ZodType<Value>): z.ZodType<Value> {
  let fast = compilations.get(schema);
  if (!fast) {
    fast = z.compile(schema instanceof z.ZodLazy ? (schema.unwrap() as z.ZodType) : schema);
    compilations.set(schema, fast);
  }
  return fast as z.ZodType<Value>;
}

/** As `check`, for a hot path: no output is built. */
export function verify(schema: z.ZodType, input: unknown, what: string): void {
  if (!z.validate(compiled(schema), input)) check(schema, input, what);
}

/** Checks a caller's input at the edge. `what` completes "Invalid …". */
export function check<Value>(schema: z.ZodType<Value>, input: unknown, what: string): Value {
  const result = schema.safeParse(input, TO_FIRST_ISSUE);
  if (result.success) return result.data;
  const problems = result.error.issues.slice(0, SHOWN_ISSUES).map(describeIssue);
  throw invalidRequest(what, problems.join('; '));
}
