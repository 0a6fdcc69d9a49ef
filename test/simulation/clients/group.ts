import type { GroupMessage } from '../../../protocols/messages.js';
import type { JoinOptions } from '../../../system/index.js';
import type { Books } from '../checker/books.js';
import type { Delivery } from '../checker/group-book.js';
import { type Session, tolerate } from './session.js';

export const GROUP = 'g';

function joinOptions({ world }: Session, { group }: Books): JoinOptions {
  const member = {};
  return {
    maxBatch: world.random.pick([3, 100]),
    maxProcessingTime: world.random.pick([300, 60_000]),
    onAssigned: (partitions) => group.assigned(member, partitions),
    onRevoked: (partitions, reason) => group.revoked(member, partitions, reason),
  };
}

/** Polls and commits. While the session is busy it also dawdles, commits late, and leaves. */
async function beMember(session: Session, books: Books): Promise<void> {
  const { world } = session;
  const { random, history } = world;
  const member = session.system
    .queue(books.plan.name)
    .joinGroup(GROUP, joinOptions(session, books));
  const heldBack: { delivery: Delivery; commit: () => Promise<void> }[] = [];
  while (session.reading && !(session.busy && random.chance(0.08))) {
    try {
      const polledAt = history.moment();
      const { messages, commit } = await member.poll();
      const delivery = books.group.delivered(messages, polledAt);
      if (messages.length > 0) heldBack.push({ delivery, commit });
      if (session.busy) await session.pause(500);
      const due = session.busy && random.chance(0.3) ? undefined : heldBack.pop();
      if (!due) continue;
      const succeeded = books.group.committing(due.delivery);
      await due.commit();
      succeeded();
    } catch (error) {
      tolerate(world, error, 'FENCED');
      await world.loop.sleep(50);
    }
  }
  await member.close();
}

/** Runs `consume` for a while, with a handler that is slow and fails. */
async function beWorker(
  session: Session,
  books: Books,
  working: Map<string, AbortSignal>,
): Promise<void> {
  const { world } = session;
  const handle = async (
    message: GroupMessage,
    { signal }: { signal: AbortSignal },
  ): Promise<void> => {
    const sent = books.queue.delivered(message);
    const key = sent.shardingKey ?? `${message.shard}:${message.id}`;
    world.history.check(
      working.get(key)?.aborted !== false,
      `two handlers have the key of ${sent}`,
    );
    working.set(key, signal);
    await session.pause(session.busy ? 60 : 1);
    if (working.get(key) === signal) working.delete(key);
    if (session.busy && world.random.chance(0.1)) throw new Error('the handler failed');
    books.group.handled(sent);
  };
  const worker = session.system.queue(books.plan.name).consume(GROUP, handle, {
    ...joinOptions(session, books),
    concurrency: world.random.int(1, 4),
    backoff: { initial: 5, max: 50 },
  });
  do await world.loop.sleep(200);
  while (session.reading && !(session.busy && world.random.chance(0.15)));
  await worker.close().catch((error: unknown) => tolerate(world, error));
}

/** Keeps a few places in the group filled, by one member after another. */
export function runGroup(session: Session, books: Books): void {
  const working = new Map<string, AbortSignal>();
  const fillPlace = async (): Promise<void> => {
    while (session.reading) {
      if (books.plan.group === 'members') await beMember(session, books);
      else await beWorker(session, books, working);
      await session.pause(300);
    }
  };
  for (let left = session.world.random.int(1, 3); left > 0; left--) {
    session.launch('readers', fillPlace());
  }
}
