/** Reads a file of JSON Lines in batches. */
import { createReadStream } from 'node:fs';

/** A CR at the end of a chunk waits for the next, which may start with its LF. */
const LINE_END = /\r\n|\n|\r(?!$)/;
/** A file with no line ends must not be gathered in memory. */
const MAX_LINE_CHARACTERS = 64 * 2 ** 20;

export interface JsonLine {
  readonly number: number;
  /** As written, so that sorting changes no number's digits. */
  readonly text: string;
  readonly value: unknown;
}

export class JsonLinesFile {
  /** How far the latest reading has come. */
  readBytes = 0;

  constructor(readonly path: string) {}

  /** With this method, the file is a source for any operator. Empty lines are skipped. */
  async *batches(): AsyncGenerator<JsonLine[]> {
    let rest = '';
    let count = 0;
    for await (const chunk of this.#chunks()) {
      const texts = (rest + chunk).split(LINE_END);
      rest = texts.pop() ?? '';
      yield this.#parse(texts, count);
      count += texts.length;
      if (rest.length > MAX_LINE_CHARACTERS) throw this.errorAt(count + 1, 'is over 64 MiB long');
    }
    yield this.#parse([rest], count);
  }

  errorAt(lineNumber: number, problem: string): Error {
    return new Error(`Line ${lineNumber} of ${this.path} ${problem}.`);
  }

  async *#chunks(): AsyncGenerator<string> {
    // It drops a byte order mark.
    const decoder = new TextDecoder('utf-8', { fatal: true });
    const decode = (bytes?: Buffer): string => {
      try {
        return decoder.decode(bytes, { stream: bytes !== undefined });
      } catch {
        throw new Error(`${this.path} is not UTF-8 text. Unpack it, or save it as UTF-8.`);
      }
    };
    this.readBytes = 0;
    for await (const bytes of createReadStream(this.path) as AsyncIterable<Buffer>) {
      this.readBytes += bytes.length;
      yield decode(bytes);
    }
    yield decode();
  }

  #parse(texts: readonly string[], linesBefore: number): JsonLine[] {
    const lines: JsonLine[] = [];
    texts.forEach((untrimmed, index) => {
      const [number, text] = [linesBefore + index + 1, untrimmed.trim()];
      try {
        if (text !== '') lines.push({ number, text, value: JSON.parse(text) });
      } catch (error) {
        throw this.errorAt(number, `is not one JSON value: ${(error as Error).message}`);
      }
    });
    return lines;
  }
}
