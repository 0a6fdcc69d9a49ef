import type { Socket } from 'node:net';
import { messageOf, SpillwayError } from '../../protocols/errors.js';

/** Finds the next owner of a directory that another command has let go, and may become it. */
export class Succession {
  #own: AsyncDisposable | undefined;
  #search: Promise<unknown> | undefined;

  /** Each gives nothing where it has lost a race with another process. */
  constructor(
    private readonly connect: () => Promise<Socket | undefined>,
    private readonly open: () => Promise<AsyncDisposable | undefined>,
  ) {}

  /** One attempt. It fails with `UNAVAILABLE`. */
  next(): Promise<Socket> {
    const found = this.#find().catch((cause: unknown) => {
      throw new SpillwayError('UNAVAILABLE', messageOf(cause), { cause });
    });
    this.#search = found.catch(() => undefined);
    return found;
  }

  async close(): Promise<void> {
    await this.#search;
    await this.#own?.[Symbol.asyncDispose]();
  }

  async #find(): Promise<Socket> {
    let socket = await this.connect();
    if (!socket) {
      this.#own ??= await this.open();
      socket = await this.connect();
    }
    if (socket?.writable) return socket;
    throw new Error('The command that had the data directory has ended, and no other answers.');
  }
}
