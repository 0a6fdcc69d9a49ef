/** Answers a shard's QueueShards in place of the FileManager and the IOWorkers. */
import { basename, dirname, join } from 'node:path';
import type { ActorSpec, Behaviour, Letter } from '../../../actors/runtime/actor.js';
import type { Context } from '../../../actors/runtime/context.js';
import { done, type Task } from '../../../actors/runtime/task.js';
import type { Details } from '../../../protocols/dump.js';
import { DONE, type Ref } from '../../../protocols/exchange.js';
import type { DirectoryOpened, FileReady, FilesProtocol } from '../../../protocols/files.js';
import type { IoProtocol, ReadBytes, StoredFile } from '../../../protocols/io.js';
import type { Transferred, WriteBytes } from '../../../protocols/io.js';
import type { JournalFiles } from './journal-files.js';
import type { Tenure } from './tenure.js';

type JournalProtocol = FilesProtocol | IoProtocol;

/** The one actor serves as either. */
export type JournalRef = Ref<FilesProtocol> & Ref<IoProtocol>;

class PostgresJournal implements Behaviour<JournalProtocol> {
  #writtenBytes = 0;
  #readBytes = 0;

  constructor(
    private readonly context: Context<JournalProtocol>,
    private readonly tenure: Tenure,
    private readonly directories: ReadonlyMap<string, JournalFiles>,
  ) {}

  receive(letter: Letter<JournalProtocol>): void {
    const { context } = this;
    switch (letter.type) {
      case 'openDirectory':
        return context.serve(letter, this.#list(letter.event.path));
      case 'create': {
        const { path, content } = letter.event;
        const created = this.#on('create', path, (files, name) => files.create(name, content));
        return context.serve(letter, this.#ready(created, path));
      }
      case 'rename': {
        const { from, to } = letter.event;
        const renamed = this.#on('rename', from, (files, name) => files.rename(name, basename(to)));
        return context.serve(letter, this.#ready(renamed, to));
      }
      case 'remove': {
        const removed = this.#on('remove', letter.event.path, (files, name) => files.remove(name));
        return context.serve(letter, done(removed));
      }
      case 'truncate': {
        const { path, sizeBytes } = letter.event;
        const cut = this.#on('truncate', path, (files, name) => files.truncate(name, sizeBytes));
        return context.serve(letter, done(cut));
      }
      case 'write':
        return context.serve(letter, this.#write(letter.event));
      case 'read':
        return context.serve(letter, this.#read(letter.event));
      // Each change was committed before its reply, and there are no descriptors and no reserve.
      case 'sync':
      case 'syncDirectory':
      case 'close':
      case 'setReserve':
      case 'findRoom':
        return letter.reply(DONE);
      case 'hurry':
        return;
      case 'createPart':
      case 'clearParts':
        throw new Error("spill parts are the FileManager's");
    }
  }

  describe(): Details {
    const { shard, epoch, ended } = this.tenure;
    const traffic = { writtenBytes: this.#writtenBytes, readBytes: this.#readBytes };
    return { shard, epoch, fenced: ended, ...traffic };
  }

  #stored(path: string): StoredFile {
    return { path, worker: this.context.self as unknown as JournalRef };
  }

  #on<Result>(
    verb: string,
    path: string,
    work: (files: JournalFiles, name: string) => Promise<Result>,
  ): Task<Result> {
    const working = work(this.directories.get(dirname(path))!, basename(path));
    return this.context.perform(`${verb} ${path}`, working);
  }

  *#ready(change: Task, path: string): Task<FileReady> {
    yield* change;
    return { type: 'fileReady', file: this.#stored(path) };
  }

  *#list(path: string): Task<DirectoryOpened> {
    const entries = yield* this.context.perform(`list ${path}`, this.directories.get(path)!.list());
    const files = entries.map((entry) => ({ ...entry, ...this.#stored(join(path, entry.name)) }));
    return { type: 'directoryOpened', files };
  }

  *#write({ path, position, buffers }: WriteBytes): Task<Transferred> {
    const [first] = buffers;
    const bytes = buffers.length === 1 && Buffer.isBuffer(first) ? first : Buffer.concat(buffers);
    yield* this.#on('write', path, (files, name) => files.write(name, position, bytes));
    this.#writtenBytes += bytes.length;
    return { type: 'transferred', sizeBytes: bytes.length };
  }

  *#read({ path, position, into }: ReadBytes): Task<Transferred> {
    const sizeBytes = yield* this.#on('read', path, (files, name) =>
      files.read(name, position, into),
    );
    this.#readBytes += sizeBytes;
    return { type: 'transferred', sizeBytes };
  }
}

/** `directories` has each queue's files by the time that its QueueShard starts. */
export function postgresJournal(
  tenure: Tenure,
  directories: ReadonlyMap<string, JournalFiles>,
): ActorSpec<JournalProtocol> {
  return {
    kind: 'PostgresJournal',
    device: 'PostgreSQL',
    name: `journal-${tenure.shard}-${tenure.epoch}`,
    create: (context) => new PostgresJournal(context, tenure, directories),
  };
}
