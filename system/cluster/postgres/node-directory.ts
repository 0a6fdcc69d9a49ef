import { join } from 'node:path';
import { SpillwayError } from '../../../protocols/errors.js';
import { QUEUES } from '../../../protocols/files.js';
import type { Claim, Disk, Index, Ports } from '../../../protocols/ports.js';
import { lockDataDir } from '../../data-directory.js';
import { onDisk } from '../../durable-files.js';

/** Apart from an embedded system's index, so that neither can be taken for the other. */
export const INDEX_COPY = 'cluster-index';

async function refuseEmbedded(disk: Disk, path: string): Promise<void> {
  const names = (await disk.list(path)).map(({ name }) => name);
  if (!names.includes(QUEUES) || (await disk.list(join(path, QUEUES))).length === 0) return;
  throw new SpillwayError(
    'CONFIG_INVALID',
    `data_dir ${path} holds the queues of an embedded system, which a cluster would not serve. ` +
      'Nothing was changed. Copy them with `spillway migrate`, and give this node another data_dir.',
  );
}

/** A cluster node's data_dir: its lock, and copies of its shards' indexes, which no start reuses. */
export class NodeDirectory {
  readonly #dropping = new Set<Promise<unknown>>();
  #copies = 0;

  private constructor(
    private readonly disk: Disk,
    readonly lock: Claim,
    readonly index: Index,
  ) {}

  static async open(ports: Ports, dataDir: string): Promise<NodeDirectory> {
    const { disk } = ports;
    const lock = await lockDataDir(disk, dataDir);
    const openIndex = async (): Promise<Index> => {
      await refuseEmbedded(disk, dataDir);
      await disk.remove(join(dataDir, INDEX_COPY));
      return ports.openIndex(join(dataDir, INDEX_COPY), { disposable: true });
    };
    try {
      return new NodeDirectory(disk, lock, await onDisk(`open data_dir ${dataDir}`, openIndex()));
    } catch (error) {
      await lock.release();
      throw error;
    }
  }

  /** A path in the index that has never been used. */
  newIndexPath(): string {
    return String(++this.#copies);
  }

  /** Nobody waits for it: a copy that stays costs only disk, until the node stops. */
  drop(copy: Index): void {
    const dropping: Promise<unknown> = copy
      .close()
      .catch(() => undefined)
      .then(() => this.#dropping.delete(dropping));
    this.#dropping.add(dropping);
  }

  async close(): Promise<void> {
    const { path } = this.lock;
    try {
      await Promise.all(this.#dropping);
      await this.index.close();
      await onDisk(`clear ${path}`, this.disk.remove(join(path, INDEX_COPY)));
    } finally {
      await onDisk(`unlock ${path}`, this.lock.release());
    }
  }
}
