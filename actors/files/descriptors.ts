import { sep } from 'node:path';
import type { Disk } from '../../protocols/ports.js';
import type { Scope } from '../runtime/context.js';
import { Slots } from '../runtime/slots.js';
import { Signal, type Task } from '../runtime/task.js';

interface OpenFile {
  readonly descriptor: number;
  users: number;
  lastUse: number;
}

/** One IOWorker's open files. Past its capacity, the one unused for longest is closed. */
export class Descriptors {
  readonly #files = new Map<string, OpenFile>();
  /** Also those on their way in or out of `#files`, which a crash must not leak. */
  readonly #unclosed = new Set<number>();
  readonly #changing = new Slots(1);
  readonly #released = new Signal();
  #uses = 0;

  constructor(
    private readonly scope: Scope,
    private readonly disk: Disk,
    private readonly capacity: number,
  ) {}

  get count(): number {
    return this.#files.size;
  }

  /** The descriptor of a file that is open already, for use within this turn. */
  peek(path: string): number | undefined {
    const file = this.#files.get(path);
    if (file) file.lastUse = ++this.#uses;
    return file?.descriptor;
  }

  *use<Result>(path: string, work: (descriptor: number) => Task<Result>): Task<Result> {
    const file = this.#files.get(path) ?? (yield* this.#changing.run(this.#open(path)));
    file.lastUse = ++this.#uses;
    file.users += 1;
    try {
      return yield* work(file.descriptor);
    } finally {
      file.users -= 1;
      this.#released.fire();
    }
  }

  /** Closes a file, or all files under a directory. */
  *close(path: string): Task {
    const matches = (open: string): boolean => open === path || open.startsWith(path + sep);
    // An open that is under way may be for this very path.
    for (const [open, file] of yield* this.#changing.run(this.#detach(matches))) {
      yield* this.#closeFile(open, file);
    }
  }

  *closeAll(): Task {
    for (const path of [...this.#files.keys()]) yield* this.close(path);
  }

  /** After a crash, when no task can run any more. */
  abandon(): void {
    for (const descriptor of this.#unclosed) this.disk.close(descriptor).catch(() => undefined);
  }

  *#open(path: string): Task<OpenFile> {
    const known = this.#files.get(path);
    if (known) return known;
    if (this.#files.size >= this.capacity) {
      const idle = [...this.#files].filter(([, file]) => file.users === 0);
      const [oldest] = idle.sort(([, left], [, right]) => left.lastUse - right.lastUse);
      if (oldest) {
        this.#files.delete(oldest[0]);
        yield* this.#closeFile(...oldest);
      }
    }
    const opening = this.disk.open(path).then((opened) => {
      this.#unclosed.add(opened);
      return opened;
    });
    const descriptor = yield* this.scope.perform(`open ${path}`, opening);
    const file = { descriptor, users: 0, lastUse: 0 };
    this.#files.set(path, file);
    return file;
  }

  // eslint-disable-next-line require-yield -- a task, so that it can wait for its slot
  *#detach(matches: (path: string) => boolean): Task<[string, OpenFile][]> {
    const detached = [...this.#files].filter(([path]) => matches(path));
    for (const [path] of detached) this.#files.delete(path);
    return detached;
  }

  *#closeFile(path: string, file: OpenFile): Task {
    while (file.users > 0) yield* this.#released.wait();
    this.#unclosed.delete(file.descriptor);
    yield* this.scope.tolerate(
      this.scope.perform(`close ${path}`, this.disk.close(file.descriptor)),
    );
  }
}
