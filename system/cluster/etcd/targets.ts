import { assign } from '../../../actors/orchestrator/assignor.js';
import type { Member, Roster } from './roster.js';

/**
 * The node that should own each role. Every node computes the same from the same keys. Roles that
 * the same nodes can take are spread evenly over those. An ailing node keeps what it has and is
 * given nothing. A role with no target stays where it is, or goes to whoever asks first.
 */
export function targetsOf({ members, claims }: Roster): Map<string, Member | undefined> {
  const healthy = members.filter(
    ({ leaving, ailing, sign }) => !leaving && !ailing && sign === undefined,
  );
  const pools = new Map<string, { candidates: Member[]; roles: string[] }>();
  for (const role of [...new Set(healthy.flatMap(({ roles }) => roles))].sort()) {
    const owner = claims.get(role)?.owner;
    if (owner?.ailing && !owner.leaving) continue;
    const candidates = healthy.filter(({ roles }) => roles.includes(role));
    const key = candidates.map(({ lease }) => lease).join();
    if (!pools.has(key)) pools.set(key, { candidates, roles: [] });
    pools.get(key)!.roles.push(role);
  }
  return new Map(
    [...pools.values()].flatMap(({ candidates, roles }) => {
      const owners = roles.map((role) => claims.get(role)?.owner);
      return assign(candidates, owners).map((target, index) => [roles[index]!, target] as const);
    }),
  );
}
