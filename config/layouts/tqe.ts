/** Tarantool Queue Enterprise spreads over three roles what Spillway keeps at the top level. */
import type { Report } from '../report.js';
import { ORCHESTRATOR_ROLE, roleFeatures, ROUTER_ROLE, STORAGE_ROLE } from '../schema/document.js';
import { metricsByLayer, native } from '../schema/native.js';
import { treeFromObject } from '../source/object.js';
import { find, put, type Node } from '../tree.js';
import { valueOf } from '../values.js';
import { applyMoves, type Move } from './synonyms.js';

const MOVES: readonly Move[] = [
  { from: ['roles_cfg', STORAGE_ROLE, 'queues'], to: ['queues'] },
  { from: ['roles_cfg', ROUTER_ROLE, 'queues'], to: ['queues'] },
  { from: ['roles_cfg', ROUTER_ROLE, 'sharding'], to: ['sharding'] },
  { from: ['roles_cfg', ORCHESTRATOR_ROLE], to: ['orchestrator'] },
];

export function withoutRoles(root: Node, report: Report): Node {
  const moved = withRoleFeatures(applyMoves(root, MOVES, report), report);
  return put(moved, ['roles_cfg'], undefined);
}

/** A role's own word wins over the top-level `features`, which is the default for each. */
function withRoleFeatures(root: Node, report: Report): Node {
  const roles = [STORAGE_ROLE, ROUTER_ROLE].map((role) => {
    const section = find(root, 'roles_cfg', role);
    return section && (valueOf(find(section, 'features'), roleFeatures, report) ?? {});
  });
  const [storage, router] = roles;
  if (!storage && !router) return root;

  const shared = valueOf(find(root, 'features'), native.shape.features, report) ?? {};
  const metrics = metricsByLayer(shared.metrics_enabled);
  const features = {
    metrics_enabled: {
      router: router?.metrics_enabled ?? metrics.router,
      storage: storage?.metrics_enabled ?? metrics.storage,
    },
    validation_enabled: roles.some(
      (role) => role && (role.validation_enabled ?? shared.validation_enabled ?? true),
    ),
  };
  return put(root, ['features'], treeFromObject(features, report));
}
