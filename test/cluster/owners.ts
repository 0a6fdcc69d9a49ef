import assert from 'node:assert/strict';
import { Ownership } from '../../system/cluster/etcd/ownership.js';
import { until } from '../support/sandbox.js';

export const ROLES = ['a', 'b', 'c', 'd', 'e', 'очередь/f'];
const WITNESS = { showing: (_, work) => work().then(() => true), sees: async () => true };
export const LEASE_MS = 2000;

export const optionsOf = (etcd, name, more = {}) => ({
  etcd,
  leaseTtlMs: LEASE_MS,
  node: { name, url: `http://${name}.invalid`, token: `token-${name}` },
  roles: ROLES,
  ...more,
});

/** Like `until`, but it leaves the processor to the servers. */
export const eventually = (condition) => until(condition, { pauseMs: 2 });

/** Nodes in this process, which note what they are told. `hooks` run within `take` and `drop`. */
export function useOwners() {
  const owners = [];
  afterEach(async () => {
    const ended = owners.splice(0);
    await Promise.all(ended.map((owner) => owner.ownership.leave()));
    for (const { held, faults } of ended) assert.deepEqual([...held, ...faults], []);
  });
  return async (etcd, name, { hooks = {}, ...more } = {}) => {
    const owner = {
      held: new Set(),
      events: [],
      logs: [],
      faults: [],
      changes: 0,
      ownership: null,
    };
    const log = (_, message) => owner.logs.push(message);
    const listener = {
      async take(role) {
        if (!owner.ownership || owner.held.has(role)) owner.faults.push(`take ${role}`);
        await hooks.take?.(role);
        owner.held.add(role);
        owner.events.push(['take', role]);
      },
      async drop(role, how) {
        await hooks.drop?.(role);
        if (!owner.held.delete(role)) owner.faults.push(`drop ${role}`);
        owner.events.push([how, role]);
      },
      changed: () => owner.changes++,
    };
    const logger = { info: log, warn: log, error: log };
    owner.ownership = await Ownership.join({
      storageMark: 'one',
      witnesses: { all: WITNESS, catalog: WITNESS },
      ...optionsOf(etcd, name, more),
      logger,
      listener,
    });
    owners.push(owner);
    return owner;
  };
}

/** Resolves when the nodes hold these numbers of roles, each role once, and all know it. */
export function spread(owners, counts) {
  const agreed = (owner) => (role) =>
    new Set(owners.map(({ ownership }) => ownership.ownerOf(role)?.name)).size === 1 &&
    owners.every((other) => other === owner || !other.held.has(role));
  return eventually(() =>
    owners.every(
      (owner, index) => owner.held.size === counts[index] && [...owner.held].every(agreed(owner)),
    ),
  );
}

export const count = (owner, kind) => owner.events.filter(([one]) => one === kind).length;
