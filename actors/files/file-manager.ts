import { join } from 'node:path';
import { crc32 } from '../../protocols/crc.js';
import type { Details } from '../../protocols/dump.js';
import { expected, portError, systemCodeOf } from '../../protocols/errors.js';
import type { Ref } from '../../protocols/exchange.js';
import type {
  DirectoryOpened,
  DiskSpace,
  FileReady,
  FilesProtocol,
} from '../../protocols/files.js';
import { RESERVE_FILE } from '../../protocols/files.js';
import type { IoProtocol, StoredFile } from '../../protocols/io.js';
import { POOL_SLOTS, RESERVE_BYTES } from '../../protocols/limits.js';
import type { Claim, Disk } from '../../protocols/ports.js';
import type { ActorSpec, Behaviour, Letter } from '../runtime/actor.js';
import type { Context } from '../runtime/context.js';
import { Slots } from '../runtime/slots.js';
import { done, type Task } from '../runtime/task.js';

const NO_BYTES = new Uint8Array();

export interface FileManagerOptions {
  readonly disk: Disk;
  /** Known once it is locked. */
  readonly dataDir: () => string;
  readonly space: DiskSpace;
  readonly spillRoot: string;
  /** Its children. They exist by the time of its first request. */
  readonly workers: readonly Ref<IoProtocol>[];
}

/** What outlives a restart, because the parts do. */
interface Scratch {
  claim: Claim | undefined;
  partsCreated: number;
}

async function releaseScratch(scratch: Scratch): Promise<void> {
  const { claim } = scratch;
  scratch.claim = undefined;
  await claim?.release().catch((error: unknown) => {
    throw portError(`remove ${claim.path}`, error);
  });
}

class FileManager implements Behaviour<FilesProtocol> {
  readonly #slots = new Slots(POOL_SLOTS);
  readonly #scratchTurn = new Slots(1);
  readonly #reserveTurn = new Slots(1);
  readonly #disk: Disk;
  #reserveHeld = false;
  #created = 0;
  #removed = 0;

  constructor(
    private readonly context: Context<FilesProtocol>,
    private readonly options: FileManagerOptions,
    private readonly scratch: Scratch,
  ) {
    this.#disk = options.disk;
  }

  receive(letter: Letter<FilesProtocol>): void {
    const { context } = this;
    const slots = this.#slots;
    switch (letter.type) {
      case 'openDirectory':
        return context.serve(letter, slots.run(this.#openDirectory(letter.event.path)));
      case 'syncDirectory':
        return context.serve(letter, done(slots.run(this.#syncDirectory(letter.event.path))));
      case 'create':
        return context.serve(
          letter,
          slots.run(this.#create(letter.event.path, letter.event.content)),
        );
      case 'rename':
        return context.serve(letter, slots.run(this.#rename(letter.event.from, letter.event.to)));
      case 'remove':
        return context.serve(letter, done(slots.run(this.#remove(letter.event.path))));
      case 'createPart':
        return context.serve(letter, this.#scratchTurn.run(this.#createPart()));
      case 'clearParts':
        return context.serve(letter, done(this.#scratchTurn.run(this.#clearParts())));
      case 'findRoom':
        return context.serve(
          letter,
          done(this.#reserveTurn.run(this.#findRoom(letter.event.sizeBytes))),
        );
      case 'setReserve':
        return context.serve(
          letter,
          done(this.#reserveTurn.run(this.#setReserve(letter.event.held))),
        );
    }
  }

  describe(): Details {
    const { claim } = this.scratch;
    return {
      created: this.#created,
      removed: this.#removed,
      ...(claim && { spillDirectory: claim.path }),
    };
  }

  /** A path always goes to the same worker, so that only one has it open. */
  #stored(path: string): StoredFile {
    const { workers } = this.options;
    return { path, worker: workers[crc32(path) % workers.length]! };
  }

  *#openDirectory(path: string): Task<DirectoryOpened> {
    yield* this.context.perform(`create ${path}`, this.#disk.makeDirectory(path));
    const entries = yield* this.context.perform(`list ${path}`, this.#disk.list(path));
    const files = entries.map((entry) => ({ ...entry, ...this.#stored(join(path, entry.name)) }));
    return { type: 'directoryOpened', files };
  }

  *#syncDirectory(path: string): Task {
    yield* this.context.perform(`sync ${path}`, this.#disk.syncDirectory(path));
  }

  *#create(path: string, content: Uint8Array): Task<FileReady> {
    // After a failed rename or removal, a worker may hold an earlier file under this path.
    yield* this.#closeDescriptors(path);
    try {
      yield* this.context.perform(`create ${path}`, this.#disk.create(path, content));
    } catch (error) {
      // On a full disk the file comes to be without its content.
      if (expected(error).code === 'NO_SPACE') yield* this.context.tolerate(this.#remove(path));
      throw error;
    }
    this.#created += 1;
    return { type: 'fileReady', file: this.#stored(path) };
  }

  *#rename(from: string, to: string): Task<FileReady> {
    yield* this.context.perform(`rename ${from}`, this.#disk.rename(from, to));
    yield* this.#closeDescriptors(from);
    yield* this.#closeDescriptors(to);
    return { type: 'fileReady', file: this.#stored(to) };
  }

  *#remove(path: string): Task {
    yield* this.context.perform(`remove ${path}`, this.#disk.remove(path));
    this.#removed += 1;
    yield* this.#closeDescriptors(path);
  }

  *#closeDescriptors(path: string): Task {
    const { context, options } = this;
    yield* context.all(
      options.workers.map((worker) => context.ask(worker, { type: 'close', path })),
    );
  }

  *#createPart(): Task<FileReady> {
    const { scratch, options } = this;
    const name = `${++scratch.partsCreated}.part`;
    if (scratch.claim) {
      try {
        return yield* this.#create(join(scratch.claim.path, name), NO_BYTES);
      } catch (error) {
        // Cleaners of temporary directories take ours too. Any other failure leaves it in place.
        if (systemCodeOf(expected(error).cause) !== 'ENOENT') throw error;
        yield* this.context.tolerate(this.#releaseScratch());
      }
    }
    const action = `make a directory under spilling.root (${options.spillRoot || 'the default'})`;
    // It is noted at once, since this incarnation may have crashed by the time of the answer.
    const claiming = this.#disk
      .claimScratch(options.spillRoot)
      .then((one) => (scratch.claim = one));
    const claim = yield* this.context.perform(action, claiming);
    return yield* this.#create(join(claim.path, name), NO_BYTES);
  }

  *#clearParts(): Task {
    const { claim } = this.scratch;
    if (claim) yield* this.#closeDescriptors(claim.path);
    yield* this.#releaseScratch();
    const sweep = this.#disk.sweepScratch(this.options.spillRoot);
    yield* this.context.perform('remove the spill files of dead processes', sweep);
  }

  *#releaseScratch(): Task {
    yield* this.context.perform('remove the spill directory', releaseScratch(this.scratch));
  }

  *#findRoom(sizeBytes: number): Task {
    if (this.#reserveHeld) return;
    yield* this.#create(this.#reservePath(), new Uint8Array(sizeBytes + RESERVE_BYTES / 2));
    yield* this.#remove(this.#reservePath());
  }

  #reservePath(): string {
    return join(this.options.dataDir(), RESERVE_FILE);
  }

  *#setReserve(held: boolean): Task {
    if (held && this.#reserveHeld) return;
    const path = this.#reservePath();
    const { space } = this.options;
    this.#reserveHeld = false;
    try {
      if (held) yield* this.#create(path, new Uint8Array(RESERVE_BYTES));
      else yield* this.#remove(path);
      this.#reserveHeld = held;
    } finally {
      space.full = !this.#reserveHeld;
    }
  }
}

export function fileManager(options: FileManagerOptions): ActorSpec<FilesProtocol> {
  const scratch: Scratch = { claim: undefined, partsCreated: 0 };
  return {
    kind: 'FileManager',
    name: 'files',
    create: (context) => new FileManager(context, options, scratch),
    release: () => releaseScratch(scratch),
  };
}
