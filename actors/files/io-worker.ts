import type { SpillingSettings } from '../../config/settings.js';
import type { Details } from '../../protocols/dump.js';
import { portError } from '../../protocols/errors.js';
import type { IoProtocol, ReadBytes, Transferred, WriteBytes } from '../../protocols/io.js';
import { LOGGED_STALL_MS, MAX_OPEN_FILES, POOL_SLOTS } from '../../protocols/limits.js';
import type { Disk } from '../../protocols/ports.js';
import { formatDuration } from '../../protocols/text.js';
import type { ActorSpec, Behaviour, Letter, LetterOf } from '../runtime/actor.js';
import type { Context } from '../runtime/context.js';
import { done, type Task } from '../runtime/task.js';
import { Descriptors } from './descriptors.js';
import type { InlinePolicy } from './inline-policy.js';
import { Lanes } from './lanes.js';
import { type Direction, reading, writing } from './transfers.js';

const NO_INLINE = 'If this disk stalls again, set spilling.io_thread_pool.inline to false.';

class IoWorker implements Behaviour<IoProtocol> {
  readonly #descriptors: Descriptors;
  readonly #writing: Direction<WriteBytes>;
  readonly #reading: Direction<ReadBytes>;
  readonly #lanes = new Lanes();

  constructor(
    private readonly context: Context<IoProtocol>,
    private readonly disk: Disk,
    maxOpenFiles: number,
    inline: boolean,
  ) {
    this.#descriptors = new Descriptors(context, disk, maxOpenFiles);
    this.#writing = writing(disk, inline);
    this.#reading = reading(disk, inline);
  }

  receive(letter: Letter<IoProtocol>): void {
    const { context, disk } = this;
    const lanes = this.#lanes;
    const { path } = letter.event;
    switch (letter.type) {
      case 'write':
        return this.#transfer(letter, this.#writing);
      case 'read':
        return this.#transfer(letter, this.#reading);
      case 'sync': {
        const sync = this.#use(path, (file) => context.perform(`sync ${path}`, disk.sync(file)));
        const { background } = letter.event;
        return context.serve(
          letter,
          done(background ? lanes.runBehind(path, sync) : lanes.run(sync)),
        );
      }
      case 'hurry':
        return lanes.hurry(path);
      case 'truncate': {
        const truncate = this.#use(path, (file) =>
          context.perform(`truncate ${path}`, disk.truncate(file, letter.event.sizeBytes)),
        );
        return context.serve(letter, done(lanes.run(truncate)));
      }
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
      writtenBytes: this.#writing.totalBytes,
      readBytes: this.#reading.totalBytes,
    };
  }

  /** Work for the thread pool. Opening its file takes no trip there while the disk is fast. */
  *#use<Result>(path: string, work: (descriptor: number) => Task<Result>): Task<Result> {
    const { clock } = this.context;
    const { policy } = this.#writing;
    if (policy.allows(0)) {
      const startMs = clock.elapsedMs();
      this.#descriptors.inline(path);
      this.#recordInline(policy, path, 0, startMs);
    }
    return yield* this.#descriptors.use(path, work);
  }

  #transfer<Request extends WriteBytes | ReadBytes>(
    letter: LetterOf<Request, Transferred>,
    direction: Direction<Request>,
  ): void {
    const { clock } = this.context;
    const request = letter.event;
    const sizeBytes = direction.sizeOf(request);
    let doneBytes = 0;
    if (direction.policy.allows(sizeBytes)) {
      const startMs = clock.elapsedMs();
      const descriptor = this.#descriptors.inline(request.path);
      try {
        if (descriptor !== undefined) doneBytes = direction.inline(descriptor, request);
      } catch (error) {
        return letter.fail(portError(`${request.type} ${request.path}`, error));
      }
      this.#recordInline(direction.policy, request.path, sizeBytes, startMs);
      direction.totalBytes += doneBytes;
      if (doneBytes === sizeBytes) return letter.reply({ type: 'transferred', sizeBytes });
    }
    const work = (file: number): Task<Transferred> =>
      this.#finishInPool(file, request, direction, doneBytes);
    this.context.serve(letter, this.#lanes.run(this.#use(request.path, work)));
  }

  #recordInline(policy: InlinePolicy, file: string, sizeBytes: number, startMs: number): void {
    const { clock, logger } = this.context;
    const endMs = clock.elapsedMs();
    policy.record(true, sizeBytes, startMs, endMs);
    if (endMs - startMs < LOGGED_STALL_MS) return;
    const problem = `The disk has held the event loop for ${formatDuration(endMs - startMs)}.`;
    logger.warn({ file }, `${problem} ${NO_INLINE}`);
  }

  *#finishInPool<Request extends WriteBytes | ReadBytes>(
    descriptor: number,
    request: Request,
    direction: Direction<Request>,
    inlineBytes: number,
  ): Task<Transferred> {
    const { context } = this;
    const startMs = context.clock.elapsedMs();
    const sizeBytes = direction.sizeOf(request);
    let doneBytes = inlineBytes;
    while (doneBytes < sizeBytes) {
      const operation = direction.inPool(descriptor, request, doneBytes);
      const movedBytes = yield* context.perform(`${request.type} ${request.path}`, operation);
      if (movedBytes === 0 && request.type === 'read') break;
      if (movedBytes === 0) throw portError(`write ${request.path}`, 'the disk took no bytes');
      doneBytes += movedBytes;
      direction.totalBytes += movedBytes;
    }
    direction.policy.record(false, sizeBytes, startMs, context.clock.elapsedMs());
    return { type: 'transferred', sizeBytes: doneBytes };
  }
}

export function ioWorker(
  number: number,
  { workersCount, inline }: SpillingSettings,
  disk: Disk,
): ActorSpec<IoProtocol> {
  // Every slot, the background one too, may hold a file, and one more lets another be opened.
  const maxOpenFiles = Math.max(POOL_SLOTS + 2, Math.floor(MAX_OPEN_FILES / workersCount));
  return {
    kind: 'IOWorker',
    name: `io-${number}`,
    create: (context) => new IoWorker(context, disk, maxOpenFiles, inline),
  };
}
