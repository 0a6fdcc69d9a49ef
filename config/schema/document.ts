/** Everything that a file may hold: Spillway's keys and those of the TQE, Tarantool and YDB layouts. */
import { z } from 'zod';
import { etcd, variable } from './access.js';
import { choice, flag, name, section, text, type Section } from './fields.js';
import * as foreign from './foreign.js';
import {
  memoryLimit,
  nativeKeys,
  orchestrator,
  sharding,
  shardingKeys,
  spilling,
} from './native.js';
import { queues } from './queue.js';

export const STORAGE_ROLE = 'roles.tqe-storage';
export const ROUTER_ROLE = 'roles.tqe-router';
export const ORCHESTRATOR_ROLE = 'roles.tqe-orchestrator';

export const roleFeatures = section({ metrics_enabled: flag, validation_enabled: flag });

export const roleSections = section(
  {
    [STORAGE_ROLE]: section({ features: roleFeatures, queues }),
    [ROUTER_ROLE]: section({ features: roleFeatures, queues, sharding }),
    [ORCHESTRATOR_ROLE]: orchestrator,
  },
  foreign.ANY_KEY,
);

export const roleNames = z.array(text);
export const shardingRoles = z.array(choice('router', 'storage', 'rebalancer'));
export const context = z.record(name, variable);

const tableService = section(
  { spilling_service_config: section({ local_file_config: spilling }, foreign.ANY_KEY) },
  foreign.ANY_KEY,
);

const layoutKeys = {
  config: section(
    {
      /** More settings, as YAML under `<prefix>/config/` in etcd, and watched. These win over them. */
      etcd,
      /** Variables, from the environment or from files, that fill `{{ context.name }}`. */
      context,
      table_service_config: tableService,
    },
    [...foreign.TARANTOOL_CONFIG, ...foreign.YDB_SECTIONS],
  ),
  /** Tarantool's name for the budget: `memtx.memory` is `memory.limit`. */
  memtx: section({ memory: memoryLimit }, foreign.TARANTOOL_MEMTX),
  /** TQE's layout: the options of its storage, router and orchestrator roles. */
  roles_cfg: roleSections,
  /** The roles that an instance runs or, as a map, the same as `roles_cfg`. */
  roles: z.union([roleNames, roleSections]),
  /** YDB's layout: `spilling_service_config.local_file_config` is `spilling`. */
  table_service_config: tableService,
};

/** Spelled out by reference, so that the declarations keep the comments of native.ts. */
type Options = Omit<typeof nativeKeys, 'sharding' | 'config'> &
  typeof layoutKeys & {
    sharding: Section<
      typeof shardingKeys & {
        /** Without a routing map, the replica sets that have `storage` here are the shards. */
        roles: typeof shardingRoles;
      }
    >;
  };

const options: Options = {
  ...nativeKeys,
  ...layoutKeys,
  sharding: section({ ...shardingKeys, roles: shardingRoles }, foreign.TARANTOOL_SHARDING),
};

/** The keys of any one scope. */
export const scope: z.ZodType = section(options, foreign.TARANTOOL_SECTIONS);

// The scopes' types are left loose: spelled out, they would repeat every option four times.
type Scopes = z.ZodType<Record<string, object>, Record<string, object>>;

const replicaset = section({ ...options, instances: z.record(name, scope) }, [
  ...foreign.TARANTOOL_SECTIONS,
  ...foreign.TARANTOOL_REPLICASET,
]);
const group = section(
  { ...options, replicasets: z.record(name, replicaset) },
  foreign.TARANTOOL_SECTIONS,
);
const groups: Scopes = z.record(name, group);

export const document: Section<
  Options & {
    /** Tarantool's scopes: `groups.*.replicasets.*.instances.*`. The narrower one wins. */
    groups: Scopes;
  }
> = section({ ...options, groups }, [
  ...foreign.TARANTOOL_SECTIONS,
  ...foreign.YDB_SECTIONS,
  ...foreign.EXTENSIONS,
]);

/** A configuration in code. The keys are those of the YAML file. */
export type Config = z.input<typeof document>;

/** A range counts as a list, which is what TypeScript infers for it in a variable. */
type ReadOnly<Value> = Value extends readonly (infer Item)[]
  ? readonly ReadOnly<Item>[]
  : { readonly [Key in keyof Value]: ReadOnly<Value[Key]> };

/** What `start()` takes: a `Config`, also one that is declared `as const`. */
export type ReadonlyConfig = ReadOnly<Config>;
