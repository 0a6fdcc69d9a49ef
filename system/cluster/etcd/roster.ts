/** What the keys in etcd say: `nodes/<name>` holds a node's record, and `roles/<role>` its name. */
import type { IKeyValue } from 'etcd3';
import { z } from 'zod';

export const NODES = 'nodes/';
export const ROLES = 'roles/';

const recordSchema = z.object({
  url: z.string(),
  token: z.string(),
  leaving: z.boolean(),
  /** It has failed to take a role a short while ago. */
  ailing: z.boolean(),
  /** Those that it can take. */
  roles: z.array(z.string()),
  leaseTtlMs: z.number(),
  /** Tells whether it has the same settings for the queues as another. */
  queuesMark: z.string().optional(),
  /** Set while it joins: what it shows in its databases. See vetting.ts. */
  sign: z.number().optional(),
  /** It has been a member, and shows its sign in the catalog's database alone. */
  returning: z.boolean(),
  /** The signs of others that its own databases show, and those that they do not. */
  seen: z.array(z.number()),
  unseen: z.array(z.number()),
});

export type NodeRecord = z.infer<typeof recordSchema>;

export interface Member extends NodeRecord {
  readonly name: string;
  readonly lease: string;
}

export interface Claim {
  readonly lease: string;
  /** Tells this key from an earlier or later one for the same role. */
  readonly revision: string;
  readonly owner: Member | undefined;
}

export interface Roster {
  /** In the order in which they joined. */
  readonly members: readonly Member[];
  readonly claims: ReadonlyMap<string, Claim>;
}

export function rosterOf(entries: ReadonlyMap<string, IKeyValue>): Roster {
  const under = (directory: string): [string, IKeyValue][] =>
    [...entries]
      .filter(([key]) => key.startsWith(directory))
      .map(([key, entry]) => [key.slice(directory.length), entry]);
  const members = under(NODES)
    .sort(([, left], [, right]) => Number(left.create_revision) - Number(right.create_revision))
    .flatMap(([name, { value, lease }]) => {
      const record = recordOf(value);
      return record ? [{ ...record, name, lease }] : [];
    });
  const claims = under(ROLES).map(([role, { lease, create_revision }]): [string, Claim] => {
    const owner = members.find((member) => member.lease === lease);
    return [role, { lease, revision: create_revision, owner }];
  });
  return { members, claims: new Map(claims) };
}

/** A key that something else has written is no node. */
function recordOf(value: Buffer): NodeRecord | undefined {
  try {
    return recordSchema.parse(JSON.parse(value.toString()));
  } catch {
    return undefined;
  }
}
