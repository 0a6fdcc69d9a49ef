/** Says why a payload does not fit, by what its schema names and nothing that only the payload has. */
import { z } from 'zod';
import { SHOWN_ISSUES } from '../../protocols/check.js';

type Schema = z.core.$ZodType;
type Issue = z.core.$ZodIssue;

/** In place of zod's own words, which quote the key. A schema's own come first. */
export function wordIssue({ code }: z.core.$ZodRawIssue): string | undefined {
  return code === 'unrecognized_keys' ? 'has a key that the schema does not' : undefined;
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
      if (!Object.hasOwn(def.shape, key)) return part(def.catchall, false);
      return part(def.shape[key as string], true);
    case 'array':
      return part(def.element, typeof key === 'number');
    case 'tuple':
      return typeof key === 'number' ? part(def.items[key] ?? def.rest, true) : [];
    case 'record':
    case 'map':
      return part(def.valueType, def.keyType._zod.values?.has(key) ?? false);
    case 'lazy':
      return within(def.getter());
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
    return parts.some(({ named }) => named) ? key : '…';
  });
}

/** For a union of which only one option is of the value's kind, that option's issue. */
function innermost(issue: Issue): Issue {
  if (issue.code !== 'invalid_union' || issue.message !== 'Invalid input') return issue;
  const [near, other] = issue.errors.filter(([first]) => first!.path.length > 0);
  if (!near || other) return { ...issue, message: 'fits no option of the union' };
  return innermost({ ...near[0]!, path: [...issue.path, ...near[0]!.path] });
}

export function describeIssues(schema: Schema, issues: readonly Issue[]): string {
  const problems = issues
    .slice(0, SHOWN_ISSUES)
    .map(innermost)
    .map(({ path, message }) =>
      path.length === 0 ? message : `${z.core.toDotPath(namedPath(schema, path))}: ${message}`,
    );
  if (issues.length > SHOWN_ISSUES) problems.push(`and ${issues.length - SHOWN_ISSUES} more`);
  return problems.join('; ');
}
