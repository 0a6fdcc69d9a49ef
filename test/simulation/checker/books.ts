import type { QueuePlan } from '../scenario.js';
import type { World } from '../world/world.js';
import { GroupBook } from './group-book.js';
import { QueueBook } from './queue-book.js';
import type { Sent } from './sent.js';

/** What the clients of one queue know. It outlives the processes, as if they kept it elsewhere. */
export class Books {
  readonly queue: QueueBook;
  readonly group: GroupBook;
  readonly subscriber = {
    cursor: 'start',
    seen: new Set<Sent>(),
    /** By shard. */
    lastIds: new Map<string, number>(),
  };

  constructor(
    readonly plan: QueuePlan,
    world: World,
  ) {
    this.queue = new QueueBook(plan, world);
    this.group = new GroupBook(this.queue, world);
  }

  loseMemory(): void {
    this.queue.loseMemory();
    this.group.loseMemory();
  }

  losePower(syncedMs: number): void {
    this.queue.losePower(syncedMs);
    this.group.losePower(syncedMs);
  }
}
