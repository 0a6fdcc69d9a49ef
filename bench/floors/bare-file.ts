/** Appends to one file, as durably as Spillway does and with nothing else: no checksum, index or cache. */

import fs from 'node:fs';
import { promisify } from 'node:util';

const SYNC_DELAY_MS = 500;
const sync = promisify(fs.fdatasync);

export interface Bytes {
  append(bytes: Buffer): Promise<unknown> | undefined;
  /** Fewer at the end. */
  read(position: number, sizeBytes: number): Promise<Buffer> | Buffer;
  size(): Promise<number> | number;
}

export class BareFile implements Bytes {
  readonly #descriptor: number;
  readonly #durable: boolean;
  #syncing = Promise.resolve();
  /** Starts when the one under way has ended, and covers all appends until then. */
  #nextSync: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(path: string, durable: boolean) {
    this.#descriptor = fs.openSync(path, 'a+');
    this.#durable = durable;
  }

  append(bytes: Buffer): Promise<void> | undefined {
    fs.writeSync(this.#descriptor, bytes);
    if (this.#durable) return this.#sync();
    this.#timer ??= setTimeout(() => void this.#sync(), SYNC_DELAY_MS);
    return undefined;
  }

  read(position: number, sizeBytes: number): Buffer {
    const into = Buffer.allocUnsafe(sizeBytes);
    return into.subarray(0, fs.readSync(this.#descriptor, into, 0, sizeBytes, position));
  }

  size(): number {
    return fs.fstatSync(this.#descriptor).size;
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#sync();
    fs.closeSync(this.#descriptor);
  }

  #sync(): Promise<void> {
    return (this.#nextSync ??= this.#syncing.then(() => {
      this.#nextSync = this.#timer = undefined;
      return (this.#syncing = sync(this.#descriptor));
    }));
  }
}
