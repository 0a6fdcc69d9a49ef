import type { Details } from '../../protocols/dump.js';
import { portError } from '../../protocols/errors.js';
import { DONE, type Done } from '../../protocols/exchange.js';
import type { BytesRead, IoProtocol, ReadBytes, WriteBytes } from '../../protocols/io.js';
import { MAX_OPEN_FILES, POOL_SLOTS } from '../../protocols/limits.js';
import type { Disk } from '../../protocols/ports.js';
import type { ActorSpec, Behaviour, Letter, LetterOf } from '../runtime/actor.js';
import type { Context } from '../runtime/context.js';
import { Slots } from '../runtime/slots.js';
import { done, type Task } from '../runtime/task.js';
import { Descriptors } from './descriptors.js';
import { InlinePolicy } from './inline-policy.js';

function totalBytes(buffers: readonly Uint8Array[]): number {
  return buffers.reduce((sum, buffer) => sum + buffer.length, 0);
}

/** What is left of a write after its first `writtenBytes`. */
function remainder(write: WriteBytes, writtenBytes: number): WriteBytes {
  let skipBytes = writtenBytes;
  const buffers = write.buffers.map((buffer) => {
    const skipped = Math.min(skipBytes, buffer.length);
    skipBytes -= skipped;
    return buffer.subarray(skipped);
  });
  return { ...write, position: write.position + writtenBytes, buffers };
}

class IoWorker implements Behaviour<IoProtocol> {
  readonly #descriptors: Descriptors;
  readonly #inline = new InlinePolicy();
  readonly #foreground = new Slots(POOL_SLOTS);
  readonly #background = new Slots(1);
  #writtenBytes = 0;
  #readBytes = 0;

  constructor(
    private readonly context: Context<IoProtocol>,
    private readonly disk: Disk,
    maxOpenFiles: number,
  ) {
    this.#descriptors = new Descriptors(context, disk, maxOpenFiles);
  }

  receive(letter: Letter<IoProtocol>): void {
    const { context, disk } = this;
    const { path } = letter.event;
    switch (letter.type) {
      case 'write':
        return this.#write(letter);
      case 'read': {
        const work = (descriptor: number): Task<BytesRead> => this.#read(descriptor, letter.event);
        return context.serve(letter, this.#foreground.run(this.#descriptors.use(path, work)));
      }
      case 'sync': {
        const slots = letter.event.background ? this.#background : this.#foreground;
        return this.#operate(letter, slots, (file) =>
          context.perform(`sync ${path}`, disk.sync(file)),
        );
      }
      case 'truncate':
        return this.#operate(letter, this.#foreground, (file) =>
          context.perform(`truncate ${path}`, disk.truncate(file, letter.event.sizeBytes)),
        );
      case 'close':
        return context.serve(letter, done(this.#descriptors.close(path)));
    }
  }

  stop(): Task {
    return this.#descriptors.closeAll();
  }

  dispose(): void {
    this.#descriptors.abandon();
  }

  describe(): Details {
    return {
      descriptors: this.#descriptors.count,
      writtenBytes: this.#writtenBytes,
      readBytes: this.#readBytes,
    };
  }

  #operate(
    letter: LetterOf<IoProtocol['event'], Done>,
    slots: Slots,
    work: (descriptor: number) => Task,
  ): void {
    this.context.serve(letter, done(slots.run(this.#descriptors.use(letter.event.path, work))));
  }

  #write(letter: LetterOf<WriteBytes, Done>): void {
    const { clock } = this.context;
    let write = letter.event;
    const sizeBytes = totalBytes(write.buffers);
    const descriptor = this.#descriptors.peek(write.path);
    if (descriptor !== undefined && this.#inline.allows(sizeBytes)) {
      const startMs = clock.elapsedMs();
      let writtenBytes: number;
      try {
        writtenBytes = this.disk.writeInline(descriptor, write.buffers, write.position);
      } catch (error) {
        return letter.fail(portError(`write ${write.path}`, error));
      }
      this.#inline.record(true, sizeBytes, startMs, clock.elapsedMs());
      this.#writtenBytes += writtenBytes;
      if (writtenBytes === sizeBytes) return letter.reply(DONE);
      write = remainder(write, writtenBytes);
    }
    this.#operate(letter, this.#foreground, (file) => this.#writeInPool(file, write));
  }

  *#writeInPool(descriptor: number, write: WriteBytes): Task {
    const { context, disk } = this;
    const startMs = context.clock.elapsedMs();
    const sizeBytes = totalBytes(write.buffers);
    for (let writtenBytes = 0; writtenBytes < sizeBytes;) {
      const { buffers, position } = writtenBytes === 0 ? write : remainder(write, writtenBytes);
      const operation = disk.write(descriptor, buffers, position);
      writtenBytes += yield* context.perform(`write ${write.path}`, operation);
    }
    this.#writtenBytes += sizeBytes;
    this.#inline.record(false, sizeBytes, startMs, context.clock.elapsedMs());
  }

  *#read(descriptor: number, { path, position, into }: ReadBytes): Task<BytesRead> {
    let sizeBytes = 0;
    while (sizeBytes < into.length) {
      const operation = this.disk.read(descriptor, into.subarray(sizeBytes), position + sizeBytes);
      const count = yield* this.context.perform(`read ${path}`, operation);
      if (count === 0) break;
      sizeBytes += count;
    }
    this.#readBytes += sizeBytes;
    return { type: 'bytesRead', sizeBytes };
  }
}

export function ioWorker(number: number, workersCount: number, disk: Disk): ActorSpec<IoProtocol> {
  // Every slot, the background one too, may hold a file, and one more lets another be opened.
  const maxOpenFiles = Math.max(POOL_SLOTS + 2, Math.floor(MAX_OPEN_FILES / workersCount));
  return {
    kind: 'IOWorker',
    name: `io-${number}`,
    create: (context) => new IoWorker(context, disk, maxOpenFiles),
  };
}
