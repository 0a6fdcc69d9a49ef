import type { Message } from '../../../protocols/messages.js';
import type { QueueBook } from './queue-book.js';
import { type Sent, serialOf } from './sent.js';

/** What is wrong with the whole content of a queue, read while nobody publishes. */
export function* auditProblems(
  book: QueueBook,
  messages: readonly Message[],
  promised: readonly Sent[],
): Generator<string> {
  const found = new Map(messages.map((message) => [book.sent[serialOf(message)]!, message]));
  yield* missing(book, found, promised);
  yield* disordered(found);
  if (book.plan.retention !== 'none') return;
  const keys = messages.flatMap(({ deduplicationKey }) => deduplicationKey ?? []);
  if (new Set(keys).size < keys.length) yield 'two messages hold one deduplication key';
  for (const sent of found.keys()) {
    const lost = sent.batch.find((one) => one.key === undefined && !found.has(one));
    if (lost) yield `${sent} is stored without ${lost}, of the same batch`;
  }
}

function* missing(
  book: QueueBook,
  found: ReadonlyMap<Sent, Message>,
  promised: readonly Sent[],
): Generator<string> {
  const present = [...found.keys()];
  for (const sent of promised.filter((one) => !found.has(one))) {
    if (book.mayBeReplaced(sent)) {
      const replaced = present.some(({ key, serial }) => key === sent.key && serial > sent.serial);
      if (replaced || book.plan.retention !== 'none') continue;
    }
    if (!book.mayBeTrimmed(sent)) yield `${sent} was acknowledged or delivered, and is gone`;
    const { shard, id } = sent.place!;
    if (
      sent.attempts === 1 &&
      [...found.values()].some((one) => one.shard === shard && one.id < id)
    )
      yield `${sent} is gone, though an older one is kept`;
  }
}

function* disordered(found: ReadonlyMap<Sent, Message>): Generator<string> {
  const lastOfKey = new Map<string, Sent>();
  for (const sent of found.keys()) {
    if (sent.shardingKey === undefined || sent.attempts > 1) continue;
    const last = lastOfKey.get(sent.shardingKey);
    if (last && last.serial > sent.serial) yield `${sent} comes after ${last}, of the same key`;
    lastOfKey.set(sent.shardingKey, sent);
  }
}
