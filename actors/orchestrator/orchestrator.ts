import { checkFilter, findQueue } from '../../config/topology.js';
import { check } from '../../protocols/check.js';
import type { Details } from '../../protocols/dump.js';
import { expected, notAMember, SpillwayError, unknownGroup } from '../../protocols/errors.js';
import {
  DONE,
  type Done,
  type Event,
  type NactRef,
  type Ref,
  type ReplyTo,
} from '../../protocols/exchange.js';
import type * as Groups from '../../protocols/groups.js';
import { rawGroupRequestSchema } from '../../protocols/groups.js';
import { MAX_GROUPS } from '../../protocols/limits.js';
import { filterOf } from '../../protocols/messages.js';
import type { ShardProtocol } from '../../protocols/shard.js';
import type { ActorSpec, Behaviour, Letter, LetterOf, Observer } from '../runtime/actor.js';
import type { Context } from '../runtime/context.js';
import { done, type Task } from '../runtime/task.js';
import { consumerGroup } from './consumer-group.js';
import type { GroupServices } from './group-tools.js';

type GroupRef = Ref<Groups.ConsumerGroupProtocol>;
type MemberRequest = Extract<Groups.GroupRequests['event'], { member: string }>;

export interface OrchestratorOptions extends GroupServices {
  readonly observer: Observer;
  /** Spawns and stops the Orchestrator's children. */
  readonly spawn: (spec: ActorSpec<Groups.ConsumerGroupProtocol>) => GroupRef;
  readonly stop: (child: GroupRef) => Promise<void>;
}

interface Child {
  readonly queue: string;
  readonly group: string;
  readonly serial: string;
  readonly ref: GroupRef;
  /** Whether the shards may have it. If not, it stops once it has no request. */
  stored: boolean;
  changesUnderWay: number;
}

/** The children outlive a restart of the Orchestrator, and so does this list of them. */
class Children {
  readonly bySerial = new Map<string, Child>();
  readonly byName = new Map<string, Child>();
  spawned = 0;
}

const nameOf = (queue: string, group: string): string => JSON.stringify([queue, group]);

/** Supervises the groups, passes their requests on, and orders their rebalances. */
class Orchestrator implements Behaviour<Groups.OrchestratorProtocol> {
  /** The serials of the groups whose rebalance has been ordered. */
  readonly #rebalancing = new Set<string>();

  constructor(
    private readonly context: Context<Groups.OrchestratorProtocol>,
    private readonly options: OrchestratorOptions,
    private readonly children: Children,
  ) {
    for (const child of children.bySerial.values()) child.changesUnderWay = 0;
    // A join that was under way at a crash has made a member who never heard of it.
    this.interrupt();
  }

  receive(letter: Letter<Groups.OrchestratorProtocol>): void {
    const { context } = this;
    switch (letter.type) {
      case 'poll':
      case 'commit':
      case 'sync':
      case 'leave':
      case 'interrupt':
      case 'unread':
      case 'release':
      case 'reread':
      case 'sift':
      case 'bury':
        return this.#passOn(letter);
      case 'join':
        return context.serve(letter, this.#join(letter.event, letter.replyTo));
      case 'seek':
        return context.serve(letter, this.#askGroup(letter.event));
      case 'redrive':
        return context.serve(letter, this.#askGroup(letter.event));
      case 'deleteGroup':
        return context.serve(letter, this.#delete(letter.event));
      case 'membersChanged':
        return this.#orderRebalance(letter.event.serial);
      case 'measureLag':
      case 'ownersChanged':
        return this.#tellAll(letter.event);
      case 'followTopology':
        return context.serve(letter, done(this.#followTopology()));
    }
  }

  /** The members' polls are open here too, and only their groups can end them. */
  hurry(): void {
    for (const child of this.children.bySerial.values()) this.context.attempt(this.#stop(child));
  }

  interrupt(): void {
    this.#tellAll({ type: 'dropMembers' });
  }

  describe(): Details {
    const { partitions } = this.options.topology();
    return { partitions: partitions.length, groups: this.children.bySerial.size };
  }

  #tellAll(event: Groups.MeasureLag | Groups.DropMembers | Groups.OwnersChanged): void {
    for (const { ref } of this.children.bySerial.values()) this.context.tell(ref, event);
  }

  /** Further changes join the rebalance, and do not put it off. */
  #orderRebalance(serial: string): void {
    if (this.#rebalancing.has(serial)) return;
    this.#rebalancing.add(serial);
    this.context.after(this.options.topology().settings.orchestrator.rebalanceTimeoutMs, () => {
      this.#rebalancing.delete(serial);
      const child = this.children.bySerial.get(serial);
      if (child) this.context.tell(child.ref, { type: 'rebalance' });
    });
  }

  #passOn(letter: LetterOf<MemberRequest, Event>): void {
    const { member, type } = letter.event;
    const child = this.children.bySerial.get(member.slice(0, member.indexOf('-')));
    if (child) this.context.relay(letter, child.ref, letter.event);
    else if (type === 'leave') letter.reply({ type: 'left' });
    else letter.fail(notAMember());
  }

  *#askGroup<const Request extends Groups.Seek | Groups.Redrive>(
    request: Request,
  ): Task<ReplyTo<Groups.ConsumerGroupProtocol, Request>> {
    const { queue, group } = request;
    findQueue(this.options.topology(), queue);
    const child = this.children.byName.get(nameOf(queue, group));
    if (!child) throw unknownGroup(queue, group);
    return yield* this.context.ask(child.ref, request);
  }

  *#join(request: Groups.Join, replyTo: NactRef | undefined): Task<Groups.Joined> {
    const { context } = this;
    checkFilter(findQueue(this.options.topology(), request.queue).settings, filterOf(request));
    const notify = request.notify ?? ((notice) => context.notify(replyTo!, notice));
    const child = this.#child(request.queue, request.group);
    child.changesUnderWay += 1;
    try {
      const joined = yield* context.ask(child.ref, { ...request, notify });
      child.stored = true;
      return joined;
    } catch (error) {
      // Some shards may have taken the group before the failure.
      child.stored ||= expected(error).code !== 'CURSOR_INVALID';
      throw error;
    } finally {
      yield* this.#endChange(child);
    }
  }

  /** Deleting a group that does not exist is no error. */
  *#delete(request: Groups.DeleteGroup): Task<Done> {
    findQueue(this.options.topology(), request.queue);
    const child = this.children.byName.get(nameOf(request.queue, request.group));
    if (!child) return DONE;
    child.changesUnderWay += 1;
    try {
      yield* this.context.ask(child.ref, request);
      child.stored = false;
      return DONE;
    } finally {
      yield* this.#endChange(child);
    }
  }

  *#endChange(child: Child): Task {
    if (--child.changesUnderWay === 0 && !child.stored) yield* this.#stop(child);
  }

  #child(queue: string, group: string): Child {
    const { children, context } = this;
    const known = children.byName.get(nameOf(queue, group));
    if (known) return known;
    if (children.byName.size >= MAX_GROUPS) {
      throw new SpillwayError('TOO_LARGE', `There are ${MAX_GROUPS} groups already. Delete some.`);
    }
    const serial = String(++children.spawned);
    const membersChanged = (): void =>
      context.tell(context.self, { type: 'membersChanged', serial });
    const ref = this.options.spawn(
      consumerGroup(this.options, { queue, group, serial, membersChanged }),
    );
    const child = { queue, group, serial, ref, stored: false, changesUnderWay: 0 };
    children.bySerial.set(serial, child);
    children.byName.set(nameOf(queue, group), child);
    return child;
  }

  *#stop({ queue, group, serial, ref }: Child): Task {
    if (!this.children.bySerial.delete(serial)) return;
    this.children.byName.delete(nameOf(queue, group));
    yield* this.context.tolerate(this.context.perform('stop', this.options.stop(ref), ref.path));
  }

  *#followTopology(): Task {
    const { queues } = this.options.topology();
    const orphans = [...this.children.bySerial.values()].filter(({ queue }) => !queues.has(queue));
    yield* this.context.all([
      ...orphans.map((child) => this.#stop(child)),
      ...[...queues].flatMap(([queue, { shards }]) =>
        shards.map((shard) => this.#adopt(queue, shard)),
      ),
    ]);
  }

  /** A group with no members has an actor too, so that the dump shows its lag. */
  *#adopt(queue: string, shard: Ref<ShardProtocol>): Task {
    try {
      const { groups } = yield* this.context.ask(shard, { type: 'listGroups' });
      for (const { name } of groups) this.#child(queue, name).stored = true;
    } catch (error) {
      // A failed shard has been logged, and fails each join with its cause.
      expected(error);
    }
  }
}

export function orchestrator(options: OrchestratorOptions): ActorSpec<Groups.OrchestratorProtocol> {
  const children = new Children();
  return {
    kind: 'Orchestrator',
    name: 'orchestrator',
    create: (context) => new Orchestrator(context, options, children),
    admit: (raw) => check(rawGroupRequestSchema, raw, 'orchestrator event'),
    writes: ['commit', 'seek', 'deleteGroup', 'redrive'],
    observer: options.observer,
  };
}
