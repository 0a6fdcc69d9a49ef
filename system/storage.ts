/** Where the queues are kept: in the data directory, or in a cluster's PostgreSQL. */
import type { ShardOptions } from '../actors/shard/shard-tools.js';
import type { QueueSettings, Settings } from '../config/settings.js';
import type { Claim } from '../protocols/ports.js';
import type { ActorSystem } from './actor-system.js';

/** All that a QueueShard knows of its storage. */
export type JournalPlace = Pick<
  ShardOptions,
  'files' | 'space' | 'directory' | 'index' | 'indexPath' | 'existed' | 'readSlots'
>;

/** One shard's journals, for as long as this node owns it. */
export interface ShardStore {
  /** For one QueueShard, once the queue's earlier one on this store has stopped. */
  prepare(queue: QueueSettings): Promise<JournalPlace>;
  /** The prepared queue's QueueShard has started, so its journal is durably there. */
  recovered?(queue: string): void;
  /** Whether a prepared queue has since been deleted or replaced by another node. */
  isStale?(queue: string): Promise<boolean>;
  /** Fails all that waits and all that follows with `UNAVAILABLE`, so that its QueueShards stop at once. */
  abandon(): void;
  /** Its QueueShards have stopped. It never waits for a database. */
  release(): Promise<void>;
}

export interface Storage {
  /** Of this process's data_dir. */
  readonly lock: Claim;
  /** Records the settings' queues, or throws and changes nothing. It comes before all else. */
  adopt(settings: Settings): Promise<void>;
  /** The shards have recovered under these settings. */
  confirm(settings: Settings): Promise<void>;
  /** Configured now or not. */
  queueNames(): Promise<string[]>;
  /** Its shards on this node have stopped. Those on others get `UNKNOWN_QUEUE` from then on. */
  deleteQueue(queue: string): Promise<void>;
  /**
   * Makes this node the shard's only writer. `onFenced` is called at most once, when a request finds
   * that it no longer is; the store then stores and reads nothing more.
   */
  take(shard: string, onFenced: (reason: string) => void): Promise<ShardStore>;
  backUp(target: string): Promise<void>;
  /** Every store has been released. */
  close(): Promise<void>;
}

/** One node's databases, as they prove to be the same as another's. See cluster/etcd/vetting.ts. */
export interface Witness {
  /** Runs `work` while each of them shows the sign. False if one may have stopped showing it. */
  showing(sign: number, work: () => Promise<void>): Promise<boolean>;
  /** Whether each of them shows it. */
  sees(sign: number): Promise<boolean>;
}

export interface Witnesses {
  readonly all: Witness;
  /** For a node that comes back. Another shard's database being down must not keep it out. */
  readonly catalog: Witness;
}

/** What a node knows of its databases besides. */
export interface ClusterStorage extends Storage {
  /** The same for all who use these databases, once `adopt` has run. */
  readonly mark: string;
  readonly witnesses: Witnesses;
  /** A sentence for each that has stopped answering. */
  outages(): string[];
  /** A sentence, if this node's clock is far from theirs. */
  clockTrouble(): string | undefined;
}

let engine: Promise<typeof import('./engine.js')> | undefined;

/** A program without queues never loads it. Only the first call waits for the real event loop. */
export function loadEngine(): NonNullable<typeof engine> {
  return (engine ??= import('./engine.js'));
}

export async function openStorage(system: ActorSystem, settings: Settings): Promise<Storage> {
  if (!settings.cluster) return (await loadEngine()).LocalStorage.open(system, settings);
  // Imported here, so that an embedded system loads none of it.
  const { PostgresStorage } = await import('./cluster/postgres/storage.js');
  return PostgresStorage.open(system, settings);
}
