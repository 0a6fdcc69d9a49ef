import { createHash } from 'node:crypto';
import { quote } from '../protocols/text.js';
import type { Report } from './report.js';
import type { NativeConfig } from './schema/native.js';
import type { Credentials, User } from './settings.js';
import { entriesOf, find, itemsOf, type Node } from './tree.js';

/** Roles that exist without being defined: Spillway's three, then Tarantool's. */
const BUILT_IN_ROLES = [
  'tqe_producer',
  'tqe_consumer',
  'super',
  'public',
  'replication',
  'sharding',
];

/** Refuses roles that include themselves. */
export function checkCredentials(credentials: Node | undefined, report: Report): void {
  const roles = entriesOf(find(credentials, 'roles'));
  const finished = new Set<string>();
  for (const start of roles.keys()) {
    // An explicit stack, since a chain of roles can be longer than the call stack allows.
    const trail = [{ role: start, next: 0 }];
    const onTrail = new Set([start]);
    for (let step = trail.at(-1); step; step = trail.at(-1)) {
      const item = finished.has(step.role)
        ? undefined
        : itemsOf(find(roles.get(step.role), 'roles'))[step.next++];
      if (!item) {
        finished.add(step.role);
        onTrail.delete(step.role);
        trail.pop();
      } else if (typeof item.value !== 'string') {
        continue;
      } else if (onTrail.has(item.value)) {
        report.add(item, `makes the role ${quote(step.role)} include itself. Remove it.`);
      } else {
        onTrail.add(item.value);
        trail.push({ role: item.value, next: 0 });
      }
    }
  }
}

/** Not an error: Tarantool lets an application create roles outside the configuration. */
export function undefinedRoles({ credentials = {} }: NativeConfig): string[] {
  const { users = {}, roles = {} } = credentials;
  const granted = [...Object.values(users), ...Object.values(roles)].flatMap(
    (holder) => holder.roles ?? [],
  );
  return [...new Set(granted)].filter(
    (role) => !BUILT_IN_ROLES.includes(role) && !Object.hasOwn(roles, role),
  );
}

/** Passwords are compared by their digests, which all have one length. */
export const DIGEST_BYTES = 32;

export function digestOf(password: string): Buffer {
  return createHash('sha256').update(password.normalize()).digest();
}

export function credentialsOf(config: NonNullable<NativeConfig['credentials']>): Credentials {
  const { users = {}, roles = {} } = config;
  const listed = Object.entries(users).map(([name, { password, ...grants }]): [string, User] => [
    name,
    { ...grants, passwordDigest: password ? digestOf(password) : undefined },
  ]);
  return { users: new Map(listed), roles: new Map(Object.entries(roles)) };
}
