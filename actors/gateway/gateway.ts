import type { Details } from '../../protocols/dump.js';
import { closedError, expected, invalidRequest } from '../../protocols/errors.js';
import { notAMember, SpillwayError } from '../../protocols/errors.js';
import { DONE, type Event, extend, type Ref } from '../../protocols/exchange.js';
import type {
  Call,
  GatewayProtocol,
  QueueFacts,
  QueueRequests,
  Session,
} from '../../protocols/gateway.js';
import type { GroupRequests, Join, Joined } from '../../protocols/groups.js';
import { MAX_SESSION_READERS } from '../../protocols/limits.js';
import type { Poll, Polled, ReaderKey, RouterProtocol, Store } from '../../protocols/router.js';
import type { ActorSpec, Behaviour, Letter, LetterOf } from '../runtime/actor.js';
import type { Context } from '../runtime/context.js';
import { Slots } from '../runtime/slots.js';
import { afterOthers, done, refusing, type Task } from '../runtime/task.js';
import type { Access, Action } from './access.js';
import { checkForeign } from './foreign-drafts.js';

type Unstored = Exclude<QueueRequests['event'], Store>;
type MemberRequest = Extract<GroupRequests['event'], { member: string }>;

export interface GatewayOptions {
  readonly access: Access;
  readonly router: Ref<RouterProtocol>;
}

/** What one session has open. */
class Holdings {
  /** The queue of each poll, by the key under which the Router knows it. */
  readonly polls = new Map<string, string>();
  /** By member id. */
  readonly joins = new Map<string, Join>();
  /** Keeps its calls in order while a publish is being checked. */
  readonly turn = new Slots(1);
  ended = false;
}

/** Passes the requests of other callers on, as far as their rights go. */
class Gateway implements Behaviour<GatewayProtocol> {
  readonly #sessions = new Map<Session, Holdings>();

  constructor(
    private readonly context: Context<GatewayProtocol>,
    private readonly options: GatewayOptions,
  ) {}

  receive(letter: Letter<GatewayProtocol>): void {
    switch (letter.type) {
      case 'call':
      case 'change':
        return this.#admit(letter);
      case 'endSession':
        return this.context.serve(
          letter,
          done(this.#end(letter.event.session, letter.event.orderly)),
        );
      case 'vouch':
        return this.#vouch(letter.event.session);
      case 'reviewSessions':
        return this.#review();
    }
  }

  hurry(): void {
    for (const session of this.#sessions.keys()) this.context.attempt(this.#end(session));
  }

  /** The next incarnation knows of no poll and no member, so none may stay. */
  interrupt(): void {
    for (const session of this.#sessions.keys()) this.#revoke(session, () => true);
  }

  describe(): Details {
    const all = [...this.#sessions.values()];
    return {
      polls: all.reduce((sum, { polls }) => sum + polls.size, 0),
      memberships: all.reduce((sum, { joins }) => sum + joins.size, 0),
    };
  }

  /** A sync waits for no publish, or its member would be evicted meanwhile. */
  #admit(letter: LetterOf<Call, Event>): void {
    const { session, request } = letter.event;
    if (!session.outlet || request.type === 'sync')
      return refusing(letter, () => this.#call(letter));
    const holdings = this.#holdings(session);
    this.context.run(holdings.turn.run(this.#callChecked(letter, holdings)));
  }

  *#callChecked(letter: LetterOf<Call, Event>, holdings: Holdings): Task {
    const { session, request } = letter.event;
    try {
      // It must not come after what its client has sent again on the next connection.
      if (holdings.ended) throw closedError('The connection');
      if (request.type === 'store') {
        const queue = this.#check(session, 'publish', request.queue);
        yield* checkForeign(request.publications, queue, () => this.#afterStep(holdings));
      }
      this.#call(letter);
    } catch (error) {
      letter.fail(expected(error));
    }
  }

  *#afterStep(holdings: Holdings): Task {
    if (this.context.isTurnOver()) yield* this.context.giveWay();
    if (holdings.ended) throw closedError('The connection');
  }

  #call(letter: LetterOf<Call, Event>): void {
    const { context } = this;
    const call = letter.event;
    const { session, request } = call;
    // These two are most of all calls, and their replies need no look.
    if (request.type === 'store') {
      this.#check(session, 'publish', request.queue);
      return context.relay(letter, this.options.router, request);
    }
    if (request.type === 'commit') {
      this.#queueOfMember(session, request.member);
      return context.relay(letter, session.orchestrator, request);
    }
    if (call.to === 'router')
      context.serve(letter, this.#callRouter(session, call.request as Unstored));
    else context.serve(letter, this.#callOrchestrator(session, call.request));
  }

  *#callRouter(session: Session, request: Unstored): Task<Event> {
    const { router } = this.options;
    switch (request.type) {
      case 'poll':
        return yield* this.#poll(session, request);
      case 'cancel':
        this.context.tell(router, { type: 'cancel', reader: keyOf(session, request.reader) });
        return DONE;
      case 'purge':
        return yield* this.#administer(session, request, this.context.ask(router, request));
      default:
        this.#check(session, ROUTER_ACTIONS[request.type], request.queue);
        return yield* this.context.ask(router, request);
    }
  }

  *#callOrchestrator(session: Session, request: GroupRequests['event']): Task<Event> {
    if (request.type === 'join') return yield* this.#join(session, request);
    if ('member' in request) return yield* this.#callAsMember(session, request);
    return yield* this.#administer(
      session,
      request,
      this.context.ask(session.orchestrator, request),
    );
  }

  *#administer(
    session: Session,
    request: Event & { queue: string },
    change: Task<Event>,
  ): Task<Event> {
    this.#check(session, 'administer', request.queue);
    const reply = yield* change;
    this.options.access.noteChange(session.principal, request);
    return reply;
  }

  #check({ principal }: Session, action: Action, queue: string): QueueFacts {
    const { access } = this.options;
    access.check(principal, action, queue);
    return access.findQueue(principal, queue);
  }

  #holdings(session: Session): Holdings {
    let holdings = this.#sessions.get(session);
    if (!holdings) this.#sessions.set(session, (holdings = new Holdings()));
    return holdings;
  }

  #holdingsWithRoom(session: Session): Holdings {
    const holdings = this.#holdings(session);
    if (Math.max(holdings.polls.size, holdings.joins.size) < MAX_SESSION_READERS) return holdings;
    const problem = `One connection may have ${MAX_SESSION_READERS} open polls, and as many members.`;
    throw new SpillwayError('OVERLOADED', `${problem} Close some.`);
  }

  *#poll(session: Session, request: Poll): Task<Polled> {
    const { queue } = request;
    this.#check(session, 'consume', queue);
    const { polls } = this.#holdingsWithRoom(session);
    const reader = keyOf(session, request.reader ?? '');
    if (polls.has(reader)) throw invalidRequest('poll', 'its reader has one open already');
    polls.set(reader, queue);
    try {
      const { outlet } = session;
      const polled = yield* this.context.ask(
        this.options.router,
        extend(request, { reader, outlet }),
      );
      this.options.access.check(session.principal, 'consume', queue);
      return polled;
    } finally {
      polls.delete(reader);
    }
  }

  *#join(session: Session, request: Join): Task<Joined> {
    const { orchestrator } = session;
    this.#check(session, 'consume', request.queue);
    if (request.deadLetter !== undefined) this.#check(session, 'publish', request.deadLetter);
    const holdings = this.#holdingsWithRoom(session);
    const joined = yield* this.context.ask(orchestrator, {
      ...request,
      notify: (notice) => {
        if (notice.type === 'revoked' && notice.reason !== 'rebalance')
          this.context.later(() => holdings.joins.delete(notice.member));
        request.notify!(notice);
      },
    });
    const { member } = joined;
    const refusal = holdings.ended
      ? closedError('The connection')
      : this.options.access.refusal(session.principal, 'consume', request.queue);
    if (refusal) {
      this.context.tell(orchestrator, { type: 'leave', member });
      throw refusal;
    }
    holdings.joins.set(member, request);
    return joined;
  }

  /** A member's id is of use only in the session that it joined in, and while that may read. */
  #queueOfMember(session: Session, member: string): string {
    const join = this.#sessions.get(session)?.joins.get(member);
    if (!join) throw notAMember();
    this.options.access.check(session.principal, 'consume', join.queue);
    return join.queue;
  }

  *#callAsMember(session: Session, request: MemberRequest): Task<Event> {
    const { access } = this.options;
    const { orchestrator, outlet } = session;
    if (request.type === 'leave') {
      const joined = this.#sessions.get(session)?.joins.delete(request.member);
      return joined ? yield* this.context.ask(orchestrator, request) : { type: 'left' };
    }
    const queue = this.#queueOfMember(session, request.member);
    if (request.type === 'bury') this.#check(session, 'publish', request.deadLetter);
    if (request.type !== 'poll' && request.type !== 'reread')
      return yield* this.context.ask(orchestrator, request);
    const polled = yield* this.context.ask(
      orchestrator,
      outlet ? extend(request, { outlet }) : request,
    );
    access.check(session.principal, 'consume', queue);
    return polled;
  }

  *#end(session: Session, orderly = false): Task {
    const { context } = this;
    const { router } = this.options;
    const holdings = this.#sessions.get(session);
    if (!holdings) return;
    if (orderly) yield* holdings.turn.run(afterOthers());
    this.#sessions.delete(session);
    holdings.ended = true;
    for (const reader of holdings.polls.keys()) context.tell(router, { type: 'cancel', reader });
    yield* context.all([...holdings.joins.keys()].map((member) => this.#leave(session, member)));
  }

  *#leave({ orchestrator }: Session, member: string): Task {
    try {
      yield* this.context.ask(orchestrator, { type: 'leave', member });
    } catch (error) {
      // The member is gone with its group, or is evicted for its silence.
      expected(error);
    }
  }

  #vouch(session: Session): void {
    for (const member of this.#sessions.get(session)?.joins.keys() ?? []) {
      this.context.tell(session.orchestrator, { type: 'sync', member });
    }
  }

  #review(): void {
    const { access } = this.options;
    for (const session of this.#sessions.keys()) {
      this.#revoke(session, (queue) => !!access.refusal(session.principal, 'consume', queue));
    }
  }

  /** The members are told to join again, and so learn the reason. */
  #revoke(session: Session, isLost: (queue: string) => boolean): void {
    const { router } = this.options;
    const { orchestrator } = session;
    const { polls, joins } = this.#sessions.get(session)!;
    for (const [reader, queue] of polls) {
      if (isLost(queue)) this.context.tell(router, { type: 'cancel', reader });
    }
    for (const [member, { queue, notify }] of joins) {
      if (!isLost(queue)) continue;
      joins.delete(member);
      this.context.tell(orchestrator, { type: 'leave', member });
      notify!({ type: 'revoked', member, partitions: [], reason: 'restart' });
    }
  }
}

const ROUTER_ACTIONS = { findEnd: 'consume', stats: 'measure' } as const;

function keyOf({ id }: Session, reader: ReaderKey): string {
  return `${id} ${String(reader)}`;
}

export function gateway(options: GatewayOptions): ActorSpec<GatewayProtocol> {
  return {
    kind: 'Gateway',
    name: 'gateway',
    create: (context) => new Gateway(context, options),
    writes: ['change'],
  };
}
