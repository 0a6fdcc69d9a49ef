import { SpillwayError } from '../../../protocols/errors.js';
import type { Spillway } from '../../../system/index.js';
import type { Books } from '../checker/books.js';
import type { QueueBook } from '../checker/queue-book.js';
import type { Sent } from '../checker/sent.js';
import type { Directory } from '../world/directory.js';
import { BACKUPS, type World } from '../world/world.js';
import { audit } from './auditor.js';
import { Session, tolerate } from './session.js';

interface Backup {
  readonly path: string;
  readonly promised: ReadonlyMap<QueueBook, readonly Sent[]>;
  finished: boolean;
}

/** Takes backups at any moment, and restores them all at the end. */
export class Backups {
  readonly #taken: Backup[] = [];

  constructor(
    private readonly world: World,
    private readonly books: readonly Books[],
  ) {}

  async take({ system }: Session): Promise<void> {
    const durable = this.books.filter(({ plan }) => plan.wal !== 'none');
    const promised = new Map(durable.map(({ queue }) => [queue, queue.promised]));
    const backup = { path: `${BACKUPS}/${this.#taken.length}`, promised, finished: false };
    this.#taken.push(backup);
    try {
      await system.backup(backup.path);
      backup.finished = true;
    } catch (error) {
      tolerate(this.world, error);
    }
  }

  /** One that did not finish may be empty or refuse to start. If it does start, it is whole. */
  async restoreAll(start: (dataDir: string) => Promise<Spillway>): Promise<void> {
    const { world } = this;
    for (const { path, promised, finished } of this.#taken) {
      if (!finished && !(world.disk.find(path) as Directory | undefined)?.entries.size) continue;
      const system = await start(path).catch((error: unknown) => {
        const refused = error instanceof SpillwayError && /interrupted/.test(error.message);
        if (finished || !refused) throw error;
      });
      world.history.count(system ? 'path: backup restored' : 'path: unfinished backup refused');
      if (!system) continue;
      for (const [book, sent] of promised) await audit(new Session(world, system), book, sent);
      await system.close();
    }
  }
}
