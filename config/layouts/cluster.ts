/** One process stands in for a whole cluster, so its instances' options become one set. */
import type { Report } from '../report.js';
import { roleSections, ROUTER_ROLE, scope, STORAGE_ROLE } from '../schema/document.js';
import { memoryLimit, native } from '../schema/native.js';
import { keysOf, schemaAt } from '../schema/navigate.js';
import { walMode } from '../schema/queue.js';
import { entriesOf, find, isMap, put, type Node } from '../tree.js';
import { valueOf } from '../values.js';
import type { Variables } from '../variables.js';
import type { Cluster, Instance } from './instances.js';
import { join } from './merge.js';

const ADVICE = 'Make them equal, or choose one instance with the "instance" option.';
/** A router's `wal.mode: none` must not cost the queues their journal. */
const STORAGE_KEYS = ['data_dir', 'wal', 'memory', 'spilling'];
const SHARDING_ROLE: Readonly<Record<string, string>> = {
  [STORAGE_ROLE]: 'storage',
  [ROUTER_ROLE]: 'router',
};

/** The result has Spillway's own keys and `roles_cfg`, with variables filled in. */
export async function joinInstances(
  cluster: Cluster,
  variables: Variables,
  report: Report,
): Promise<Node> {
  let root: Node = { path: [], value: new Map() };

  async function take(keys: string[], deciders: readonly Instance[]): Promise<void> {
    reportOutvoted(keys, deciders, cluster.all, report);
    const nodes: (Node | undefined)[] = [];
    for (const instance of deciders) {
      const node = find(instance.options, ...keys);
      nodes.push(node && (await variables.fill(node, instance)));
    }
    if (keys[0] === 'wal') checkInheritedMode(nodes, report);
    const agreed = keys[0] === 'memory' ? withLargestLimit(nodes, report) : nodes;
    root = put(root, keys, join(agreed, schemaAt(scope, keys), report, ADVICE));
  }

  // As in Tarantool, a variable that cannot be read is an error even if nothing uses it.
  for (const instance of cluster.chosen ? [cluster.chosen] : cluster.all)
    await variables.read(instance);
  for (const key of keysOf(native)) {
    await take(key === 'config' ? [key, 'etcd'] : [key], decidersOfKey(key, cluster));
  }
  for (const role of keysOf(roleSections)) {
    await take(['roles_cfg', role], decidersOfRole(role, cluster));
  }
  return root;
}

/** Lists as ignored the values that reach only instances with no say in them. */
function reportOutvoted(
  keys: readonly string[],
  deciders: readonly Instance[],
  all: readonly Instance[],
  report: Report,
): void {
  const seen = new Set<Node>();
  function visit(node: Node | undefined, counts: boolean): void {
    if (!node || seen.has(node)) return;
    seen.add(node);
    if (!counts && !isMap(node)) report.ignore(node);
    for (const child of entriesOf(node).values()) visit(child, counts);
  }
  if (deciders.length === all.length) return;
  for (const { options } of deciders) visit(find(options, ...keys), true);
  for (const { options } of all) visit(find(options, ...keys), false);
}

function decidersOfKey(key: string, { all, chosen }: Cluster): readonly Instance[] {
  // The layout is the same whichever instance is chosen.
  if (key === 'sharding') return all;
  if (chosen) return [chosen];
  return STORAGE_KEYS.includes(key) ? runnersAmong(all, STORAGE_ROLE) : all;
}

function decidersOfRole(role: string, { all, chosen }: Cluster): readonly Instance[] {
  const configured = all.filter(({ options }) => find(options, 'roles_cfg', role));
  const runners = runnersAmong(configured, role);
  return chosen && runners.includes(chosen) ? [chosen] : runners;
}

/** Those that run the role, or all of them if none says that it does. */
function runnersAmong(instances: readonly Instance[], role: string): readonly Instance[] {
  const runners = instances.filter(
    ({ roles, shardingRoles }) =>
      roles.includes(role) || shardingRoles.includes(SHARDING_ROLE[role] ?? ''),
  );
  return runners.length > 0 ? runners : instances;
}

/** Elsewhere a value wins over silence. Here that would drop the journal that the others keep. */
function checkInheritedMode(sections: readonly (Node | undefined)[], report: Report): void {
  const modes = sections.map((section) => find(section, 'mode'));
  const none = modes.find((mode) => valueOf(mode, walMode) === 'none');
  if (none && modes.includes(undefined)) {
    report.add(none, `conflicts with the default, write, of other instances. ${ADVICE}`);
  }
}

/** Instances are often sized differently, and no data depends on the choice. */
function withLargestLimit(
  sections: readonly (Node | undefined)[],
  report: Report,
): (Node | undefined)[] {
  const [largest] = sections
    .map((section) => find(section, 'limit'))
    .map((node) => ({ node, bytes: valueOf(node, memoryLimit, report) ?? 0 }))
    .sort((first, second) => second.bytes - first.bytes);
  return sections.map((section) => section && put(section, ['limit'], largest?.node));
}
