import type { Details } from '../../protocols/dump.js';
import { fenced, invalidRequest, SpillwayError, unknownGroup } from '../../protocols/errors.js';
import type * as Groups from '../../protocols/groups.js';
import { MAX_MEMBERS } from '../../protocols/limits.js';
import { filterOf, type From, isFiltered } from '../../protocols/messages.js';
import { quote } from '../../protocols/text.js';
import type { ActorSpec, Behaviour, Letter } from '../runtime/actor.js';
import { Chore } from '../runtime/chore.js';
import type { Context } from '../runtime/context.js';
import { Slots } from '../runtime/slots.js';
import { atOnce, done, type Task } from '../runtime/task.js';
import { Committer } from './committer.js';
import { bury, readOne, Redriver } from './dead-letters.js';
import type { GroupServices, GroupTools } from './group-tools.js';
import type { Holding } from './holding.js';
import { Member } from './member.js';
import { MemberPoll } from './member-poll.js';
import { Roster } from './roster.js';
import { sift } from './sifting.js';
import { StoredGroup } from './stored-group.js';
import { Watchdog } from './watchdog.js';

export interface GroupIdentity {
  readonly queue: string;
  readonly group: string;
  /** Starts its members' ids, by which the Orchestrator finds it. */
  readonly serial: string;
  /** Asks the Orchestrator for a rebalance. */
  readonly membersChanged: () => void;
}

class ConsumerGroup implements Behaviour<Groups.ConsumerGroupProtocol> {
  readonly #tools: GroupTools;
  readonly #roster = new Roster();
  readonly #stored: StoredGroup;
  readonly #committer: Committer;
  readonly #watchdog: Watchdog;
  /** Joining, seeking and deleting take turns, and so do redrives. */
  readonly #changes = new Slots(1);
  readonly #redrives = new Slots(1);
  readonly #reinstater: Chore;
  readonly #memberPrefix: string;
  #joins = 0;
  #evictions = 0;
  #rebalancePending = false;

  constructor(
    private readonly context: Context<Groups.ConsumerGroupProtocol>,
    services: GroupServices,
    private readonly identity: GroupIdentity,
  ) {
    // With a spread in front, each group's tools would have a shape of their own.
    const tools = (this.#tools = { scope: context, ...services, ...identity });
    this.#stored = new StoredGroup(tools);
    this.#committer = new Committer(tools, this.#roster, this.#stored);
    this.#watchdog = new Watchdog(tools, this.#roster, (member, reason) =>
      this.#evict(member, reason),
    );
    this.#reinstater = new Chore(context, () => this.#changes.run(this.#committer.keepVolatile()));
    // No id of an earlier incarnation or process comes up again.
    this.#memberPrefix = `${identity.serial}-${services.random().toString(36)}-`;
  }

  *start(): Task {
    yield* this.#committer.reload();
    if (!this.#stored.complete) this.#reinstater.request();
  }

  receive(letter: Letter<Groups.ConsumerGroupProtocol>): void {
    const { context } = this;
    const changes = this.#changes;
    switch (letter.type) {
      case 'poll':
        return context.serve(letter, this.#poll(letter.event));
      case 'commit':
        return context.serve(letter, this.#commit(letter.event));
      case 'sync':
        return context.serve(
          letter,
          atOnce(() => this.#sync(letter.event)),
        );
      case 'join':
        return context.serve(letter, changes.run(this.#join(letter.event)));
      case 'leave':
        return context.serve(
          letter,
          atOnce(() => this.#leave(letter.event)),
        );
      case 'interrupt':
        return context.serve(letter, done(atOnce(() => this.#member(letter.event).interrupt())));
      case 'unread':
        return context.serve(letter, done(atOnce(() => this.#unread(letter.event))));
      case 'release':
        return context.serve(
          letter,
          done(atOnce(() => this.#roster.release([this.#holding(letter.event)]))),
        );
      case 'reread':
        return context.serve(letter, this.#reread(letter.event));
      case 'sift':
        return context.serve(letter, sift(this.#tools, letter.event));
      case 'bury':
        return context.serve(letter, this.#bury(letter.event));
      case 'seek':
        return context.serve(letter, done(changes.run(this.#seek(letter.event.to))));
      case 'deleteGroup':
        return context.serve(letter, done(changes.run(this.#delete())));
      case 'redrive':
        return context.serve(letter, this.#redrives.run(this.#redrive(letter.event)));
      case 'rebalance':
        this.#rebalancePending = false;
        return this.#roster.rebalance();
      case 'dropMembers':
        return this.#roster.removeAll('restart');
      case 'measureLag':
        return this.#committer.gauge.countSoon();
      case 'ownersChanged':
        return this.#reinstater.request();
    }
  }

  hurry(): void {
    for (const member of this.#roster.members.values()) member.interrupt();
  }

  stop(): Task {
    return this.#committer.finish();
  }

  interrupt(): void {
    this.#roster.removeAll('restart');
  }

  dispose(): void {
    this.#roster.removeAll('closed');
  }

  describe(): Details {
    const { epoch, rebalances, members } = this.#roster;
    const { filter = {} } = this.#stored;
    const { gauge } = this.#committer;
    return {
      queue: this.identity.queue,
      group: this.identity.group,
      lag: gauge.lag(isFiltered(filter)),
      ...(gauge.unknown && { lagUnknown: true }),
      missed: gauge.missed,
      partitions: this.#tools.topology().partitions.length,
      epoch,
      rebalances,
      rebalancePending: this.#rebalancePending,
      evictions: this.#evictions,
      members: [...members.values()].map((member) => member.describe()),
    };
  }

  #syncTimeoutMs(): number {
    return this.#tools.topology().settings.orchestrator.syncTimeoutMs;
  }

  #member({ member }: { readonly member: string }): Member {
    return this.#roster.member(member);
  }

  #holding(request: Omit<Groups.ReleasePartition, 'type'>): Holding {
    return this.#roster.holding(this.#member(request), request.partition, request.epoch);
  }

  *#join(request: Groups.Join): Task<Groups.Joined> {
    const roster = this.#roster;
    const stored = this.#stored;
    const filter = filterOf(request);
    if (roster.holdings.length === 0) yield* this.#committer.reload();
    stored.checkFilter(filter);
    if (!stored.complete) {
      const starts = yield* stored.resolve(request.from ?? 'start');
      yield* this.#committer.rewrite(() => stored.create(filter, starts));
    }
    if (roster.members.size >= MAX_MEMBERS) {
      const problem = `The group ${quote(request.group)} has ${MAX_MEMBERS} members, the most allowed.`;
      throw new SpillwayError('OVERLOADED', `${problem} Close some.`);
    }
    const member = new Member(
      this.#memberPrefix + ++this.#joins,
      request,
      request.notify!,
      this.#syncTimeoutMs(),
    );
    roster.members.set(member.id, member);
    this.#watchdog.watch(member);
    this.#membersChanged();
    const { id, syncTimeoutMs } = member;
    return { type: 'joined', member: id, syncTimeoutMs, placing: stored.placing };
  }

  #sync(request: Groups.Sync): Groups.Synced {
    const member = this.#member(request);
    member.silentMs = undefined;
    member.syncTimeoutMs = this.#syncTimeoutMs();
    member.report = request.report ?? member.report;
    return { type: 'synced', partitions: member.partitions, syncTimeoutMs: member.syncTimeoutMs };
  }

  /** Leaving twice, or after an eviction, is no error. */
  #leave(request: Groups.Leave): Groups.Left {
    const member = this.#roster.members.get(request.member);
    if (member) this.#remove(member);
    return { type: 'left' };
  }

  #evict(member: Member, reason: 'silent' | 'slow'): void {
    const { queue, group } = this.identity;
    const cause =
      reason === 'silent' ? 'sent no sync for sync_timeout' : 'held a batch past maxProcessingTime';
    this.context.logger.warn(
      { queue, group, member: member.id },
      `A member ${cause}, and is evicted.`,
    );
    this.#evictions += 1;
    this.#remove(member, reason);
  }

  #remove(member: Member, reason?: Groups.RevokeReason): void {
    this.#roster.remove(member, reason);
    this.#roster.reconcile();
    this.#membersChanged();
  }

  #membersChanged(): void {
    this.#rebalancePending = true;
    this.identity.membersChanged();
  }

  *#poll(request: Groups.PollGroup): Task<Groups.GroupPolled> {
    const member = this.#member(request);
    if (!member.options.pipelined && !member.poll) this.#roster.release(member.holdings);
    const polled = yield* new MemberPoll(this.#tools, member, this.#stored.filter!, request).run();
    this.#committer.polled();
    return polled;
  }

  *#commit(request: Groups.Commit): Task<Groups.Committed> {
    const { placing, stampMs = 0 } = request;
    if (placing !== undefined) yield* this.#stored.checkHistory(request.offsets, stampMs);
    const member = this.#member(request);
    if (placing !== undefined && placing !== this.#stored.placing)
      throw fenced("The group's cursors were moved while the connection was lost");
    const holdings = request.offsets.map((offset) => {
      if (placing !== undefined) return this.#roster.regained(member, offset);
      const { partition, epoch, position } = offset;
      const holding = this.#roster.holding(member, partition, epoch);
      if (position <= holding.delivered) return holding;
      throw invalidRequest(
        'commit',
        `position ${position} of partition ${partition} has not been delivered`,
      );
    });
    member.setProcessing(false);
    yield* this.#committer.commit(holdings, request.offsets);
    // A commit of part of a batch, or of an earlier one, starts the member's time anew.
    if (!member.poll) member.setProcessing(!member.settled);
    return { type: 'committed' };
  }

  #unread(request: Groups.Unread): void {
    const member = this.#member(request);
    if (member.poll) throw invalidRequest('event', 'unread has to come before the next poll');
    for (const { partition, epoch, position } of request.from)
      this.#roster.held(member, partition, epoch)?.unread(position);
    if (member.settled) member.setProcessing(false);
    this.#roster.reconcile();
  }

  *#reread(request: Groups.Reread): Task<Groups.MessageFound> {
    const { id, outlet } = request;
    const { message } = yield* readOne(this.#tools, this.#holding(request), id, Boolean(outlet));
    return { type: 'messageFound', message };
  }

  *#bury(request: Groups.Bury): Task<Groups.Buried> {
    return yield* bury(this.#tools, this.#holding(request), request);
  }

  *#seek(to: From): Task {
    this.#checkExists();
    const starts = yield* this.#stored.resolve(to);
    this.#roster.removeAll('seek');
    yield* this.#committer.rewrite(() => this.#stored.move(starts));
  }

  *#delete(): Task {
    const { size } = this.#roster.members;
    if (size > 0) {
      throw invalidRequest(
        'request',
        `the group ${quote(this.identity.group)} has members (${size}); close them first`,
      );
    }
    yield* this.#committer.rewrite(() => this.#stored.delete());
  }

  *#redrive({ deadLetter }: Groups.Redrive): Task<Groups.Redriven> {
    // A first join may be under way.
    yield* this.#changes.run(atOnce(() => this.#checkExists()));
    const redriver = new Redriver(this.#tools, this.#stored, deadLetter);
    yield* redriver.run();
    return { type: 'redriven', count: redriver.count };
  }

  #checkExists(): void {
    if (!this.#stored.filter) throw unknownGroup(this.identity.queue, this.identity.group);
  }
}

export function consumerGroup(
  services: GroupServices,
  identity: GroupIdentity,
): ActorSpec<Groups.ConsumerGroupProtocol> {
  return {
    kind: 'ConsumerGroup',
    name: `${identity.queue}.${identity.group}`,
    create: (context) => new ConsumerGroup(context, services, identity),
    writes: ['commit', 'seek', 'deleteGroup', 'redrive'],
  };
}
