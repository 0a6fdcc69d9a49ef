/** Where the messages come from: a generator, or the lines of a file. */
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { MiB, size } from './report.js';

const GENERATED_MESSAGES = 512 * 1024;
const GENERATED_MESSAGE_BYTES = 256;
const BATCH_MESSAGES = 512;
/** The default `max_message_size`. */
const MAX_LINE_BYTES = 16 * MiB;
const UTF8_MARK = /^\xef\xbb\xbf/;
const UTF16_MARK = /^(\xff\xfe|\xfe\xff)/;
/** A CR at the end of a chunk waits for the next, which may start with its LF. */
const LINE_END = /\r\n|\n|\r(?!$)/;

export interface Input {
  readonly name: string;
  readonly sizeBytes: number;
  readonly batches: Iterable<Batch> | AsyncIterable<Batch>;
}

export interface Batch {
  readonly payloads: Buffer[];
  /** How much of the input has been read. */
  readonly doneBytes: number;
}

export function generatedInput(): Input {
  const sizeBytes = GENERATED_MESSAGES * GENERATED_MESSAGE_BYTES;
  return { name: 'generated orders', sizeBytes, batches: generate() };
}

function* generate(): Generator<Batch> {
  for (let sent = 0; sent < GENERATED_MESSAGES; sent += BATCH_MESSAGES) {
    const payloads = Array.from({ length: BATCH_MESSAGES }, (_, index) =>
      Buffer.from(`order ${sent + index} `.padEnd(GENERATED_MESSAGE_BYTES, '.')),
    );
    yield { payloads, doneBytes: (sent + BATCH_MESSAGES) * GENERATED_MESSAGE_BYTES };
  }
}

export async function fileInput(path: string): Promise<Input> {
  const stats = await stat(path).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT' ? new Error(`${path} does not exist.`) : error;
  });
  if (stats.isDirectory()) throw new Error(`${path} is a directory. Name a file.`);
  if (!stats.isFile()) throw new Error(`${path} is not a regular file. Save it to one first.`);
  return { name: `the lines of ${path}`, sizeBytes: stats.size, batches: readLines(path) };
}

/** Latin-1 maps bytes to characters one to one, so that a line keeps its bytes in any encoding. */
async function* readLines(path: string): AsyncGenerator<Batch> {
  const toBytes = (line: string): Buffer => Buffer.from(line, 'latin1');
  let rest = '';
  let doneBytes = 0;
  let lineNumber = 1;
  for await (const chunk of createReadStream(path, 'latin1') as AsyncIterable<string>) {
    const first = doneBytes === 0;
    if (first && UTF16_MARK.test(chunk)) throw new Error(`${path} is UTF-16. Save it as UTF-8.`);
    doneBytes += chunk.length;
    const lines = (rest + (first ? chunk.replace(UTF8_MARK, '') : chunk)).split(LINE_END);
    if (lines[0]!.length > MAX_LINE_BYTES) {
      throw new Error(`Line ${lineNumber} of ${path} is longer than ${size(MAX_LINE_BYTES)}.`);
    }
    rest = lines.pop()!;
    lineNumber += lines.length;
    if (lines.length > 0) yield { payloads: lines.map(toBytes), doneBytes };
  }
  if (rest !== '') yield { payloads: [toBytes(rest.replace(/\r$/, ''))], doneBytes };
}
