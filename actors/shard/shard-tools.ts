import type { Partition } from '../../config/partitions.js';
import type { Layout, QueueSettings } from '../../config/settings.js';
import type { Ref } from '../../protocols/exchange.js';
import type { DiskSpace, FilesProtocol } from '../../protocols/files.js';
import type { Account, Allocator } from '../../protocols/memory.js';
import type { Index } from '../../protocols/ports.js';
import type { ShardProtocol } from '../../protocols/shard.js';
import type { SpillingProtocol } from '../../protocols/spilling.js';
import type { Observer } from '../runtime/actor.js';
import type { Scope } from '../runtime/context.js';
import type { OwnedSlots } from '../runtime/owned-slots.js';

/** The shards of one queue, by their index in the layout. `max_bytes` is for all of them together. */
export interface QueueShards {
  readonly refs: readonly Ref<ShardProtocol>[];
  /** What each stores or is about to. Each shard writes its own counter and reads the others. */
  readonly bytes: Float64Array;
  /** No message of a shard is older than this. `Infinity` if it has none that it can drop. */
  readonly oldestMs: Float64Array;
}

/** A node's room for local copies of cold blocks, which all its shards share. */
export interface ColdSpace {
  usedBytes: number;
  limitBytes(): number;
}

export interface ShardOptions {
  readonly settings: () => QueueSettings;
  readonly layout: Layout;
  readonly shardIndex: number;
  readonly shardName: string;
  /** This shard's, in ascending order. */
  readonly partitions: readonly Partition[];
  readonly queueShards: QueueShards;
  /** Holds the journal. */
  readonly directory: string;
  /** An earlier start has made the journal, so an empty directory is a loss. */
  readonly existed?: boolean;
  readonly index: Index;
  /** All of this shard's keys in the index are under it. */
  readonly indexPath: string;
  readonly files: Ref<FilesProtocol>;
  readonly space: DiskSpace;
  /** Set where the journal is on another machine. */
  readonly coldSpace?: ColdSpace | undefined;
  readonly spilling: Ref<SpillingProtocol>;
  readonly allocator: Allocator;
  /** For all journals behind `files`, so that they do not all hold a buffer for a read at once. */
  readonly readSlots: OwnedSlots<Scope>;
  readonly random: () => number;
  readonly observer: Observer;
}

/** What every part of one incarnation of a QueueShard works with. */
export interface ShardTools extends ShardOptions {
  readonly scope: Scope;
  readonly account: Account;
  /** `wal.mode: none`: new segments have no files, and the SpillingService takes what leaves RAM. */
  readonly volatile: boolean;
  readonly spillClient: symbol;
  /** Crashes the shard so that it starts again from the journal alone. */
  readonly indexDamaged: (key: string) => never;
}

/** A buffer from the allocator, counted against the shard until `giveBack`. */
export function borrow({ allocator, account }: ShardTools, sizeBytes: number): Buffer {
  const buffer = allocator.take(sizeBytes);
  account.add(buffer.length);
  return buffer;
}

export function giveBack({ allocator, account }: ShardTools, buffer: Buffer): void {
  account.add(-buffer.length);
  allocator.recycle(buffer);
}
