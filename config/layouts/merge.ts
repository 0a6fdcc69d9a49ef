/** The two ways in which settings from different places come together. */
import { isDeepStrictEqual } from 'node:util';
import { queueNameOf } from '../queues.js';
import { mention, type Report } from '../report.js';
import { formOf, schemaAt, type Schema } from '../schema/navigate.js';
import { queueEntry, queues } from '../schema/queue.js';
import type { Budget } from '../source/budget.js';
import { entriesOf, isList, isMap, itemsOf, type Node } from '../tree.js';
import { valueOf } from '../values.js';

type Combine = (first: Node, second: Node, key: string) => Node;

function mergeMaps(first: Node, second: Node, combine: Combine): Node {
  const entries = new Map(entriesOf(first));
  for (const [key, child] of entriesOf(second)) {
    const earlier = entries.get(key);
    entries.set(key, earlier ? combine(earlier, child, key) : child);
  }
  return { ...second, value: entries };
}

/** Tarantool's rule for scopes: maps are merged, and anything else is replaced. */
export function override(wider: Node, narrower: Node, budget: Budget): Node {
  if (!isMap(wider) || !isMap(narrower)) return narrower;
  // Each scope gets a copy of the map that it adds to.
  for (const inherited of entriesOf(wider).values()) budget.spend(inherited);
  return mergeMaps(wider, narrower, (first, second) => override(first, second, budget));
}

/**
 * Brings together places of equal standing. Maps are merged, lists of queues are joined by name,
 * and any other values must agree. `advice` says what to do where they do not.
 */
export function join(
  nodes: readonly (Node | undefined)[],
  rootSchema: Schema,
  report: Report,
  advice = 'Keep one, or make them equal.',
): Node | undefined {
  function joinTwo(first: Node, second: Node, schema: Schema): Node {
    if (first === second) return first;
    const form = formOf(schema, first);
    if (form === queues && isList(first) && isList(second)) return joinQueues(first, second);
    if (isMap(first) && isMap(second)) {
      return mergeMaps(first, second, (earlier, later, key) =>
        joinTwo(earlier, later, schemaAt(form, [key])),
      );
    }
    const values = [first, second].map((node) => comparable(valueOf(node, schema, report)));
    if (!values.includes(undefined) && !isDeepStrictEqual(values[0], values[1])) {
      const other = first.path === second.path ? 'its value for another instance' : mention(first);
      report.add(second, `conflicts with ${other}. ${advice}`);
    }
    return first;
  }

  function joinQueues(first: Node, second: Node): Node {
    const entries = [...itemsOf(first)];
    const unmatched = new Map(
      entries.map((entry, index) => [queueNameOf(entry), { entry, index }]),
    );
    unmatched.delete(undefined);
    for (const entry of itemsOf(second)) {
      const name = queueNameOf(entry);
      const match = unmatched.get(name);
      // Each name is matched once, so that one repeated within a list is still reported.
      unmatched.delete(name);
      if (!match) entries.push(entry);
      else if (!isMap(match.entry)) entries[match.index] = entry;
      else if (isMap(entry)) entries[match.index] = joinTwo(match.entry, entry, queueEntry);
    }
    return { ...first, value: entries };
  }

  const [head, ...rest] = new Set(nodes.filter((node) => node !== undefined));
  return head && rest.reduce((joined, node) => joinTwo(joined, node, rootSchema), head);
}

/** The order of a list of words means nothing. */
function comparable(value: unknown): unknown {
  return Array.isArray(value) && value.every((item) => typeof item === 'string')
    ? new Set(value)
    : value;
}
