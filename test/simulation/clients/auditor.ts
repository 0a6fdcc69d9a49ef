import type { Message } from '../../../protocols/messages.js';
import { auditProblems } from '../checker/audit.js';
import type { QueueBook } from '../checker/queue-book.js';
import type { Sent } from '../checker/sent.js';
import { type Session, tolerate } from './session.js';

async function readAll({ system }: Session, name: string): Promise<Message[]> {
  const subscription = system.queue(name).subscribe({ minBatch: 1 });
  const all: Message[] = [];
  for (let batch; (batch = await subscription.poll()).messages.length > 0;) {
    all.push(...batch.messages);
  }
  return all;
}

/** Reads a whole queue, and holds it against `promised`. Nobody may be publishing. */
export async function audit(
  session: Session,
  book: QueueBook,
  promised: readonly Sent[],
): Promise<Message[]> {
  const { history, loop } = session.world;
  for (;;) {
    try {
      const messages = await readAll(session, book.plan.name);
      for (const problem of auditProblems(book, messages, promised)) {
        history.violate(`queue ${book.plan.name}: ${problem}`);
      }
      history.count('path: audit');
      return messages;
    } catch (error) {
      tolerate(session.world, error, 'CURSOR_EXPIRED');
      await loop.sleep(500);
    }
  }
}
