/**
 * Copies an embedded system's journals into a cluster, byte for byte, so that ids, keys and cursors
 * stay what they were. The queues are registered as unfinished first, and as whole together last.
 */
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { decodeHead, EMPTY_HEAD, HEAD_FILE } from '../../../actors/shard/journal/head.js';
import { listSegments } from '../../../actors/shard/journal/segment-listing.js';
import { SpillwayError } from '../../../protocols/errors.js';
import { BACKUP_ID_GAP, GROUP_COMMIT_BYTES } from '../../../protocols/limits.js';
import type { DirectoryEntry, Disk } from '../../../protocols/ports.js';
import { quote } from '../../../protocols/text.js';
import type { Catalog } from '../../catalog.js';
import { Fence } from './fence.js';
import { JournalFiles } from './journal-files.js';
import { isTimelineMark } from './timeline.js';
import { type RegisteredQueue, type Registration, type Registry, without } from './registry.js';

/** A data directory that is locked, and whose journals are whole. */
export interface Source {
  readonly disk: Disk;
  readonly catalog: Catalog;
  shardDirectory(queue: string, shard: string): string;
}

export interface MigratedQueue {
  readonly name: string;
  readonly sizeBytes: number;
  /** An earlier run had finished it. */
  readonly skipped: boolean;
}

interface SourceQueue {
  /** Changes whenever the embedded system writes to the queue. */
  readonly fingerprint: string;
  readonly shards: ReadonlyMap<string, readonly DirectoryEntry[]>;
  readonly sizeBytes: number;
}

const FILES_OF_QUEUE = `
  select f.name, (
    select encode(bytes, 'hex') from spillway.frames
    where file = f.id and start = 0 and f.name = '${HEAD_FILE}') as head
  from spillway.journals j join spillway.files f on f.journal = j.id where j.queue = $1`;

const SET_STATE = 'update spillway.journals set state = $3 where queue = $1 and state = $2';

export class Migration {
  readonly #queues = new Map<string, SourceQueue>();

  constructor(
    private readonly registry: Registry,
    private readonly source: Source,
  ) {}

  /** `onCopying` is called before each queue that is not done yet. */
  async run(onCopying: (queue: string) => void): Promise<MigratedQueue[]> {
    const { registry, source } = this;
    for (const { name } of source.catalog.queues) this.#queues.set(name, await this.#survey(name));
    const registration = await registry.update((latest) => this.#register(latest));
    await registry.sweep(registration);
    const unfinished = registration.queues.filter(
      ({ name, migration }) => this.#queues.has(name) && !migration?.done,
    );
    for (const queue of unfinished) {
      onCopying(queue.name);
      for (const shard of registration.shards) await this.#copyShard(queue, shard);
    }
    const copied = new Set(unfinished.map(({ id }) => id));
    await registry.update((latest) => ({
      ...latest!,
      queues: latest!.queues.map((queue) =>
        copied.has(queue.id) ? this.#mark(queue, true) : queue,
      ),
    }));
    return [...this.#queues].map(([name, { sizeBytes }]) => {
      return { name, sizeBytes, skipped: !unfinished.some((queue) => queue.name === name) };
    });
  }

  async #survey(queue: string): Promise<SourceQueue> {
    const { disk, catalog } = this.source;
    const hash = createHash('sha256');
    const shards = new Map<string, DirectoryEntry[]>();
    for (const { name: shard } of catalog.layout.shards) {
      const directory = this.source.shardDirectory(queue, shard);
      const segments = listSegments(await disk.list(directory)).map(({ file }) => file);
      const head = await disk.readFile(join(directory, HEAD_FILE));
      hash.update(head).update(JSON.stringify(segments));
      shards.set(shard, [{ name: HEAD_FILE, sizeBytes: head.length }, ...segments]);
    }
    const sizeBytes = [...shards.values()].flat().reduce((sum, file) => sum + file.sizeBytes, 0);
    return { fingerprint: hash.digest('hex'), shards, sizeBytes };
  }

  #mark(queue: RegisteredQueue, done: boolean): RegisteredQueue {
    return { ...queue, migration: { source: this.#queues.get(queue.name)!.fingerprint, done } };
  }

  /** Keeps what an earlier run made of the same source, and gives the other queues new journals. */
  async #register(latest: Registration | undefined): Promise<Registration> {
    const { registry } = this;
    const { layout, queues } = this.source.catalog;
    const checked = await registry.extend(latest, { layout, queues: new Map() });
    const inTheWay = checked.queues.filter(({ name, migration }) => {
      const fingerprint = this.#queues.get(name)?.fingerprint;
      return fingerprint !== undefined && fingerprint !== migration?.source;
    });
    await this.#takeUnwritten(inTheWay.filter(({ migration }) => migration?.done !== false));
    const cleared = inTheWay.reduce((rest, { name }) => without(rest, name), checked);
    const missing = queues.filter(({ name }) => !cleared.queues.some((one) => one.name === name));
    const added = new Map(missing.map((queue) => [queue.name, queue]));
    const next = await registry.extend(cleared, { layout, queues: added });
    const marked = next.queues.map((one) => (added.has(one.name) ? this.#mark(one, false) : one));
    return { ...next, queues: marked };
  }

  /** Stops the owners' writes to these queues, unless they have made any. */
  async #takeUnwritten(queues: readonly RegisteredQueue[]): Promise<void> {
    try {
      await this.#refuseWritten(queues);
      await this.#setState(queues, 'open', 'held');
      // A node may have written in between.
      await this.#refuseWritten(queues);
    } catch (error) {
      await this.#setState(queues, 'held', 'open');
      throw error;
    }
  }

  async #setState(queues: readonly RegisteredQueue[], from: string, to: string): Promise<void> {
    for (const database of this.registry.databases) {
      for (const { id } of queues) await database.insist(SET_STATE, [id, from, to]);
    }
  }

  /** A start alone leaves each shard a head, which has given out no id. A promotion makes it skip some. */
  async #refuseWritten(queues: readonly RegisteredQueue[]): Promise<void> {
    const isWritten = ({ name, head }: { name: string; head: string | null }): boolean =>
      !head ||
      decodeHead(Buffer.from(head, 'hex'), name).state.idLimit % BACKUP_ID_GAP > EMPTY_HEAD.idLimit;
    for (const database of this.registry.databases) {
      for (const queue of queues) {
        const files = await database.query<{ name: string; head: string | null }>(FILES_OF_QUEUE, [
          queue.id,
        ]);
        if (files.some((file) => !isTimelineMark(file.name) && isWritten(file)))
          throw occupied(queue);
      }
    }
  }

  async #copyShard(queue: RegisteredQueue, shard: Registration['shards'][number]): Promise<void> {
    const { source } = this;
    const database = this.registry.databaseOf(shard.name);
    const files = new JournalFiles(new Fence({ database, queue, shardId: shard.id }, undefined));
    const present = new Map((await files.list()).map(({ name, sizeBytes }) => [name, sizeBytes]));
    for (const { name } of this.#queues.get(queue.name)!.shards.get(shard.name)!) {
      const path = join(source.shardDirectory(queue.name, shard.name), name);
      const bytes = await source.disk.readFile(path);
      await upload(files, name, bytes, present.get(name));
      if (await isStored(files, name, bytes)) continue;
      await files.remove(name);
      const problem = `The copy of ${path} in ${database.title} differed from it, and was deleted.`;
      throw new SpillwayError('CORRUPT', `${problem} Check that server, and migrate again.`);
    }
  }
}

function occupied({ name, migration }: RegisteredQueue): SpillwayError {
  const origin = migration
    ? 'from another directory, or from this one before it was used again'
    : 'and has written to it';
  return new SpillwayError(
    'INVALID_REQUEST',
    `The cluster already has the queue ${quote(name)}, ${origin}. Nothing was changed. ` +
      'Delete that queue there, or use another cluster.etcd.prefix.',
  );
}

/** Goes on after the `presentBytes` that an earlier run stored. */
async function upload(
  files: JournalFiles,
  name: string,
  bytes: Buffer,
  presentBytes: number | undefined,
): Promise<void> {
  const chunk = (start: number): Buffer => bytes.subarray(start, start + GROUP_COMMIT_BYTES);
  if (presentBytes === undefined) await files.create(name, chunk(0));
  let start = presentBytes ?? GROUP_COMMIT_BYTES;
  for (; start < bytes.length; start += GROUP_COMMIT_BYTES) {
    await files.write(name, start, chunk(start));
  }
}

async function isStored(files: JournalFiles, name: string, bytes: Buffer): Promise<boolean> {
  const into = Buffer.alloc(GROUP_COMMIT_BYTES);
  for (let start = 0; start <= bytes.length; start += into.length) {
    const stored = into.subarray(0, await files.read(name, start, into));
    if (!stored.equals(bytes.subarray(start, start + into.length))) return false;
  }
  return true;
}
