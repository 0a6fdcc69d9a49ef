/** Checks a tree's values against a schema, and words the problems. */
import { z } from 'zod';
import { quote } from '../protocols/text.js';
import type { Report } from './report.js';
import { isConnectionString } from './secrets.js';
import {
  closest,
  find,
  isList,
  isMap,
  itemsOf,
  mayHoldPassword,
  toPlain,
  type Node,
} from './tree.js';

/** A range of buckets is the only list of a fixed length. */
const NOT_A_RANGE = 'must be a bucket or [from, to].';

const A_MAP = 'a map of "key: value" pairs';

/** The checked value, or undefined if the node is absent or wrong. Problems go to `report`. */
export function valueOf<Schema extends z.core.$ZodType>(
  node: Node | undefined,
  schema: Schema,
  report?: Report,
): z.output<Schema> | undefined {
  if (!node) return undefined;
  const result = z.safeParse(schema, toPlain(node));
  if (report) for (const issue of result.error?.issues ?? []) reportIssue(node, issue, report);
  return result.data;
}

/** `advice` is a sentence, or empty. */
export function reportNotMap(node: Node, advice: string, report: Report): void {
  if (!node.reported) report.add(node, `must be ${A_MAP}${found(node)}. ${advice}`.trimEnd());
}

function reportIssue(root: Node, issue: z.core.$ZodIssue, report: Report): void {
  const path = issue.path as (string | number)[];
  const node = find(root, ...path);
  if (closest(root, ...path).reported) return;
  if (!node) {
    const missing = path.at(-1);
    report.add(
      closest(root, ...path),
      typeof missing === 'string' ? `needs ${quote(missing)}.` : NOT_A_RANGE,
    );
  } else if (issue.code === 'invalid_union') {
    // Every union is a scalar's form, then a map's or a list's.
    const form = issue.errors[isMap(node) || isList(node) ? 1 : 0] ?? [];
    for (const inner of form) reportIssue(node, inner, report);
  } else if (issue.code === 'invalid_key') {
    report.add(node, `must have as its key ${issue.issues[0]?.message}.`);
  } else if (issue.code === 'too_small' || issue.code === 'too_big') {
    report.add(node, itemsOf(node).length > 0 ? NOT_A_RANGE : 'must not be empty.');
  } else {
    report.add(node, `must be ${expectation(issue)}${found(node)}.`);
  }
}

function expectation(issue: z.core.$ZodIssue): string {
  if (issue.code !== 'invalid_type') return issue.message;
  const wantsList = issue.expected === 'array' || issue.expected === 'tuple';
  return wantsList ? 'a list, such as [a, b]' : A_MAP;
}

function found(node: Node): string {
  const { value, path } = node;
  if (value === null) return '; it is empty';
  if (typeof value === 'object') return isMap(node) ? '; it is a map' : '; it is a list';
  // A file that is one scalar may be a password's file, given by mistake.
  if (mayHoldPassword(node) || isConnectionString(value) || path.length === 0) return '';
  return `; it is ${typeof value === 'string' ? quote(value) : value}`;
}
