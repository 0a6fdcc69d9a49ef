/** Spillway's own keys. Every other layout is translated into these. */
import { z } from 'zod';
import {
  MAX_BUCKET_COUNT,
  MAX_IO_WORKERS,
  MIN_MEMORY_LIMIT_BYTES,
} from '../../protocols/limits.js';
import { cluster, credentials, etcd, tls } from './access.js';
import {
  address,
  duration,
  flag,
  integer,
  name,
  path,
  pathOrEmpty,
  section,
  sectionWith,
  size,
  text,
} from './fields.js';
import { TARANTOOL_WAL } from './foreign.js';
import { queues, walMode } from './queue.js';

export const memoryLimit = size(MIN_MEMORY_LIMIT_BYTES);

const bucket = integer(1, MAX_BUCKET_COUNT);

export const shardingKeys = {
  /** Fixed once data exists. Default: the routing map's highest bucket, or 3000. */
  bucket_count: bucket,
  /** Each shard's buckets. Fixed once data exists. Default: one shard, `core-1`. */
  routing: z.record(
    name,
    sectionWith(
      {
        /** Each item is a bucket or `[from, to]`, both included. */
        buckets: z.array(z.union([bucket, z.tuple([bucket, bucket])])).min(1),
      },
      {},
    ),
  ),
};
export const sharding = section(shardingKeys);

export const orchestrator = section({
  /** How many partitions a group's members share. Fixed once data exists. Default: 10. */
  partitions: integer(1, MAX_BUCKET_COUNT),
  /** The time from a change of members to the rebalance. Seconds. Default: 0.1. */
  rebalance_timeout: duration('s', 0),
  /** A member that is silent for this long is evicted. Seconds. Default: 10. */
  sync_timeout: duration('s', 1),
});

export const spilling = section({
  /** Default: true. */
  enable: flag,
  /** Where spill files go. Default: the temporary directory. */
  root: pathOrEmpty,
  /** For all spill files. Bytes, or a string such as `1GiB`; 0 means no limit. Default: 20 GiB. */
  max_total_size: size(0),
  /** For one client. Bytes; 0 means no limit. Default: 0. */
  max_file_size: size(0),
  /** A new part file starts at this size. Bytes. Default: 100 MiB. */
  max_file_part_size: size(1),
  io_thread_pool: section({
    /** Reads and writes in flight; at most 64. Default: 2. */
    workers_count: integer(1, MAX_IO_WORKERS),
    /** Requests that may wait for a worker. Default: 1000. */
    queue_size: integer(1),
    /** Small writes and reads may run on the event loop while they are fast. Default: true. */
    inline: flag,
  }),
});

const metrics = z.union([flag, section({ router: flag, storage: flag })]);

export function metricsByLayer(
  enabled: z.output<typeof metrics> = {},
): Record<'router' | 'storage', boolean> {
  if (typeof enabled === 'boolean') return { router: enabled, storage: enabled };
  return { router: enabled.router ?? true, storage: enabled.storage ?? true };
}

/** Typed by reference: an inferred type would lose the other files' comments in the declarations. */
const importedKeys: {
  /** Each entry is a name, or a name with options. Default: none. */
  queues: typeof queues;
  /** Users and roles. With them, nobody but the embedding program is anonymous. Default: none. */
  credentials: typeof credentials;
  /** For `listen`: a certificate and its key, or `off` behind a proxy that does TLS. */
  tls: typeof tls;
  /** Makes this process one node of a cluster. Default: none. */
  cluster: typeof cluster;
} = { queues, credentials, tls, cluster };

export const nativeKeys = {
  /** Relative to the file, or in code to the working directory. Default: `spillway-data`. */
  data_dir: path,
  wal: section(
    {
      /** What a publish survives: `write` a crash, `fsync` power loss, `none` nothing. Default: `write`. */
      mode: walMode,
    },
    TARANTOOL_WAL,
  ),
  memory: section({
    /** The budget. Bytes, or a string such as `64MiB`; at least 1 MiB. Default: 256 MiB. */
    limit: memoryLimit,
    /** The share of the limit at which holders are told to give memory back. Default: 80. */
    spilling_percent: integer(1, 100),
  }),
  features: section({
    /** Per-method metrics, for both layers or for each. Default: true. */
    metrics_enabled: metrics,
    /** Schema checks of messages. Default: true. */
    validation_enabled: flag,
  }),
  ...importedKeys,
  sharding,
  /** For consumer groups. */
  orchestrator,
  spilling,
  /** Serves `connect`, the HTTP API and the live page at `host:port`. Port 0 picks one. Default: off. */
  listen: address,
  config: section({
    /** More settings, as YAML under `<prefix>/config/` in etcd, and watched. These win over them. */
    etcd,
  }),
  /** Written by `loadConfig`: the file's keys that it left out because they have no effect. */
  ignored: z.array(text),
};
export const native = section(nativeKeys);

/** A checked configuration: sizes are bytes, and durations numbers in their key's own unit. */
export type NativeConfig = z.output<typeof native>;
export type ShardingConfig = z.output<typeof sharding>;
export type EtcdConfig = z.output<typeof etcd>;
