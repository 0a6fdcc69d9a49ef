/**
 * A configuration as a tree whose nodes remember where they were written, so that an error can
 * name the user's own key and line after scopes are merged and layouts translated.
 */
import { printable, quote } from '../protocols/text.js';
import { withoutPassword } from './secrets.js';

export type Path = readonly (string | number)[];
export type Scalar = string | number | boolean | null;

export interface Place {
  readonly path: Path;
  /** Absent for a configuration given in code. */
  readonly line?: number;
  /** The key in etcd, printable. Absent for the local settings. */
  readonly source?: string;
}

export interface Node extends Place {
  readonly value: Scalar | Node[] | Map<string, Node>;
  /** The value came from a variable, and may be a password. */
  readonly secret?: boolean;
  /** Its problem is reported already, and what follows from that is not worth reporting. */
  readonly reported?: boolean;
}

const NO_ENTRIES: ReadonlyMap<string, Node> = new Map();

export function isMap(node: Node | undefined): boolean {
  return node?.value instanceof Map;
}

export function isList(node: Node | undefined): boolean {
  return Array.isArray(node?.value);
}

export function entriesOf(node: Node | undefined): ReadonlyMap<string, Node> {
  return node?.value instanceof Map ? node.value : NO_ENTRIES;
}

export function itemsOf(node: Node | undefined): readonly Node[] {
  return Array.isArray(node?.value) ? node.value : [];
}

export function find(node: Node | undefined, ...path: Path): Node | undefined {
  return path.reduce<Node | undefined>(
    (parent, step) =>
      typeof step === 'number' ? itemsOf(parent)[step] : entriesOf(parent).get(step),
    node,
  );
}

/** The node at `path`, or the last one on the way to it. */
export function closest(node: Node, ...path: Path): Node {
  return find(node, ...path) ?? closest(node, ...path.slice(0, -1));
}

/** A copy with `child` at `keys`, or with nothing there if `child` is undefined. */
export function put(node: Node, keys: readonly string[], child: Node | undefined): Node {
  const [key, ...deeper] = keys;
  if (key === undefined || find(node, ...keys) === child) return node;
  const entries = new Map(entriesOf(node));
  const parent = entries.get(key) ?? {
    path: [...node.path, key],
    line: child?.line,
    source: child?.source,
    value: new Map(),
  };
  const replacement = deeper.length > 0 ? put(parent, deeper, child) : child;
  if (replacement) entries.set(key, replacement);
  else entries.delete(key);
  return { ...node, value: entries };
}

export function toPlain({ value }: Node): unknown {
  if (Array.isArray(value)) return value.map(toPlain);
  if (!(value instanceof Map)) return value;
  return Object.fromEntries([...value].map(([key, child]) => [key, toPlain(child)]));
}

/** Such as `queues[0].retention.max_age`. */
export function formatPath(path: Path): string {
  const steps = path.map((step, index) => {
    if (typeof step === 'number') return `[${step}]`;
    const key = withoutPassword(step);
    const shown = /^\S{1,100}$/.test(key) ? printable(key) : quote(key);
    return index === 0 ? shown : `.${shown}`;
  });
  return steps.join('');
}

/** Whether an error must leave out what is written here. */
export function mayHoldPassword({ path, secret }: Node): boolean {
  return (
    secret === true ||
    path.some((step) =>
      /^(credentials|etcd|journal|advertise|context|listen|password.+)$/.test(String(step)),
    )
  );
}
