import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Settings } from '../config/settings.js';
import { expected, SpillwayError } from '../protocols/errors.js';
import { QUEUES, RESERVE_FILE } from '../protocols/files.js';
import { encodeName, isEncodedName } from '../protocols/names.js';
import type { Claim, Disk, Index, Ports } from '../protocols/ports.js';
import { quote } from '../protocols/text.js';
import {
  type Catalog,
  hasStarted,
  keeperOf,
  layoutChanged,
  nextCatalog,
  parseCatalog,
  withoutDeleted,
} from './catalog.js';
import { onDisk, writeSynced } from './durable-files.js';

export const CATALOG = 'catalog.json';
export const INDEX = 'index';
/** A backup has this file until all the others are durable. */
export const UNFINISHED_BACKUP = 'unfinished-backup';
const DELETED = 'deleted';

export function unfinishedBackup(path: string): SpillwayError {
  const problem = `${path} is a backup that was interrupted, and lacks data.`;
  return new SpillwayError('CORRUPT', `${problem} Delete it, and use a whole one.`);
}

/** Takes a directory, and creates it if need be. It stays there, whatever becomes of a link to it. */
export async function lockDataDir(disk: Disk, dataDir: string, watched = false): Promise<Claim> {
  await onDisk(`create data_dir ${dataDir}`, disk.makeDirectory(dataDir));
  const lock = await onDisk(
    `lock data_dir ${dataDir}`,
    disk.realPath(dataDir).then((path) => disk.lock(path, watched)),
  );
  if (lock) return lock;
  const problem = `${dataDir} is in use by another process, or by another start() in this one.`;
  const fix =
    'Close that, or share its queues with `listen` and `connect`, or use another data_dir.';
  throw new SpillwayError('DATA_DIR_LOCKED', `${problem} ${fix}`);
}

/** The data directory as a whole: its lock, its catalog and its index. The shards own the rest. */
export class DataDirectory {
  #catalog: Catalog | undefined;
  #started = new Set<string>();
  #index: Index | undefined;
  /** There are journals and no catalog, so only the shards can tell whether the layout is theirs. */
  #unconfirmed = false;

  private constructor(
    private readonly ports: Ports,
    readonly lock: Claim,
  ) {}

  static async open(ports: Ports, settings: Settings): Promise<DataDirectory> {
    const { dataDir } = settings;
    const lock = await lockDataDir(ports.disk, dataDir, true);
    const directory = new DataDirectory(ports, lock);
    try {
      await onDisk(`open data_dir ${dataDir}`, directory.#load(settings));
    } catch (error) {
      await directory.close();
      throw error;
    }
    return directory;
  }

  get index(): Index {
    return this.#index!;
  }

  get path(): string {
    return this.lock.path;
  }

  /** Configured now or not. */
  get queueNames(): string[] {
    return this.#catalog?.queues.map(({ name }) => name) ?? [];
  }

  hasStarted(queue: string): boolean {
    return this.#started.has(queue);
  }

  queueDirectory(queue: string): string {
    return join(this.lock.path, QUEUES, encodeName(queue));
  }

  shardDirectory(queue: string, shard: string): string {
    return join(this.queueDirectory(queue), encodeName(shard));
  }

  indexPath(queue: string, shard: string): string {
    return `${encodeName(queue)}/${encodeName(shard)}`;
  }

  /** Their directories. A catalog that was written anew lacks those that were not configured since. */
  async queuesOnDisk(): Promise<string[]> {
    const path = join(this.lock.path, QUEUES);
    await this.ports.disk.makeDirectory(path);
    return (await this.#namesIn(path)).map((name) => join(path, name));
  }

  /** Records the settings' queues, or throws and changes nothing. */
  async adopt(settings: Settings): Promise<void> {
    if (this.#unconfirmed) return;
    const catalog = nextCatalog(this.#catalog, settings, keeperOf(settings.dataDir));
    const known = new Set(this.queueNames);
    const queues = catalog.queues.map((queue) =>
      known.has(queue.name) ? queue : { ...queue, started: false },
    );
    await onDisk('write the catalog', this.#save({ ...catalog, queues }));
  }

  /** The shards have run under these settings, and all those of the `started` queues have recovered. */
  async confirm(settings: Settings, started: ReadonlySet<string>): Promise<void> {
    this.#unconfirmed = false;
    await this.adopt(settings);
    await this.#markStarted(started, true);
  }

  /** Its shards have stopped. */
  deleteQueue(queue: string): Promise<void> {
    return onDisk(`delete the queue ${quote(queue)}`, this.#deleteQueue(queue));
  }

  async close(): Promise<void> {
    try {
      await this.#index?.close();
    } finally {
      await onDisk(`unlock ${this.lock.path}`, this.lock.release());
    }
  }

  async #load(settings: Settings): Promise<void> {
    const { disk } = this.ports;
    const { path } = this.lock;
    const names = (await disk.list(path)).map(({ name }) => name);
    if (names.includes(UNFINISHED_BACKUP)) throw unfinishedBackup(path);
    if (names.includes(CATALOG)) {
      const file = join(path, CATALOG);
      this.#take(parseCatalog((await disk.readFile(file)).toString(), file));
    } else this.#unconfirmed = names.includes(QUEUES);
    if (this.#unconfirmed) await this.#checkShardNames(settings);
    const catalog = await this.#withoutDeleted();
    // With no queues, it is opened only to delete one, which has to work under any layout.
    if (settings.queues.size > 0) nextCatalog(catalog, settings, keeperOf(settings.dataDir));
    if (names.includes(DELETED)) await disk.remove(join(path, DELETED));
    if (catalog) await this.#saveIfRoom(catalog);
    this.#index = await this.#openIndex();
  }

  async #withoutDeleted(): Promise<Catalog | undefined> {
    const catalog = this.#catalog;
    if (!catalog || catalog.queues.every(hasStarted)) return catalog;
    const stored = new Set(await this.queuesOnDisk());
    return withoutDeleted(catalog, (name) => stored.has(this.queueDirectory(name)));
  }

  /** A start has to work on a full disk too, since only a running system can trim. */
  async #openIndex(): Promise<Index> {
    const { path } = this.lock;
    const open = (): Promise<Index> => this.ports.openIndex(join(path, INDEX));
    try {
      return await onDisk(`open the index in ${path}`, open());
    } catch (error) {
      if (expected(error).code !== 'NO_SPACE') throw error;
      await this.ports.disk.remove(join(path, RESERVE_FILE));
      return open();
    }
  }

  /** Without a catalog, each shard checks its own buckets, but nobody would miss a renamed shard. */
  async #checkShardNames({ layout, dataDir }: Settings): Promise<void> {
    const configured = new Set(layout.shards.map(({ name }) => encodeName(name)));
    for (const queue of await this.queuesOnDisk()) {
      const lost = (await this.#namesIn(queue)).find((name) => !configured.has(name));
      if (lost)
        throw layoutChanged(keeperOf(dataDir), `has a shard ${quote(lost)} that is not configured`);
    }
  }

  async #namesIn(directory: string): Promise<string[]> {
    return (await this.ports.disk.list(directory)).map(({ name }) => name).filter(isEncodedName);
  }

  async #save(catalog: Catalog): Promise<void> {
    if (isDeepStrictEqual(catalog, this.#catalog)) return;
    const { disk } = this.ports;
    const path = join(this.lock.path, CATALOG);
    await writeSynced(disk, `${path}.tmp`, Buffer.from(`${JSON.stringify(catalog)}\n`));
    await disk.rename(`${path}.tmp`, path);
    await disk.syncDirectory(this.lock.path);
    this.#take(catalog);
  }

  #take(catalog: Catalog): void {
    this.#catalog = catalog;
    this.#started = new Set(catalog.queues.filter(hasStarted).map(({ name }) => name));
  }

  async #markStarted(names: ReadonlySet<string>, started: boolean): Promise<void> {
    const catalog = this.#catalog!;
    const queues = catalog.queues.map((queue) =>
      names.has(queue.name) ? { ...queue, started } : queue,
    );
    await this.#saveIfRoom({ ...catalog, queues });
  }

  /** A full disk must stop neither a start nor a deletion, which are the ways to get room. */
  async #saveIfRoom(catalog: Catalog): Promise<void> {
    try {
      await onDisk('write the catalog', this.#save(catalog));
    } catch (error) {
      if (expected(error).code !== 'NO_SPACE') throw error;
    }
  }

  async #deleteQueue(queue: string): Promise<void> {
    const { disk } = this.ports;
    const queuesPath = join(this.lock.path, QUEUES);
    const deletedPath = join(this.lock.path, DELETED);
    const path = this.queueDirectory(queue);
    await this.#markStarted(new Set([queue]), false);
    // One rename takes it all, so that a crash leaves the queue whole or gone.
    await disk.makeDirectory(path);
    await disk.remove(deletedPath);
    await disk.rename(path, deletedPath);
    await disk.syncDirectory(queuesPath);
    await disk.remove(deletedPath);
    const queues = this.#catalog!.queues.filter(({ name }) => name !== queue);
    await this.#save({ ...this.#catalog!, queues });
    await this.index.removeAll(encodeName(queue));
  }
}
