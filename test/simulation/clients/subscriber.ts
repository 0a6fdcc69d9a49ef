import type { Books } from '../checker/books.js';
import { type Session, tolerate } from './session.js';

/** Follows a queue with one cursor, through every restart. */
export async function subscribe(session: Session, books: Books): Promise<void> {
  const { world } = session;
  const { plan, subscriber } = books;
  const queue = session.system.queue(plan.name);
  const mayExpire = plan.retention !== 'none' || plan.wal === 'none';
  while (session.reading) {
    try {
      const { messages, cursor } = await queue.subscribe({ from: subscriber.cursor }).poll();
      for (const message of messages) {
        const sent = books.queue.delivered(message);
        const lastId = subscriber.lastIds.get(message.shard) ?? 0;
        world.history.check(message.id > lastId, `a cursor led back to ${sent}`);
        subscriber.lastIds.set(message.shard, message.id);
        subscriber.seen.add(sent);
      }
      subscriber.cursor = cursor;
      await session.pause(session.busy ? 600 : 0);
    } catch (error) {
      const { code } = mayExpire
        ? tolerate(world, error, 'CURSOR_EXPIRED')
        : tolerate(world, error);
      if (code === 'CURSOR_EXPIRED')
        Object.assign(subscriber, { cursor: 'start', lastIds: new Map() });
      await world.loop.sleep(50);
    }
  }
}
