import type { GroupMessage } from '../../../protocols/messages.js';
import type { World } from '../world/world.js';
import type { QueueBook } from './queue-book.js';
import type { Sent } from './sent.js';

interface Commit {
  readonly partition: number;
  readonly id: number;
  readonly at: number;
  readonly ms: number;
}

/** A batch, and the grant under which each of its partitions was held. */
export interface Delivery {
  readonly messages: readonly GroupMessage[];
  readonly grants: ReadonlyMap<number, number | undefined>;
}

/** Holds what one group's members are told against the promises. */
export class GroupBook {
  /** Messages that were given to a member, or that a handler has finished. */
  readonly reached = new Set<Sent>();
  readonly #holders = new Map<number, object>();
  /** The moment of each partition's last grant. */
  readonly #grants = new Map<number, number>();
  /** The last id that each partition has delivered under that grant. */
  readonly #lastIds = new Map<number, number>();
  readonly #partitions = new Map<Sent, number>();
  #commits: Commit[] = [];
  #wipedAt = 0;

  constructor(
    private readonly queue: QueueBook,
    private readonly world: World,
  ) {}

  assigned(member: object, partitions: readonly number[]): void {
    const { history } = this.world;
    history.count('path: partitions granted');
    for (const partition of partitions) {
      const holder = this.#holders.get(partition) ?? member;
      this.#check(holder === member, `partition ${partition} has two holders`);
      this.#holders.set(partition, member);
      this.#grants.set(partition, history.moment());
      this.#lastIds.delete(partition);
    }
  }

  revoked(member: object, partitions: readonly number[], reason: string): void {
    this.world.history.count(`path: partitions revoked (${reason})`);
    for (const partition of partitions) {
      if (this.#holders.get(partition) === member) this.#holders.delete(partition);
    }
  }

  /** `polledAt` is the moment at which the member asked. */
  delivered(messages: readonly GroupMessage[], polledAt: number): Delivery {
    const grants = new Map<number, number | undefined>();
    for (const message of messages) {
      const { partition, id } = message;
      const sent = this.queue.delivered(message);
      const covers = (one: Commit): boolean =>
        one.partition === partition && one.id >= id && one.at < polledAt;
      if (this.#commits.some(covers)) this.#check(false, `${sent} is delivered after its commit`);
      this.#check(id > (this.#lastIds.get(partition) ?? 0), `${sent} is delivered out of order`);
      this.#lastIds.set(partition, id);
      this.reached.add(sent);
      this.#partitions.set(sent, partition);
      grants.set(partition, this.#grants.get(partition));
    }
    if (messages.length > 0) this.world.history.note(`group got ${messages.map(({ id }) => id)}`);
    return { messages, grants };
  }

  /** Returns what to call if the commit succeeds. */
  committing({ messages, grants }: Delivery): () => void {
    const { history, loop } = this.world;
    const startedAt = history.moment();
    const stale = [...grants].some(([partition, grant]) => this.#grants.get(partition) !== grant);
    const lastIds = new Map(messages.map(({ partition, id }) => [partition, id]));
    if (stale) history.count('path: stale commit tried');
    for (const [sent, partition] of stale ? [] : this.#partitions) {
      const covered = sent.attempts > 1 || sent.place!.id <= (lastIds.get(partition) ?? 0);
      if (covered) this.queue.consumed.add(sent);
    }
    return () => {
      history.count('path: commit');
      this.#check(!stale, 'the commit of a former holder is accepted');
      if (startedAt < this.#wipedAt) return;
      for (const [partition, id] of lastIds) {
        this.#commits.push({ partition, id, at: history.moment(), ms: loop.elapsedMs() });
      }
    };
  }

  /** A worker commits by itself once its handler has returned. */
  handled(sent: Sent): void {
    this.reached.add(sent);
    this.queue.consumed.add(sent);
  }

  losePower(syncedMs: number): void {
    if (this.queue.plan.wal === 'fsync') return;
    this.#commits = this.#commits.filter(({ ms }) => ms <= syncedMs);
  }

  loseMemory(): void {
    if (this.queue.plan.wal !== 'none') return;
    this.#commits = [];
    this.#wipedAt = this.world.history.moment();
  }

  loseMembers(): void {
    this.#holders.clear();
  }

  #check(holds: boolean, problem: string): void {
    if (!holds) this.world.history.violate(`group of ${this.queue.plan.name}: ${problem}`);
  }
}
