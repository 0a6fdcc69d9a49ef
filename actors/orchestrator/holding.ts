import type { Partition } from '../../config/partitions.js';
import type { Offset } from '../../protocols/groups.js';
import { firstIndex } from '../../protocols/search.js';
import type { Member } from './member.js';

/**
 * Each state is named for what the partition waits for.
 * - `vacant`: a target, and any commit of its last holder to land.
 * - `held`: nothing.
 * - `revoked`: its holder, to commit, poll again or leave.
 */
export type HoldingState = 'vacant' | 'held' | 'revoked';

/** One partition in one group: who has it, who should, and how far it has come. */
export class Holding {
  state: HoldingState = 'vacant';
  holder: Member | undefined = undefined;
  target: Member | undefined = undefined;
  epoch = 0;
  /** Where the holder's next poll starts. */
  delivered: number;
  /** Just past the last message that it was given. */
  #needed: number;
  /** That before its last poll, and the ids that this poll found. */
  #neededBefore = 0;
  #lastIds: readonly number[] = [];
  /** Where a new holder starts. It runs ahead of `stored` only over ids that the group skips. */
  committed: number;
  commitsUnderWay = 0;
  /** Messages that the holder has and has not committed. */
  uncommitted = 0;
  /** Of the last holder, whose memberships alone have had it from this epoch on. */
  #lineage: string | undefined;
  #lineageEpoch = 0;

  constructor(
    readonly partition: Partition,
    /** What the shard has durably. */
    public stored: number,
    /** Ids past `stored` that are committed too. */
    public done: readonly number[],
  ) {
    this.committed = this.delivered = this.#needed = stored;
  }

  get settled(): boolean {
    return this.committed >= this.#needed;
  }

  /** Whether none but this member and its earlier memberships have had it since `epoch`. */
  keptBy({ options }: Member, epoch: number): boolean {
    if (this.epoch === 0) return true;
    return this.#lineage === options.lineage && epoch >= this.#lineageEpoch;
  }

  /** A poll has read up to `position`, and found these. */
  deliver(position: number, ids: readonly number[]): void {
    this.#lastIds = ids;
    this.#neededBefore = this.#needed;
    this.delivered = Math.max(this.delivered, position);
    this.uncommitted += ids.length;
    if (ids.length > 0) this.#needed = ids[ids.length - 1]! + 1;
    else if (this.settled) this.committed = this.delivered;
  }

  /** Takes back what the last poll found from `position` on. */
  unread(position: number): void {
    const from = Math.max(position, this.committed);
    const kept = firstIndex(this.#lastIds, (id) => id >= from);
    if (kept === this.#lastIds.length) return;
    this.uncommitted -= this.#lastIds.length - kept;
    this.delivered = this.#lastIds[kept]!;
    this.#lastIds = this.#lastIds.slice(0, kept);
    this.#needed = kept > 0 ? this.#lastIds[kept - 1]! + 1 : this.#neededBefore;
    if (this.settled) this.committed = this.delivered;
  }

  /** A commit has become durable. Returns about how many messages it covered. */
  commit({ position, done }: Offset): number {
    if (done || this.done.length > 0)
      this.done = [...this.done, ...(done ?? [])].filter((id) => id >= position);
    const count = this.#uncommittedBelow(position);
    this.uncommitted -= count;
    this.stored = Math.max(this.stored, position);
    this.committed = Math.max(this.committed, position);
    this.delivered = Math.max(this.delivered, position);
    if (this.settled) this.committed = this.delivered;
    return count;
  }

  grant(epoch: number): void {
    this.state = 'held';
    this.holder = this.target;
    this.holder!.holdings.add(this);
    const { lineage = this.holder!.id } = this.holder!.options;
    if (this.epoch > 0 && lineage !== this.#lineage) this.#lineageEpoch = epoch;
    this.#lineage = lineage;
    this.epoch = epoch;
    this.delivered = this.#needed = this.committed;
    this.#lastIds = [];
    this.uncommitted = 0;
  }

  vacate(): void {
    this.holder?.holdings.delete(this);
    this.holder = undefined;
    this.state = 'vacant';
  }

  /** Exact within the last poll. Of earlier ones only the count is known. */
  #uncommittedBelow(position: number): number {
    const ids = this.#lastIds;
    const covered = firstIndex(ids, (id) => id >= position);
    const count = Math.max(0, this.uncommitted - (ids.length - covered));
    if (covered > 0) return count;
    const share = (position - this.committed) / Math.max(1, this.#neededBefore - this.committed);
    return Math.round(count * Math.max(0, Math.min(1, share)));
  }
}
