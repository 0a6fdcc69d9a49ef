/** Says why a payload does not fit, by what its schema names and nothing that only the payload has. */
import { z } from 'zod';
import { SHOWN_ISSUES } from '../../protocols/check.js';

type Schema = z.core.$ZodType;
type Issue = z.core.$ZodIssue;

/** A union that makes itself anew at each level has more of them with each key of a path. */
const MAX_CANDIDATES = 256;

/** Zod's words for unknown keys quote them. */
function wordsOf(issue: Issue): string {
  const quotes =
    issue.code === 'unrecognized_keys' && issue.keys.some((key) => issue.message.includes(key));
  return quotes ? 'has a key that the schema does not' : issue.message;
}

/** What a value's part is checked against, and whether the schema itself names its key. */
function partsAt(schema: Schema, key: PropertyKey): { schema: Schema; named: boolean }[] {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  const within = (...all: readonly Schema[]): ReturnType<typeof partsAt> =>
    all.flatMap((one) => partsAt(one, key));
  const part = (one: Schema | null | undefined, named: boolean): ReturnType<typeof partsAt> =>
    one ? [{ schema: one, named }] : [];
  if ('innerType' in def) return within(def.innerType);
  switch (def.type) {
    case 'object':
      if (!Object.hasOwn(def.shape, key))
        return typeof key === 'number' ? [] : part(def.catchall, false);
      return part(def.shape[key as string], true);
    case 'array':
      return part(def.element, typeof key === 'number');
    case 'tuple':
      return typeof key === 'number' ? part(def.items[key] ?? def.rest, true) : [];
    case 'record':
    case 'map': {
      const named = def.keyType._zod.values?.has(key) ?? false;
      return named || def.type === 'map' || typeof key !== 'number'
        ? part(def.valueType, named)
        : [];
    }
    case 'lazy':
      return within((schema as z.core.$ZodLazy)._zod.innerType);
    case 'pipe':
      return within(def.in, def.out);
    case 'intersection':
      return within(def.left, def.right);
    case 'union':
      return within(...def.options);
    default:
      return [];
  }
}

/** The path with a mark in place of each key that no schema names, such as a record's. */
function namedPath(root: Schema, path: readonly PropertyKey[]): PropertyKey[] {
  let schemas = [root];
  return path.map((key) => {
    const parts = schemas.flatMap((schema) => partsAt(schema, key));
    schemas = [...new Set(parts.map(({ schema }) => schema))];
    if (schemas.length > MAX_CANDIDATES) schemas = [];
    const names = parts.filter(({ named }) => named).length;
    // A list's index may as well be a map's key.
    return names > 0 && (typeof key !== 'number' || names === parts.length) ? key : '…';
  });
}

/** For a union of which only one option is of the value's kind, that option's issue. */
function innermost(issue: Issue): Issue {
  if (issue.code !== 'invalid_union' || issue.message !== 'Invalid input') return issue;
  const [near, other] = issue.errors.filter(([first]) => first!.path.length > 0);
  if (near && !other) return innermost({ ...near[0]!, path: [...issue.path, ...near[0]!.path] });
  const types = issue.errors.flatMap(([first]) =>
    first!.code === 'invalid_type' && first.path.length === 0 ? first.expected : [],
  );
  const hint =
    types.length === issue.errors.length ? `, of ${[...new Set(types)].join(' or ')}` : '';
  return { ...issue, message: `fits no option of the union${hint}` };
}

export function describeIssues(schema: Schema, issues: readonly Issue[]): string {
  const problems = issues
    .slice(0, SHOWN_ISSUES)
    .map(innermost)
    .map((issue) =>
      issue.path.length === 0
        ? wordsOf(issue)
        : `${z.core.toDotPath(namedPath(schema, issue.path))}: ${wordsOf(issue)}`,
    );
  if (issues.length > SHOWN_ISSUES) problems.push(`and ${issues.length - SHOWN_ISSUES} more`);
  return problems.join('; ');
}
