import { fenced, notAMember } from '../../protocols/errors.js';
import type { Offset, RevokeReason } from '../../protocols/groups.js';
import { assign } from './assignor.js';
import type { Holding } from './holding.js';
import type { Member } from './member.js';

function collect(lists: Map<Member, number[]>, { holder, partition }: Holding): void {
  const list = lists.get(holder!);
  if (list) list.push(partition.id);
  else lists.set(holder!, [partition.id]);
}

/** A group's members and partitions. It moves the current assignment towards the target, step by step. */
export class Roster {
  /** In the order in which they joined. */
  readonly members = new Map<string, Member>();
  /** By partition number. */
  holdings: Holding[] = [];
  epoch = 0;
  rebalances = 0;

  member(id: string): Member {
    const member = this.members.get(id);
    if (!member) throw notAMember();
    return member;
  }

  /** The partition, if the member has held it without a break since `epoch`. */
  held(member: Member, partition: number, epoch: number): Holding | undefined {
    const holding = this.holdings[partition];
    return holding?.holder === member && holding.epoch === epoch ? holding : undefined;
  }

  /** As `held`, or `FENCED`. */
  holding(member: Member, partition: number, epoch: number): Holding {
    const holding = this.held(member, partition, epoch);
    if (holding) return holding;
    if (partition >= this.holdings.length) throw fenced(`There is no partition ${partition}`);
    throw fenced(
      `Partition ${partition} has been handed over since epoch ${epoch}, or was not this member's then`,
    );
  }

  /**
   * For a commit of what a member was given before it lost its connection and joined again: the
   * partition, if nobody else has had it since, or if there is nothing left to commit.
   */
  regained(member: Member, { partition, epoch, position }: Offset): Holding {
    const holding = this.holdings[partition];
    if (holding && (holding.committed >= position || holding.keptBy(member, epoch))) return holding;
    throw fenced(`Partition ${partition} was handed over while the connection was lost`);
  }

  rebalance(): void {
    const current = this.holdings.map(({ target }) => target);
    assign([...this.members.values()], current).forEach((target, partition) => {
      this.holdings[partition]!.target = target;
    });
    this.rebalances += 1;
    this.reconcile();
  }

  /** Ends a membership. One that left by itself has no `reason`, and is told nothing. */
  remove(member: Member, reason?: RevokeReason): void {
    const partitions = [...member.holdings].map(({ partition }) => partition.id);
    this.members.delete(member.id);
    member.gone = true;
    member.poll?.restart();
    for (const holding of this.holdings) {
      if (holding.target === member) holding.target = undefined;
      if (holding.holder === member) holding.vacate();
    }
    if (reason) member.notify({ type: 'revoked', member: member.id, partitions, reason });
  }

  removeAll(reason: RevokeReason): void {
    for (const member of [...this.members.values()]) this.remove(member, reason);
  }

  /** The holder has let go of these, if they were revoked. */
  release(holdings: Iterable<Holding>): void {
    const revoked = [...holdings].filter(({ state }) => state === 'revoked');
    for (const holding of revoked) holding.vacate();
    if (revoked.length > 0) this.reconcile();
  }

  /** Takes every step that nothing blocks. */
  reconcile(): void {
    const revoked = new Map<Member, number[]>();
    const assigned = new Map<Member, number[]>();
    const epoch = this.epoch + 1;
    for (const holding of this.holdings) {
      if (holding.state === 'held' && holding.holder !== holding.target) {
        holding.state = 'revoked';
        collect(revoked, holding);
      }
      if (holding.state === 'revoked' && holding.settled) holding.vacate();
      if (holding.state === 'vacant' && holding.target && holding.commitsUnderWay === 0) {
        holding.grant((this.epoch = epoch));
        collect(assigned, holding);
      }
    }
    for (const [member, partitions] of revoked) {
      member.notify({ type: 'revoked', member: member.id, partitions, reason: 'rebalance' });
    }
    for (const [member, partitions] of assigned) {
      member.notify({ type: 'assigned', member: member.id, partitions, epoch });
      member.poll?.restart();
    }
  }
}
