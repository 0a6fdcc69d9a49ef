import { join } from 'node:path';
import type { Scope } from '../../../actors/runtime/context.js';
import { OwnedSlots } from '../../../actors/runtime/owned-slots.js';
import type { QueueSettings } from '../../../config/settings.js';
import { SpillwayError } from '../../../protocols/errors.js';
import { READ_SLOTS } from '../../../protocols/limits.js';
import { encodeName } from '../../../protocols/names.js';
import type { ActorSystem } from '../../actor-system.js';
import { onDisk } from '../../durable-files.js';
import type { JournalPlace, ShardStore } from '../../storage.js';
import { deletedQueue, Fence } from './fence.js';
import { type JournalRef, postgresJournal } from './journal-actor.js';
import { JournalFiles } from './journal-files.js';
import { JournalIndex } from './journal-index.js';
import type { NodeDirectory } from './node-directory.js';
import {
  halfMigrated,
  type RegisteredQueue,
  type Registration,
  type Registry,
} from './registry.js';
import type { Tenure } from './tenure.js';
import { enterTimeline } from './timeline.js';

export class PostgresShard implements ShardStore {
  readonly #actor: JournalRef;
  readonly #readSlots = new OwnedSlots<Scope>(READ_SLOTS);
  /** Both by the journal's directory. */
  readonly #files = new Map<string, JournalFiles>();
  readonly #indexes = new Map<string, JournalIndex>();
  /** Of each prepared queue, by its name. */
  readonly #ids = new Map<string, string>();
  /** Queues that are prepared in one tick share a reading. An older one could lack them. */
  #reading: Promise<Registration | undefined> | undefined;

  constructor(
    private readonly system: ActorSystem,
    private readonly registry: Registry,
    private readonly node: NodeDirectory,
    private readonly tenure: Tenure,
    private readonly shardId: string,
  ) {
    const spec = postgresJournal(tenure, this.#files);
    this.#actor = system.runtime.spawn(system.files, spec) as unknown as JournalRef;
  }

  async prepare({ name, walMode }: QueueSettings): Promise<JournalPlace> {
    const { node, tenure, shardId } = this;
    const queue = await this.#find(name);
    if (!queue) throw deletedQueue(name);
    // So the shard is taken with its other queues, and a reload brings this one in.
    if (queue.migration?.done === false)
      throw new SpillwayError('UNKNOWN_QUEUE', halfMigrated(name).message);
    const fence = new Fence(
      { database: this.registry.databaseOf(tenure.shard), queue, shardId },
      tenure,
    );
    const index = new JournalIndex(fence, node.index, node.newIndexPath(), walMode === 'none');
    const files = new JournalFiles(fence);
    try {
      await fence.open();
      await enterTimeline(files, tenure.timeline);
      await onDisk(`copy an index into ${node.lock.path}`, index.load());
      tenure.check();
    } catch (error) {
      node.drop(index);
      throw error;
    }
    const directory = join('postgresql', encodeName(name), encodeName(tenure.shard));
    const earlier = this.#indexes.get(directory);
    if (earlier) node.drop(earlier);
    this.#ids.set(name, queue.id);
    this.#indexes.set(directory, index);
    this.#files.set(directory, files);
    const shared = { files: this.#actor, readSlots: this.#readSlots };
    return { ...shared, space: { full: false }, directory, index, indexPath: index.path };
  }

  async isStale(queue: string): Promise<boolean> {
    return (await this.#find(queue))?.id !== this.#ids.get(queue);
  }

  abandon(): void {
    this.tenure.abandon();
  }

  async release(): Promise<void> {
    this.abandon();
    await this.system.runtime.stop(this.#actor);
    for (const index of this.#indexes.values()) this.node.drop(index);
    this.#indexes.clear();
  }

  async #find(name: string): Promise<RegisteredQueue | undefined> {
    this.tenure.check();
    this.#reading ??= Promise.resolve().then(() => {
      this.#reading = undefined;
      return this.registry.read();
    });
    return (await this.tenure.during(this.#reading))?.queues.find((one) => one.name === name);
  }
}
