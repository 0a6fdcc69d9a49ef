/** Sorts a tree's keys into those that count, those that are ignored and those that are wrong. */
import { z } from 'zod';
import type { Report } from './report.js';
import { foreignKeys } from './schema/fields.js';
import { childOf, formOf, keysOf, type Schema } from './schema/navigate.js';
import { nearest } from './spelling.js';
import { entriesOf, isList, isMap, itemsOf, type Node } from './tree.js';
import { listKeys, reportUnknown } from './unknown-key.js';
import { reportNotMap } from './values.js';

/** The tree with only the keys that count. A key with an empty value is as good as absent. */
export function keepKnownKeys(node: Node, schema: Schema, report: Report, outer?: Schema): Node {
  const form = formOf(schema, node);
  const itemSchema = childOf(form, 0);
  if (itemSchema && isList(node)) {
    return {
      ...node,
      value: itemsOf(node).map((item) => keepKnownKeys(item, itemSchema, report, outer)),
    };
  }
  const holdsNames = form instanceof z.ZodRecord;
  if (!holdsNames && !(form instanceof z.ZodObject)) return node;
  if (node.value !== null && !isMap(node)) {
    reportNotMap(node, holdsNames ? '' : listKeys(form), report);
    // Left empty, so that the layouts can count on maps.
    return { ...node, value: new Map(), reported: true };
  }

  const kept = new Map<string, Node>();
  for (const [key, child] of entriesOf(node)) {
    const childSchema = childOf(form, key);
    if (!childSchema) {
      if (isForeign(key, form)) report.ignore(child);
      else reportUnknown(key, child, form, outer, report);
    } else if (key === '__proto__') {
      report.add(child, 'cannot be the key of a map. Choose another name.');
    } else if (holdsNames || child.value !== null) {
      kept.set(key, keepKnownKeys(child, childSchema, report, holdsNames ? outer : form));
    }
  }
  return { ...node, value: kept };
}

/** A slip in one of our own keys must not pass for another role's or for YDB's. */
function isForeign(key: string, form: Schema): boolean {
  if (!foreignKeys.get(form)?.test(key)) return false;
  const longKeys = keysOf(form).filter((known) => /^roles\.|_config$/.test(known));
  return !longKeys.includes(`roles.${key}`) && !nearest(key, longKeys)?.close;
}
