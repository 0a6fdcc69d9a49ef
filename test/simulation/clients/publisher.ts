import type { PublishResult } from '../../../protocols/messages.js';
import type { Queue } from '../../../system/index.js';
import type { QueueBook } from '../checker/queue-book.js';
import type { Sent } from '../checker/sent.js';
import { type Session, tolerate } from './session.js';

const SHARDING_KEYS = [undefined, '1', 'test', 'other', 'k'];
const MAX_PUBLISHES = 16;

function compose({ world: { random } }: Session, book: QueueBook): Sent[] {
  const { keys } = book.plan;
  const shardingKey = random.pick(SHARDING_KEYS);
  const keyed = keys > 0 && random.chance(0.85);
  return Array.from({ length: random.pick([1, 1, 1, 3, 7]) }, () => {
    const key = keyed ? `${shardingKey}/${random.int(1, keys)}` : undefined;
    return book.compose(Math.floor(random.skewed(1500)), shardingKey, key);
  });
}

async function request(queue: Queue, batch: readonly Sent[]): Promise<PublishResult[]> {
  const { shardingKey, item } = batch[0]!;
  if (batch.length === 1) return [await queue.publish({ ...item, shardingKey })];
  const items = batch.map((sent) => sent.item);
  return queue.publishBatch(items, { shardingKey });
}

export async function send(
  { world }: Session,
  queue: Queue,
  book: QueueBook,
  batch: readonly Sent[],
): Promise<string> {
  const sentAt = book.sending(batch);
  try {
    book.acknowledged(batch, await request(queue, batch), sentAt);
    return 'stored';
  } catch (error) {
    const failure = tolerate(world, error, 'DUPLICATE', 'PAYLOAD_MISMATCH', 'QUEUE_FULL');
    book.refused(batch, failure);
    return failure.code;
  }
}

/** Publishes singly and in batches, mostly without waiting. Under `extended` it also repeats. */
export async function publish(session: Session, book: QueueBook): Promise<void> {
  const { random } = session.world;
  const queue = session.system.queue(book.plan.name);
  const maxPauseMs = random.pick([5, 50, 400]);
  for (let left = MAX_PUBLISHES; session.busy && left > 0; left--) {
    const repeats = book.plan.deduplication === 'extended' && random.chance(0.3);
    const earlier = repeats ? random.pick(book.sent.slice(-20)) : undefined;
    const batch = earlier?.key === undefined ? compose(session, book) : earlier.batch;
    const sending = send(session, queue, book, batch).then(() => undefined);
    session.launch('writers', sending);
    if (random.chance(0.3)) await sending.catch(() => undefined);
    if (random.chance(0.7)) await session.pause(maxPauseMs);
  }
}
