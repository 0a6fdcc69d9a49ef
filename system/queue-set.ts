import { cutPartitions } from '../config/partitions.js';
import type { QueueSettings, Settings } from '../config/settings.js';
import { checkStored, listQueues, type RunningQueue, type Topology } from '../config/topology.js';
import { expected, invalidRequest } from '../protocols/errors.js';
import type { Ref } from '../protocols/exchange.js';
import { QUEUES } from '../protocols/files.js';
import type { Claim } from '../protocols/ports.js';
import type { ShardProtocol } from '../protocols/shard.js';
import type { ActorSystem } from './actor-system.js';
import { type ClusterStorage, loadEngine, openStorage, type Storage } from './storage.js';

/** Where the queues' shards run: all in this process, or over the nodes of a cluster. */
export interface Shards {
  /** Does all that may fail before the topology takes new queues in. */
  prepare(settings: Settings, added: readonly QueueSettings[]): Promise<void>;
  /** The addresses of a new queue's shards, by their index in the layout. */
  open(queue: QueueSettings): readonly Ref<ShardProtocol>[];
  /** Resolves when what runs here is as the topology says. */
  follow(): Promise<void>;
  checkDeletable?(queue: string): Promise<void>;
  stop(): Promise<void>;
}

/** The queues that run, as the settings change. */
export class QueueSet {
  topology: Topology;
  #storage: Storage | undefined;
  #shards: Shards | undefined;

  constructor(
    private readonly system: ActorSystem,
    settings: Settings,
  ) {
    this.topology = { settings, partitions: cutPartitions(settings.layout), queues: new Map() };
  }

  get lock(): Claim | undefined {
    return this.#storage?.lock;
  }

  async apply(settings: Settings): Promise<void> {
    if (!this.#storage && (settings.queues.size > 0 || settings.cluster))
      await this.#open(settings);
    await this.#storage?.adopt(settings);
    await this.#noteRetired(settings);
    const before = this.topology.queues;
    const added = [...settings.queues.values()].filter(({ name }) => !before.has(name));
    await this.#shards?.prepare(settings, added);

    const queues = new Map<string, RunningQueue>();
    this.topology = { settings, partitions: cutPartitions(settings.layout), queues };
    for (const [name, queue] of settings.queues) {
      const shards = before.get(name)?.shards ?? this.#shards!.open(queue);
      queues.set(name, { settings: queue, shards });
    }
    for (const name of before.keys()) if (!queues.has(name)) this.#tellRemoved(name);
    await this.#shards?.follow();
    await this.#storage?.confirm(settings);
    await this.#tellOrchestrator();
  }

  async delete(name: string): Promise<void> {
    const { settings } = this.topology;
    if (this.#storage || !(await this.#hasData(settings))) return this.#delete(name);
    await this.#open(settings);
    try {
      await this.#delete(name);
    } finally {
      await this.closeDirectory();
      this.#storage = this.#shards = undefined;
    }
  }

  async backUp(target: string): Promise<void> {
    if (this.#storage) return this.#storage.backUp(target);
    throw invalidRequest('backup', 'this system has no queues, and so no data to copy');
  }

  async stopShards(): Promise<void> {
    await this.#shards?.stop();
  }

  async closeDirectory(): Promise<void> {
    await this.#storage?.close();
  }

  async #open(settings: Settings): Promise<void> {
    const { system } = this;
    const storage = (this.#storage = await openStorage(system, settings));
    storage.lock.answer?.((socket) => system.onCaller(socket));
    this.#shards =
      system.cluster?.shardsOn(storage as ClusterStorage) ??
      new (await loadEngine()).OwnShards(system, storage);
  }

  async #delete(name: string): Promise<void> {
    checkStored((await this.#storage?.queueNames()) ?? [], name);
    await this.#shards!.checkDeletable?.(name);
    const queues = new Map(this.topology.queues);
    queues.delete(name);
    this.topology = { ...this.topology, queues };
    await this.#tellOrchestrator();
    this.#tellRemoved(name);
    // What a shard could not sync is about to be deleted.
    await this.#shards!.follow().catch(expected);
    this.system.meters.forgetQueue(name);
    await this.#storage!.deleteQueue(name);
  }

  /** Without queues the directory is not opened, and must not be made. */
  async #hasData({ dataDir }: Settings): Promise<boolean> {
    const entries = await this.system.ports.disk.list(dataDir).catch(() => []);
    return entries.some(({ name }) => name === QUEUES);
  }

  async #noteRetired({ queues }: Settings): Promise<void> {
    const retired = (await this.#storage?.queueNames())?.filter((name) => !queues.has(name));
    if (!retired?.length) return;
    const problem = `These queues are stored and not configured: ${listQueues(retired)}.`;
    this.system.logger.info({}, `${problem} Their data stays until they are deleted.`);
  }

  #tellRemoved(queue: string): void {
    // In a cluster, another node may go on to delete it.
    this.system.meters.queues.delete(queue);
    this.system.runtime.tell(this.system.router, { type: 'queueRemoved', queue });
  }

  async #tellOrchestrator(): Promise<void> {
    await this.system.runtime.request(this.system.orchestrator, { type: 'followTopology' });
  }
}
