/** What must hold once the faults have stopped. */
import type { Config } from '../../config/index.js';
import type { Books } from './checker/books.js';
import type { Sent } from './checker/sent.js';
import { audit } from './clients/auditor.js';
import { send } from './clients/publisher.js';
import type { Session } from './clients/session.js';
import { allNodes } from './nemesis.js';
import { SCRATCH } from './world/disk.js';
import type { World } from './world/world.js';

const PATIENCE_MS = 100_000;

/** `problem` names what is still amiss, if anything is. */
async function eventually(
  { loop }: World,
  problem: () => string | undefined | Promise<string | undefined>,
): Promise<void> {
  const endMs = loop.elapsedMs() + PATIENCE_MS;
  for (let found, waitMs = 100; (found = await problem()); waitMs *= 1.5) {
    if (loop.elapsedMs() > endMs) throw new Error(`after healing, ${found}`);
    await loop.sleep(waitMs);
  }
}

/** The queue takes messages again, and every reader gets all that it holds. */
export async function checkCatchesUp(session: Session, books: Books): Promise<void> {
  const { world, system } = session;
  const { queue: book, plan, subscriber, group } = books;
  const queue = system.queue(plan.name);
  await eventually(world, async () => {
    const outcome = await send(session, queue, book, [book.compose(10, 'last', undefined)]);
    const full = outcome === 'QUEUE_FULL' || (outcome === 'SPILL_LIMIT' && plan.wal === 'none');
    return outcome === 'stored' || full ? undefined : `a publish is ${outcome}`;
  });
  await eventually(world, async () => {
    const stored = (await audit(session, book, book.promised)).map((one) => book.delivered(one));
    // A crash can undo a trim, and power loss a replacement, after the readers have passed the place.
    const mayBeBack = (sent: Sent): boolean =>
      book.mayBeTrimmed(sent) || (plan.wal === 'write' && book.mayBeReplaced(sent));
    const owed = stored.filter((sent) => !mayBeBack(sent));
    const unseen = owed.find((sent) => !subscriber.seen.has(sent));
    const unhandled = owed.find((sent) => !group.reached.has(sent));
    if (unseen) return `the subscriber never gets ${unseen}`;
    if (unhandled) return `the group never gets ${unhandled}`;
    const { messages } = await queue.stats();
    return messages === stored.length ? undefined : `stats has ${messages} of ${stored.length}`;
  });
}

/** With its clients gone and its queues purged, the system holds nothing. */
export async function checkEmpties(
  { world, system }: Session,
  books: readonly Books[],
): Promise<void> {
  for (const { plan } of books) await system.queue(plan.name).purge();
  await eventually(world, () => {
    const nodes = allNodes(system.dump().root);
    const stuck = nodes.find(({ open, status }) => open > 0 || status !== 'running');
    if (stuck) return `${stuck.path} is ${stuck.status}, with ${stuck.open} open requests`;
    const total = (kind: string, detail: string): number =>
      nodes.reduce((sum, node) => sum + (node.kind === kind ? Number(node.details[detail]) : 0), 0);
    if (total('QueueShard', 'bytes') !== 0) return 'a purged queue counts bytes';
    // The opening of a segment may be spilled, in a part that is at least half used.
    const quotaBytes = total('SpillingService', 'diskBytes');
    const leaked = quotaBytes > 2 * total('QueueShard', 'spilledBytes');
    return leaked ? `${quotaBytes} bytes of the spill quota are taken for nothing` : undefined;
  });
}

/** No failure has left any of the spill quota reserved. */
export async function checkQuotaIsWhole({ system }: Session): Promise<void> {
  const { details } = allNodes(system.dump().root).find(({ kind }) => kind === 'SpillingService')!;
  if (details.quotaBytes === undefined) return;
  await using store = system.spill.open('whole quota');
  await store.put(1, Buffer.alloc(Number(details.quotaBytes) - Number(details.diskBytes)));
}

/** With its queues stopped too, no holder of this or of a crashed incarnation has memory left. */
export async function checkMemoryIsFree({ world, system }: Session, config: Config): Promise<void> {
  await system.reload({ ...config, queues: [] });
  const { usedBytes, holders } = system.dump().memory;
  world.history.check(
    usedBytes === 0,
    `${usedBytes} bytes are still held: ${JSON.stringify(holders)}`,
  );
}

/** After `close`. */
export function checkReleased({ history, disk, loop }: World): void {
  history.check(disk.descriptors.size === 0, `${disk.descriptors.size} descriptors are left open`);
  history.check(disk.locks.size === 0, 'a directory is still locked');
  history.check(disk.find(SCRATCH)!.sizeBytes === 0, 'spill files are left');
  history.check(!loop.keptAlive, 'a request never got its reply');
}
