/** The configuration as the actors read it: checked, with defaults filled in and units resolved. */

export type WalMode = 'write' | 'fsync' | 'none';
export type DeduplicationMode = 'basic' | 'extended' | 'keep_first' | 'keep_latest';
export type FilterField = 'routing_key' | 'sharding_key';

export interface RetentionSettings {
  /** `Infinity` when unset, as is `maxBytes`. */
  readonly maxAgeMs: number;
  readonly maxBytes: number;
  readonly overflow: 'reject' | 'drop_oldest';
  readonly consumed: boolean;
  readonly minAgeMs: number;
}

export interface QueueSettings {
  readonly name: string;
  readonly storage: 'memory' | 'disk';
  readonly walMode: WalMode;
  readonly deduplicationMode: DeduplicationMode;
  readonly latencyMs: number;
  readonly pollMaxBatch: number;
  readonly pollMinBatch: number;
  /** The least batch for `consume`: 1 unless `poll_min_batch` is set. */
  readonly consumeMinBatch: number;
  readonly pollBatchTimeoutMs: number;
  readonly pollYieldEvery: number;
  /** Sorted, each field at most once. */
  readonly disabledFilters: readonly FilterField[];
  readonly maxMessageBytes: number;
  readonly retention: RetentionSettings;
}

/** Buckets `from` to `to`, both included. */
export type BucketRange = readonly [from: number, to: number];

export interface ShardLayout {
  readonly name: string;
  /** Ascending, with touching ranges joined, so that equal maps compare equal. Never empty. */
  readonly buckets: readonly BucketRange[];
}

/** What is fixed once data exists. */
export interface Layout {
  readonly bucketCount: number;
  /** In code-unit order of their names. Together they hold every bucket once. */
  readonly shards: readonly ShardLayout[];
  readonly partitions: number;
}

export interface MemorySettings {
  readonly limitBytes: number;
  readonly spillingPercent: number;
}

export interface SpillingSettings {
  readonly enabled: boolean;
  /** An absolute path, or '' for the temporary directory. */
  readonly root: string;
  /** `Infinity` for no limit, as for `maxClientBytes`. */
  readonly maxTotalBytes: number;
  readonly maxClientBytes: number;
  readonly maxPartBytes: number;
  readonly workersCount: number;
  readonly queueSize: number;
  readonly inline: boolean;
}

export interface FeatureSettings {
  readonly validation: boolean;
  readonly routerMetrics: boolean;
  readonly storageMetrics: boolean;
}

export interface OrchestratorSettings {
  readonly rebalanceTimeoutMs: number;
  readonly syncTimeoutMs: number;
}

export interface ListenAddress {
  /** As in a URL: an IPv6 address has its brackets. */
  readonly host: string;
  /** 0 picks a free one. */
  readonly port: number;
}

/** Absolute paths of PEM files. */
export interface TlsSettings {
  readonly certFile: string;
  readonly keyFile: string;
  /** What the other nodes' certificates are checked against, in place of the system's roots. */
  readonly caFile: string | undefined;
}

export interface Privilege {
  readonly permissions: readonly string[];
  readonly spaces?: readonly string[] | undefined;
  readonly universe?: boolean | undefined;
}

export interface Grants {
  readonly roles?: readonly string[] | undefined;
  readonly privileges?: readonly Privilege[] | undefined;
}

export interface User extends Grants {
  /** From `digestOf`. A user without a password cannot log in. */
  readonly passwordDigest: Buffer | undefined;
}

export interface Credentials {
  readonly users: ReadonlyMap<string, User>;
  readonly roles: ReadonlyMap<string, Grants>;
}

export interface EtcdSettings {
  readonly endpoints: readonly string[];
  /** Without a slash at its end. */
  readonly prefix: string;
  readonly username: string | undefined;
  readonly password: string | undefined;
  /** Its paths are absolute. */
  readonly ssl: EtcdSsl | undefined;
}

export interface EtcdSsl {
  readonly ca_file?: string | undefined;
  readonly ca_path?: string | undefined;
  readonly ssl_cert?: string | undefined;
  readonly ssl_key?: string | undefined;
  readonly verify_host?: boolean | undefined;
  readonly verify_peer?: boolean | undefined;
}

export interface ClusterSettings {
  readonly etcd: EtcdSettings;
  /** The PostgreSQL URL for each shard, by its name. */
  readonly journals: ReadonlyMap<string, string>;
  readonly leaseTtlMs: number;
  /** The URL at which the other nodes reach this one, if that is not its `listen`. */
  readonly advertise: string | undefined;
}

export interface Settings {
  /** An absolute path. */
  readonly dataDir: string;
  readonly memory: MemorySettings;
  readonly features: FeatureSettings;
  readonly queues: ReadonlyMap<string, QueueSettings>;
  readonly layout: Layout;
  readonly spilling: SpillingSettings;
  readonly orchestrator: OrchestratorSettings;
  readonly listen?: ListenAddress;
  readonly tls?: TlsSettings;
  /** Unset if everybody may do everything. */
  readonly credentials?: Credentials;
  readonly cluster?: ClusterSettings;
  /** With `config.etcd`: where the settings are kept, and which version of them this is. */
  readonly inEtcd?: { readonly etcd: EtcdSettings; readonly version: string };
  /** Keys that were accepted and have no effect, as dotted paths. */
  readonly ignored: readonly string[];
  /** Sentences for the logger, about accepted keys whose lack of effect could surprise. */
  readonly warnings: readonly string[];
}
