/** The two output streams. Whatever a user wrote goes through `printable` before it gets here. */
import { fstatSync } from 'node:fs';
import { printable } from '../../protocols/text.js';

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 } as const;

export type Style = keyof typeof STYLES;

export class Output {
  readonly #closed = new AbortController();

  constructor(private readonly stream: NodeJS.WriteStream & { fd: number }) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE' && !this.closed.aborted) {
        process.exitCode = 1;
        process.stderr.write(`error: Could not write the output: ${error.message}.\n`);
      }
      this.#closed.abort();
    });
  }

  /** Aborts when nobody reads any more. Later writes are dropped. */
  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  /** Another process reads it, and may keep a write waiting for as long as it likes. */
  get piped(): boolean {
    const status = fstatSync(this.stream.fd);
    return status.isFIFO() || status.isSocket();
  }

  /** A terminal that can move its cursor. */
  get interactive(): boolean {
    return this.stream.isTTY && process.env['TERM'] !== 'dumb';
  }

  paint(style: Style, text: string): string {
    const coloured = this.interactive && !process.env['NO_COLOR'];
    return coloured && text ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
  }

  /** Resolves when the reader has taken it. */
  write(content: string | Uint8Array): Promise<void> {
    if (this.closed.aborted) return Promise.resolve();
    return new Promise((resolve) => this.stream.write(content, () => resolve()));
  }

  print(lines: readonly string[]): Promise<void> {
    return lines.length > 0 ? this.write(`${lines.join('\n')}\n`) : Promise.resolve();
  }
}

export const stdout = new Output(process.stdout);
export const stderr = new Output(process.stderr);

/** A remark for a person, which a script does not get. */
export function remark(text: string): void {
  if (stderr.interactive) void stderr.print([stderr.paint('dim', printable(text))]);
}

export function warn(text: string): void {
  void stderr.print([`${stderr.paint('yellow', 'warning:')} ${printable(text)}`]);
}
