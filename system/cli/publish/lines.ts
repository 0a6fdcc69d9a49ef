/** Cuts UTF-8 input into numbered lines, a read at a time. */
import { constants, isUtf8 } from 'node:buffer';

const LF = 0x0a;
const CR = 0x0d;

export interface Lines {
  readonly firstLine: number;
  readonly texts: readonly string[];
}

/** A line that was not stored, for its own `message` or for a `cause` that the queue gave. */
export class BadLine extends Error {
  constructor(
    readonly line: number,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A regular expression takes four times as long. */
function splitLines(text: string): string[] {
  return text.replaceAll('\r\n', '\n').replaceAll('\r', '\n').split('\n');
}

/** The size of a chunk's whole lines. A CR at its very end may be half of a CRLF. */
function wholeLinesBytes(chunk: Buffer): number {
  return chunk.lastIndexOf(LF) + 1 || chunk.subarray(0, -1).lastIndexOf(CR) + 1;
}

export async function* linesOf(
  input: AsyncIterable<Buffer>,
  maxLineBytes: number,
): AsyncGenerator<Lines> {
  const limitBytes = Math.min(maxLineBytes, constants.MAX_STRING_LENGTH / 2);
  let firstLine = 1;
  function* cut(bytes: Buffer): Generator<Lines> {
    // Files that are joined have a byte order mark each.
    const texts = splitLines(bytes.toString()).map((text) =>
      text.startsWith('\uFEFF') ? text.slice(1) : text,
    );
    if (!isUtf8(bytes)) {
      const raw = splitLines(bytes.toString('latin1'));
      const bad = raw.findIndex((line) => !isUtf8(Buffer.from(line, 'latin1')));
      yield { firstLine, texts: texts.slice(0, bad) };
      throw new BadLine(firstLine + bad, 'It is not UTF-8 text. Save the input as UTF-8.');
    }
    yield { firstLine, texts };
    firstLine += texts.length - 1;
  }

  let unfinished: Buffer[] = [];
  let unfinishedBytes = 0;
  for await (const chunk of input) {
    const wholeBytes = wholeLinesBytes(chunk);
    if (wholeBytes > 0) {
      yield* cut(Buffer.concat([...unfinished, chunk.subarray(0, wholeBytes)]));
      unfinished = [];
      unfinishedBytes = 0;
    }
    unfinished.push(chunk.subarray(wholeBytes));
    if ((unfinishedBytes += chunk.length - wholeBytes) > limitBytes) {
      throw new BadLine(firstLine, "It is longer than the queue's max_message_size.");
    }
  }
  yield* cut(Buffer.concat(unfinished));
}
