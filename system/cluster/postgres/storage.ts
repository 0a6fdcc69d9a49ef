import { createHash } from 'node:crypto';
import type { Settings } from '../../../config/settings.js';
import { invalidRequest } from '../../../protocols/errors.js';
import type { Claim } from '../../../protocols/ports.js';
import type { ActorSystem } from '../../actor-system.js';
import type { ClusterStorage, ShardStore, Storage, Witnesses } from '../../storage.js';
import { ClockCheck } from './clock-check.js';
import { NodeDirectory } from './node-directory.js';
import { halfMigrated, type Registration, Registry, without } from './registry.js';
import { PostgresShard } from './shard-store.js';
import { Tenure } from './tenure.js';
import { witnessOf } from './witness.js';

/** A cluster's queues, in the databases of `cluster.journal`. */
export class PostgresStorage implements ClusterStorage {
  readonly witnesses: Witnesses;
  readonly #clockCheck: ClockCheck;
  #shards: Registration['shards'] = [];

  private constructor(
    private readonly system: ActorSystem,
    private readonly registry: Registry,
    private readonly node: NodeDirectory,
  ) {
    const { databases } = registry;
    this.witnesses = { all: witnessOf(databases), catalog: witnessOf(databases.slice(0, 1)) };
    this.#clockCheck = new ClockCheck(databases[0]!, system.clock);
  }

  static async open(system: ActorSystem, settings: Settings): Promise<Storage> {
    const registry = await Registry.of(settings.cluster!, system.logger);
    return new PostgresStorage(
      system,
      registry,
      await NodeDirectory.open(system.ports, settings.dataDir),
    );
  }

  get lock(): Claim {
    return this.node.lock;
  }

  get mark(): string {
    const ids = this.#shards.map(({ id }) => id).sort();
    return createHash('sha256').update(ids.join()).digest('base64url');
  }

  outages(): string[] {
    return this.registry.databases.flatMap((database) => database.outage ?? []);
  }

  clockTrouble(): string | undefined {
    return this.#clockCheck.remark();
  }

  async adopt(settings: Settings): Promise<void> {
    const { registry } = this;
    // The old password may no longer do for what follows.
    await registry.takePasswords(settings.cluster!);
    const registration = await registry.update((latest) => {
      for (const { name, migration } of latest?.queues ?? []) {
        if (migration?.done === false && settings.queues.has(name)) throw halfMigrated(name);
      }
      return registry.extend(latest, settings);
    });
    this.#shards = registration.shards;
    for (const database of registry.databases) database.proven = true;
    await this.#clockCheck.measure();
    const trouble = this.clockTrouble();
    if (trouble) this.system.logger.warn({}, trouble);
    await registry.sweep(registration);
  }

  /** The catalog is never missing here, so `adopt` has checked everything. */
  confirm(): Promise<void> {
    return Promise.resolve();
  }

  async queueNames(): Promise<string[]> {
    return (await this.registry.read())?.queues.map(({ name }) => name) ?? [];
  }

  async deleteQueue(queue: string): Promise<void> {
    await this.registry.sweep(await this.registry.update((latest) => without(latest!, queue)));
  }

  async take(shard: string, onFenced: (reason: string) => void): Promise<ShardStore> {
    const { system, registry, node } = this;
    const registered = this.#shards.find(({ name }) => name === shard)!;
    const tenure = await Tenure.begin(registry.databaseOf(shard), registered, onFenced);
    return new PostgresShard(system, registry, node, tenure, registered.id);
  }

  backUp(): Promise<void> {
    const advice = "Use PostgreSQL's own backups, such as pg_basebackup or pg_dump";
    return Promise.reject(
      invalidRequest('backup', `a cluster keeps its queues in PostgreSQL. ${advice}`),
    );
  }

  close(): Promise<void> {
    this.registry.close();
    return this.node.close();
  }
}
