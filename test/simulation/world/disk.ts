import { basename, dirname } from 'node:path';
import type { Claim, DirectoryEntry, Disk } from '../../../protocols/ports.js';
import type { Random } from '../../support/random.js';
import type { History } from '../history.js';
import { Directory } from './directory.js';
import { type Faults, systemError } from './faults.js';
import { File } from './file.js';

export const SCRATCH = '/scratch';

/** The paths of the code that a change to a file shows to have run. */
const MILESTONES: readonly (readonly [RegExp, string])[] = [
  [/^create \/data.*[2-9]-0\.seg$/, 'segment rotation'],
  [/^rename .*\.seg\.tmp$/, 'compaction'],
  [/^remove \/data.*\.seg$/, 'segment deleted'],
  [/^create .*\.part$/, 'spill part'],
  [/^remove \/data\/reserve$/, 'reserve given up'],
];

/** Changes after which a kill is most likely to find a bug. */
const DELICATE = /^(rename|remove) .*\.seg/;

/** A file system in RAM that behaves as badly as POSIX allows. */
export class SimulatedDisk implements Disk {
  readonly root = new Directory();
  readonly descriptors = new Map<number, File>();
  readonly locks = new Set<string>();
  #serial = 0;

  constructor(
    private readonly random: Random,
    private readonly faults: Faults,
    private readonly history: History,
  ) {}

  get freeBytes(): number {
    const { capacityBytes } = this.faults;
    return capacityBytes === Infinity ? Infinity : Math.max(0, capacityBytes - this.root.sizeBytes);
  }

  find(path: string): File | Directory | undefined {
    if (path === '/') return this.root;
    const parent = this.find(dirname(path));
    return parent instanceof Directory ? parent.entries.get(basename(path)) : undefined;
  }

  /** The process has died. */
  releaseAll(): void {
    this.descriptors.clear();
    this.locks.clear();
  }

  open(path: string): Promise<number> {
    return this.faults.inPool(() => this.openInline(path));
  }

  openInline(path: string): number {
    if (this.faults.strikes('failed file operation')) throw systemError('EIO');
    this.descriptors.set(++this.#serial, this.#file(path));
    return this.#serial;
  }

  close(descriptor: number): Promise<void> {
    return this.faults.inPool(() => this.closeInline(descriptor));
  }

  closeInline(descriptor: number): void {
    this.#opened(descriptor);
    this.descriptors.delete(descriptor);
  }

  write(descriptor: number, buffers: readonly Uint8Array[], position: number): Promise<number> {
    return this.faults.inPool(() => this.writeInline(descriptor, buffers, position));
  }

  writeInline(descriptor: number, buffers: readonly Uint8Array[], position: number): number {
    const bytes = Buffer.concat(buffers);
    const wanted = bytes.subarray(0, this.#transferSize(bytes.length));
    return this.#store(this.#opened(descriptor), wanted, position);
  }

  read(descriptor: number, into: Uint8Array, position: number): Promise<number> {
    return this.faults.inPool(() => this.readInline(descriptor, into, position));
  }

  readInline(descriptor: number, into: Uint8Array, position: number): number {
    const { content } = this.#opened(descriptor);
    if (this.faults.strikes('failed read')) throw systemError('EIO');
    const bytes = content.subarray(position, position + this.#transferSize(into.length));
    into.set(bytes);
    return bytes.length;
  }

  sync(descriptor: number): Promise<void> {
    return this.faults.inPool(() => {
      const file = this.#opened(descriptor);
      const fails = this.faults.strikes('failed sync');
      this.faults.onChange(fails);
      if (!fails) return file.sync();
      file.failSync(this.random);
      throw systemError('EIO');
    });
  }

  truncate(descriptor: number, sizeBytes: number): Promise<void> {
    return this.#change('truncate', () => this.#opened(descriptor).truncate(sizeBytes));
  }

  create(path: string, content: Uint8Array): Promise<void> {
    return this.#change(`create ${path}`, () => {
      if (!this.find(path)) this.#directory(dirname(path)).link(basename(path), new File());
      const file = this.#file(path);
      file.truncate(0);
      if (this.#store(file, content, 0) < content.length) throw systemError('ENOSPC');
    });
  }

  readFile(path: string): Promise<Buffer> {
    return this.#operate(() => Buffer.from(this.#file(path).content));
  }

  rename(from: string, to: string): Promise<void> {
    this.history.check(dirname(from) === dirname(to), 'only renames in a directory are simulated');
    return this.#change(`rename ${from}`, () => {
      this.#file(from);
      this.#directory(dirname(from)).rename(basename(from), basename(to));
    });
  }

  remove(path: string): Promise<void> {
    return this.#change(`remove ${path}`, () => this.#unlink(path));
  }

  /** As the real port does, it syncs the parent of each directory that it has made. */
  async makeDirectory(path: string): Promise<void> {
    const parents = await this.#change(`make ${path}`, () => this.makeNow(path));
    for (const parent of parents) await this.#change('sync', () => parent.sync());
  }

  /** Returns the directories that got a new entry. */
  makeNow(path: string): Directory[] {
    if (this.find(path)) return [];
    const above = this.makeNow(dirname(path));
    const parent = this.#directory(dirname(path));
    parent.link(basename(path), new Directory());
    return [parent, ...above];
  }

  list(directory: string): Promise<DirectoryEntry[]> {
    return this.#operate(() =>
      [...this.#directory(directory).entries].map(([name, { sizeBytes }]) => ({ name, sizeBytes })),
    );
  }

  syncDirectory(path: string): Promise<void> {
    return this.#change(`sync ${path}`, () => this.#directory(path).sync());
  }

  realPath(path: string): Promise<string> {
    return Promise.resolve(path);
  }

  lock(path: string): Promise<Claim | undefined> {
    return this.#operate(() => (this.locks.has(path) ? undefined : this.#claim(path, false)));
  }

  claimScratch(): Promise<Claim> {
    return this.#operate(() => {
      const path = `${SCRATCH}/${++this.#serial}`;
      this.makeNow(path);
      return this.#claim(path, true);
    });
  }

  sweepScratch(): Promise<void> {
    return this.faults.inPool(() => {
      for (const name of [...this.#directory(SCRATCH).entries.keys()]) {
        if (!this.locks.has(`${SCRATCH}/${name}`)) this.#unlink(`${SCRATCH}/${name}`);
      }
    });
  }

  #claim(path: string, temporary: boolean): Claim {
    this.locks.add(path);
    const release = (): void => {
      this.locks.delete(path);
      if (temporary) this.#unlink(path);
    };
    return { path, release: () => this.faults.inPool(release) };
  }

  #transferSize(wantedBytes: number): number {
    const short = wantedBytes > 1 && this.faults.strikes('short transfer');
    return short ? this.random.int(1, wantedBytes - 1) : wantedBytes;
  }

  #store(file: File, bytes: Uint8Array, position: number): number {
    if (bytes.length === 0) return 0;
    const fitting = bytes.subarray(0, Math.max(0, file.sizeBytes + this.freeBytes - position));
    if (fitting.length < bytes.length) this.faults.note('full disk');
    if (fitting.length === 0) throw systemError('ENOSPC');
    const torn = this.faults.strikes('torn write');
    file.write(torn ? fitting.subarray(0, this.random.int(0, fitting.length)) : fitting, position);
    if (torn) throw systemError('EIO');
    return fitting.length;
  }

  #operate<Result>(work: () => Result): Promise<Result> {
    return this.faults.inPool(() => {
      if (this.faults.strikes('failed file operation')) throw systemError('EIO');
      return work();
    });
  }

  #change<Result>(what: string, work: () => Result): Promise<Result> {
    return this.#operate(() => {
      this.history.note(what);
      this.faults.onChange(DELICATE.test(what));
      const milestone = MILESTONES.find(([pattern]) => pattern.test(what));
      if (milestone) this.history.count(`path: ${milestone[1]}`);
      return work();
    });
  }

  #unlink(path: string): void {
    if (this.find(path)) this.#directory(dirname(path)).unlink(basename(path));
  }

  #opened(descriptor: number): File {
    const file = this.descriptors.get(descriptor);
    this.history.check(file !== undefined, 'a closed descriptor was used');
    return file!;
  }

  #file(path: string): File {
    const node = this.find(path);
    if (node instanceof File) return node;
    throw systemError('ENOENT');
  }

  #directory(path: string): Directory {
    const node = this.find(path);
    if (node instanceof Directory) return node;
    throw systemError('ENOENT');
  }
}
