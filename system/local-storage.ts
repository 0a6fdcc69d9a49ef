import type { Scope } from '../actors/runtime/context.js';
import { OwnedSlots } from '../actors/runtime/owned-slots.js';
import type { Settings } from '../config/settings.js';
import { expected } from '../protocols/errors.js';
import { READ_SLOTS } from '../protocols/limits.js';
import type { Claim, Disk } from '../protocols/ports.js';
import type { ActorSystem } from './actor-system.js';
import { backUp } from './backup/backup.js';
import { DataDirectory } from './data-directory.js';
import type { ShardStore, Storage } from './storage.js';

/** An embedded system's queues. The directory's lock makes it the owner of every shard. */
export class LocalStorage implements Storage {
  /** By shard, the queues that have started there since they were last prepared. */
  readonly #recovered = new Map<string, Set<string>>();
  readonly #readSlots = new OwnedSlots<Scope>(READ_SLOTS);

  private constructor(
    private readonly system: ActorSystem,
    private readonly disk: Disk,
    private readonly directory: DataDirectory,
  ) {}

  static async open(system: ActorSystem, settings: Settings): Promise<Storage> {
    const { ports } = system;
    system.remarks.add(() => (system.directoryLoss ? [system.directoryLoss] : []));
    return new LocalStorage(system, ports.disk, await DataDirectory.open(ports, settings));
  }

  get lock(): Claim {
    return this.directory.lock;
  }

  async adopt(settings: Settings): Promise<void> {
    await this.directory.adopt(settings);
    const [open, next] = [this.directory.path, await this.disk.realPath(settings.dataDir)];
    if (next === open) return;
    const message = 'data_dir now leads to another directory, which the next start will open.';
    this.system.logger.warn({ open, next }, `${message} This one stays open until then.`);
  }

  async confirm(settings: Settings): Promise<void> {
    const { runtime, files } = this.system;
    const hasRecovered = (queue: string): boolean =>
      settings.layout.shards.every(({ name }) => this.#recovered.get(name)?.has(queue));
    await this.directory.confirm(
      settings,
      new Set([...settings.queues.keys()].filter(hasRecovered)),
    );
    if ([...settings.queues.values()].some(({ walMode }) => walMode !== 'none')) {
      // A disk that is full already refuses the first publish instead.
      await runtime.request(files, { type: 'setReserve', held: true }).catch(expected);
    }
  }

  queueNames(): Promise<string[]> {
    return Promise.resolve(this.directory.queueNames);
  }

  async deleteQueue(queue: string): Promise<void> {
    const { runtime, files } = this.system;
    await this.directory.deleteQueue(queue);
    // The IOWorkers still have its files open, which keeps their disk in use.
    await runtime.request(files, { type: 'remove', path: this.directory.queueDirectory(queue) });
  }

  take(shard: string): Promise<ShardStore> {
    const { directory } = this;
    const { files, space } = this.system;
    const recovered = new Set<string>();
    this.#recovered.set(shard, recovered);
    return Promise.resolve({
      prepare: ({ name }) => {
        recovered.delete(name);
        return Promise.resolve({
          ...{ files, space, index: directory.index, readSlots: this.#readSlots },
          directory: directory.shardDirectory(name, shard),
          indexPath: directory.indexPath(name, shard),
          existed: directory.hasStarted(name),
        });
      },
      recovered: (name) => void recovered.add(name),
      abandon: () => undefined,
      release: () => Promise.resolve(),
    });
  }

  backUp(target: string): Promise<void> {
    return backUp(this.system, this.disk, this.directory, target);
  }

  close(): Promise<void> {
    return this.directory.close();
  }
}
