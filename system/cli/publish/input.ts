import { createReadStream, fstatSync, openSync } from 'node:fs';
import { addAbortSignal, type Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { systemCodeOf } from '../../../protocols/errors.js';
import { KiB } from '../../../protocols/limits.js';
import { Exit, Failure } from '../failure.js';
import { remark } from '../terminal.js';

/**
 * One read becomes one string and one request. V8 maps new memory for each string from 128 KiB on,
 * and larger requests lengthen the turns of the program that stores them.
 */
const READ_BYTES = 120 * KiB;

/** Ctrl-C ends a pipe's writer too, maybe within a line, and that can be heard of before the signal. */
const SIGNAL_LAG_MS = 50;

/** A file or standard input. */
export class Input {
  readonly name: string;
  /** Unset for a pipe or a terminal. */
  readonly sizeBytes: number | undefined;
  readonly #descriptor: number;
  #stream: (Readable & { bytesRead: number }) | undefined;

  constructor(file: string = '-') {
    this.name = file === '-' ? 'standard input' : file;
    this.#descriptor = file === '-' ? 0 : openFile(file);
    const status = fstatSync(this.#descriptor);
    if (status.isDirectory()) throw new Failure(Exit.usage, `${this.name} is a directory.`);
    this.sizeBytes = status.isFile() ? status.size : undefined;
  }

  get typed(): boolean {
    return this.#descriptor === 0 && process.stdin.isTTY;
  }

  get readBytes(): number {
    return this.#stream?.bytesRead ?? 0;
  }

  async *read(signal: AbortSignal): AsyncGenerator<Buffer> {
    if (this.typed) remark('Each line that you type is a message. Ctrl-D ends.');
    this.#stream =
      this.#descriptor === 0 && this.sizeBytes === undefined
        ? process.stdin
        : createReadStream('', { fd: this.#descriptor, highWaterMark: READ_BYTES });
    yield* addAbortSignal(signal, this.#stream);
    if (this.sizeBytes === undefined) await delay(SIGNAL_LAG_MS, undefined, { signal });
  }

  /** Ends a read that is waiting for more. */
  stop(): void {
    this.#stream?.destroy();
  }
}

function openFile(file: string): number {
  try {
    return openSync(file, 'r');
  } catch (error) {
    throw systemCodeOf(error) === 'ENOENT'
      ? new Failure(Exit.usage, `There is no file ${file}.`)
      : error;
  }
}
