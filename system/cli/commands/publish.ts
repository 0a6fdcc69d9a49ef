import type { QueueFacts } from '../../../protocols/gateway.js';
import { quote } from '../../../protocols/text.js';
import { Exit, Failure } from '../failure.js';
import type { PlaceOptions } from '../place.js';
import { explain, explainWait } from '../publish/explain.js';
import { Input } from '../publish/input.js';
import { type Lines, linesOf } from '../publish/lines.js';
import { type Entry, type ParseOptions, parserFor } from '../publish/parser.js';
import { Progress } from '../publish/progress.js';
import { Sender } from '../publish/sender.js';
import { openSession, type Session } from '../session.js';
import { interruption } from '../signals.js';
import { stderr, warn } from '../terminal.js';

/** A line may spend this many bytes on each of its message's, as JSON's `\u0000` does. */
const MOST_ESCAPE_BYTES = 6;
/** An interrupted command that still waits after this long says what for. */
const PATIENCE_MS = 1000;

interface Options extends PlaceOptions, ParseOptions {
  readonly file?: string;
  readonly fromLine?: number;
  readonly ids?: boolean;
  readonly quiet?: boolean;
}

function findTarget(session: Session, queue: string): QueueFacts {
  const found = session.client.link.queue(queue);
  if (session.standIn && found.walMode === 'none') {
    throw new Failure(
      Exit.unavailable,
      `The queue ${quote(queue)} has wal.mode: none, so its messages would end with this command.`,
      'Start the program that uses it, or `spillway serve`.',
    );
  }
  return found;
}

/** Parses each piece of the input while the one before it is being stored. */
async function publishAll(
  pieces: AsyncIterable<Lines> | Iterable<Lines>,
  options: Options,
  sender: Sender,
  stop: () => void,
): Promise<void> {
  const parse = parserFor(options);
  const { fromLine = 1 } = options;
  let sending = Promise.resolve();
  try {
    for await (const { firstLine, texts } of pieces) {
      const entries: Entry[] = [];
      try {
        for (let index = Math.max(0, fromLine - firstLine); index < texts.length; index++) {
          const entry = parse(texts[index]!, firstLine + index);
          if (entry) entries.push(entry);
        }
      } finally {
        await sending;
        sending = sender.send(entries);
        sending.catch(stop);
      }
    }
  } finally {
    // Its failure is about an earlier line than any other, and so takes that one's place.
    await sending;
  }
}

export async function run(queue: string, payloads: string[], options: Options): Promise<void> {
  if (payloads.length > 0 && options.file !== undefined) {
    throw new Failure(Exit.usage, 'Give payloads as arguments or in --file, not both.');
  }
  const input = payloads.length > 0 ? undefined : new Input(options.file);
  const lasting = input !== undefined && input.sizeBytes === undefined;
  await using session = await openSession(options, { changes: queue, creates: true, lasting });
  const limitBytes = MOST_ESCAPE_BYTES * findTarget(session, queue).maxMessageBytes;
  const interrupted = interruption();
  const sender = new Sender(session.client, queue, options.ids ?? false, interrupted);
  const progress = new Progress(sender, input, !options.quiet && !options.ids);
  const pieces = input
    ? linesOf(input.read(interrupted), limitBytes)
    : [{ firstLine: 1, texts: payloads }];
  let patience: NodeJS.Timeout | undefined;
  interrupted.addEventListener('abort', () => {
    patience = setTimeout(() => {
      const waiting = explainWait(sender, input);
      progress.end();
      if (waiting) warn(waiting);
    }, PATIENCE_MS).unref();
  });
  try {
    await publishAll(pieces, { ...options, keepEmpty: !input }, sender, () => input?.stop());
  } catch (error) {
    throw explain(error, sender, input);
  } finally {
    clearTimeout(patience);
    progress.end();
  }
  if (!options.quiet) await stderr.print([progress.summary(queue)]);
}
