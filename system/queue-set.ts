import { supervisor } from '../actors/runtime/actor.js';
import { queueShard } from '../actors/shard/queue-shard.js';
import { cutPartitions } from '../config/partitions.js';
import type { QueueSettings, Settings } from '../config/settings.js';
import { findQueue, type RunningQueue, type Topology } from '../config/topology.js';
import { expected } from '../protocols/errors.js';
import type { Ref } from '../protocols/exchange.js';
import type { Ports } from '../protocols/ports.js';
import type { ShardProtocol } from '../protocols/shard.js';
import type { ActorSystem } from './actor-system.js';
import { backUp } from './backup/backup.js';
import { DataDirectory } from './data-directory.js';

/** Waits for all, then throws the first failure. */
async function settleAll(work: readonly Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}

/** The queues that run: spawns and stops their shards as the settings change. */
export class QueueSet {
  topology: Topology;
  #directory: DataDirectory | undefined;
  /** By shard index. */
  #supervisors: Ref<never>[] = [];

  constructor(
    private readonly system: ActorSystem,
    private readonly ports: Ports,
    settings: Settings,
  ) {
    this.topology = { settings, partitions: cutPartitions(settings.layout), queues: new Map() };
  }

  async apply(settings: Settings): Promise<void> {
    const { runtime, files } = this.system;
    if (settings.queues.size > 0) {
      this.#directory ??= await DataDirectory.open(this.ports, settings);
      this.#directory.lock.answer?.((socket) => this.system.onCaller(socket));
    }
    await this.#directory?.adopt(settings);
    const before = this.topology.queues;
    if (before.size === 0) await this.stopShards();
    if (this.#supervisors.length === 0 && settings.queues.size > 0) {
      const spawn = (name: string): Ref<never> =>
        runtime.spawn(runtime.root, supervisor('Shard', name));
      this.#supervisors = settings.layout.shards.map(({ name }) => spawn(name));
    }

    const queues = new Map<string, RunningQueue>();
    this.topology = { settings, partitions: cutPartitions(settings.layout), queues };
    for (const [name, queue] of settings.queues) {
      const kept = before.get(name)?.shards;
      queues.set(name, { settings: queue, shards: kept ?? this.#spawnShards(queue) });
      for (const shard of kept ?? []) runtime.tell(shard, { type: 'reconfigured' });
    }
    await settleAll([
      ...[...before].map(async ([name, queue]) => queues.has(name) || this.#stop(queue)),
      ...[...queues].map(async ([name, queue]) => before.has(name) || this.#recover(queue)),
    ]);
    await this.#directory?.confirm(settings);
    await runtime.request(this.system.orchestrator, { type: 'followTopology' });
    if ([...settings.queues.values()].some(({ walMode }) => walMode !== 'none')) {
      // A disk that is full already refuses the first publish instead.
      await runtime.request(files, { type: 'setReserve', held: true }).catch(expected);
    }
  }

  async delete(name: string): Promise<void> {
    const { runtime, files } = this.system;
    const directory = this.#directory;
    if (!directory?.has(name)) return void findQueue(this.topology, name);
    const queues = new Map(this.topology.queues);
    const running = queues.get(name);
    queues.delete(name);
    this.topology = { ...this.topology, queues };
    await runtime.request(this.system.orchestrator, { type: 'followTopology' });
    // What a shard could not sync is about to be deleted.
    if (running) await this.#stop(running).catch(expected);
    await directory.deleteQueue(name);
    // The IOWorkers still have its files open, which keeps their disk in use.
    await runtime.request(files, { type: 'remove', path: directory.queueDirectory(name) });
  }

  backUp(target: string): Promise<void> {
    return backUp(this.system, this.ports.disk, this.#directory, target);
  }

  stopShards(): Promise<void> {
    return settleAll(this.#supervisors.splice(0).map((shard) => this.system.runtime.stop(shard)));
  }

  async closeDirectory(): Promise<void> {
    await this.#directory?.close();
  }

  #stop({ settings, shards }: RunningQueue): Promise<void> {
    const { runtime, router } = this.system;
    runtime.tell(router, { type: 'queueRemoved', queue: settings.name });
    return settleAll(shards.map((shard) => runtime.stop(shard)));
  }

  /** A damaged shard answers its own requests with the cause, and the others work. */
  async #recover({ shards }: RunningQueue): Promise<void> {
    const recovered = shards.map((shard) =>
      this.system.runtime.request(shard, { type: 'listGroups' }).catch((error: unknown) => {
        if (expected(error).code === 'LAYOUT_CHANGED') throw error;
      }),
    );
    await settleAll(recovered);
  }

  #spawnShards(initial: QueueSettings): Ref<ShardProtocol>[] {
    const { runtime, files, space, spilling, ledger, meters } = this.system;
    const { settings, partitions } = this.topology;
    const { layout } = settings;
    const { name } = initial;
    const directory = this.#directory!;
    const refs: Ref<ShardProtocol>[] = [];
    const counters = (): Float64Array => new Float64Array(layout.shards.length);
    const queueShards = { refs, bytes: counters(), oldestMs: counters() };
    // A queue that has been taken out keeps its last settings while it stops.
    let latest = initial;
    const current = (): QueueSettings =>
      (latest = this.topology.queues.get(name)?.settings ?? latest);
    layout.shards.forEach(({ name: shardName }, shardIndex) => {
      const spec = queueShard({
        ...{ layout, shardIndex, shardName, queueShards, files, space, spilling },
        settings: current,
        partitions: partitions.filter(({ shard }) => shard === shardIndex),
        directory: directory.shardDirectory(name, shardName),
        index: directory.index,
        indexPath: directory.indexPath(name, shardName),
        allocator: ledger,
        random: () => this.ports.random(),
        observer: meters.shard(name, shardName),
      });
      refs.push(runtime.spawn(this.#supervisors[shardIndex]!, spec));
    });
    return refs;
  }
}
