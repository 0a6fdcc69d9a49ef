import { supervisor } from '../actors/runtime/actor.js';
import { queueShard } from '../actors/shard/queue-shard.js';
import type { QueueShards, ShardOptions } from '../actors/shard/shard-tools.js';
import type { QueueSettings } from '../config/settings.js';
import type { Topology } from '../config/topology.js';
import { expected } from '../protocols/errors.js';
import type { Ref } from '../protocols/exchange.js';
import type { ShardProtocol } from '../protocols/shard.js';
import type { ActorSystem } from './actor-system.js';
import { settleAll } from './settle-all.js';
import type { JournalPlace, ShardStore } from './storage.js';

/** One shard while it is on this node: its store, its supervisor and a QueueShard for each queue. */
export class HostedShard {
  readonly queues = new Map<string, Ref<ShardProtocol>>();
  readonly #supervisor: Ref<never>;
  /** Spawned since the last `follow`. */
  readonly #fresh = new Set<Ref<ShardProtocol>>();

  constructor(
    private readonly system: ActorSystem,
    readonly store: ShardStore,
    private readonly index: number,
    private readonly name: string,
  ) {
    this.#supervisor = system.runtime.spawn(system.runtime.root, supervisor('Shard', name));
  }

  spawn(
    initial: QueueSettings,
    place: JournalPlace & Pick<ShardOptions, 'coldSpace'>,
    queueShards: QueueShards,
  ): Ref<ShardProtocol> {
    const { system, index: shardIndex, name: shardName } = this;
    const { settings, partitions } = system.topology;
    const { name } = initial;
    // A queue that has been taken out keeps its last settings while it stops.
    let latest = initial;
    let seen: Topology | undefined;
    const currentSettings = (): QueueSettings => {
      if (seen === system.topology) return latest;
      const queue = system.topology.queues.get(name);
      if (queue) [seen, latest] = [system.topology, queue.settings];
      return latest;
    };
    const spec = queueShard({
      ...{ layout: settings.layout, shardIndex, shardName, queueShards, ...place },
      settings: currentSettings,
      partitions: partitions.filter(({ shard }) => shard === shardIndex),
      spilling: system.spilling,
      allocator: system.ledger,
      random: () => system.ports.random(),
      observer: system.meters.shard(name, shardName),
    });
    const ref = system.runtime.spawn(this.#supervisor, spec);
    this.queues.set(name, ref);
    this.#fresh.add(ref);
    return ref;
  }

  /** Stops the queues that have left the topology, and resolves when the new ones have recovered. */
  async follow(): Promise<void> {
    const { runtime, topology } = this.system;
    await settleAll(
      [...this.queues].map(async ([name, ref]) => {
        const fresh = this.#fresh.delete(ref);
        if (!topology.queues.has(name)) await this.stopQueue(name);
        else if (fresh) await this.#recover(name, ref);
        else runtime.tell(ref, { type: 'reconfigured' });
      }),
    );
  }

  stopQueue(name: string): Promise<void> {
    const ref = this.queues.get(name)!;
    this.queues.delete(name);
    return this.system.runtime.stop(ref);
  }

  async stop(): Promise<void> {
    try {
      await this.system.runtime.stop(this.#supervisor);
    } finally {
      await this.store.release();
    }
  }

  /** A damaged shard answers its own requests with the cause, and the others work. */
  async #recover(queue: string, ref: Ref<ShardProtocol>): Promise<void> {
    try {
      await this.system.runtime.request(ref, { type: 'listGroups' });
      this.store.recovered?.(queue);
    } catch (error) {
      if (expected(error).code === 'LAYOUT_CHANGED') throw error;
    }
  }
}

export function newQueueShards(refs: readonly Ref<ShardProtocol>[], count: number): QueueShards {
  return { refs, bytes: new Float64Array(count), oldestMs: new Float64Array(count) };
}
