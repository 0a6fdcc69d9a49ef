import { AsyncResource } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { closedError, expected, hasCode, notAMember } from '../../../protocols/errors.js';
import type { ReplyTo } from '../../../protocols/exchange.js';
import type { GroupRequests, Join, MemberNotice, Offset } from '../../../protocols/groups.js';
import type { GroupPolled, RevokeReason, WorkReport } from '../../../protocols/groups.js';
import { SYNCS_PER_TIMEOUT } from '../../../protocols/limits.js';
import type { From } from '../../../protocols/messages.js';
import type { Cancel } from '../../../protocols/ports.js';
import { type Link, newReaderKey } from '../link.js';

export interface MembershipListener {
  assigned(partitions: number[], epoch: number, member: string): void;
  revoked(partitions: number[], reason: RevokeReason): void;
  report?(): WorkReport;
}

/** From one join to its end. */
export class Term {
  /** These two are known once it has joined. */
  member = '';
  placing = 0;
  /** The latest of its polls'. */
  stampMs = 0;
  /** It ended with its connection, and for no fault of its own. */
  cutOff = false;
  cancelSync: Cancel | undefined = undefined;
  readonly joined: Promise<Term>;

  constructor(
    readonly lineage: string,
    join: (term: Term) => Promise<void>,
  ) {
    this.joined = join(this).then(() => this);
  }

  note({ stampMs = 0 }: GroupPolled): void {
    this.stampMs = Math.max(this.stampMs, stampMs);
  }
}

const NOT_EARLIER = { placing: undefined, stampMs: undefined };

/** A handle's place in a group. It joins, syncs by itself, and joins again when it is dropped. */
export class Membership {
  closed = false;
  readonly #held = new Set<number>();
  readonly #reader = newReaderKey();
  readonly #createdAt: Date;
  /** Notices come in the async context of whoever woke the group, and the host's callbacks must not. */
  readonly #context = new AsyncResource('SpillwayMember');
  #from: From | Promise<From> | undefined;
  #lineage = randomUUID();
  #term: Term | undefined;

  constructor(
    private readonly link: Link,
    readonly queue: string,
    readonly group: string,
    private readonly options: Omit<Join, 'type' | 'queue' | 'group'>,
    private readonly listener: MembershipListener,
  ) {
    const { from } = options;
    this.#createdAt = new Date(link.here.clock.now());
    // The end is where it is now, not where it is when the group's actor has started.
    this.#from =
      from === 'end'
        ? link.ask('router', { type: 'findEnd', queue, reader: this.#reader }).then(
            ({ cursor }) => cursor,
            () => from,
          )
        : from;
  }

  get partitions(): number[] {
    return [...this.#held].sort((left, right) => left - right);
  }

  /** Its present term, after joining if need be. */
  join(): Promise<Term> {
    if (this.closed) return Promise.reject(closedError('The member'));
    return (this.#term ??= new Term(this.#lineage, (term) => this.#join(term))).joined;
  }

  /** Joins without waiting. The next poll meets any failure again, and reports it. */
  joinSoon(): void {
    this.join().catch(() => undefined);
  }

  request<const Request extends GroupRequests['event']>(
    request: Request,
  ): Promise<ReplyTo<GroupRequests, Request>> {
    return this.link.ask('orchestrator', request);
  }

  /** Commits what a term was given. If that has lost its connection, the next term does it. */
  async commit(given: Term, offsets: readonly Offset[]): Promise<void> {
    for (let term = given; ;) {
      if (term.cutOff && !this.closed) term = await this.join();
      if (term.lineage !== given.lineage) throw notAMember();
      const { member } = term;
      const { placing, stampMs } = term === given ? NOT_EARLIER : given;
      try {
        return void (await this.request({ type: 'commit', member, offsets, placing, stampMs }));
      } catch (error) {
        if (!term.cutOff || this.closed || !hasCode(error, 'FENCED', 'OUTCOME_UNKNOWN'))
          throw error;
      }
    }
  }

  /** Makes an open poll return what it has. */
  interrupt(): void {
    this.#term?.joined
      .then(({ member }) => this.request({ type: 'interrupt', member }))
      .catch(() => undefined);
  }

  /** As `interrupt`, and a join gives up where it would wait for a connection. */
  hurry(): void {
    this.link.withdraw(this.#reader);
    this.interrupt();
  }

  /** Reports the listener's work now. */
  syncNow(): void {
    this.#term?.joined.then((term) => this.#sync(term)).catch(() => undefined);
  }

  /** Ends the term, so that what it has not committed is delivered again. */
  async leave(reason: RevokeReason, term = this.#term): Promise<void> {
    if (!term || term !== this.#term) return;
    this.#end(reason);
    // If this fails, the member is gone with its group, or is evicted for its silence.
    await term.joined.then(({ member }) => this.request({ type: 'leave', member })).catch(expected);
  }

  close(): Promise<void> {
    this.closed = true;
    this.link.withdraw(this.#reader);
    return this.leave('closed');
  }

  async #join(term: Term): Promise<void> {
    const { queue, group } = this;
    // Neither the handle nor the host's callbacks run in the group's turn.
    const notify = (notice: MemberNotice): void =>
      this.#context.runInAsyncScope(() => queueMicrotask(() => this.#hear(term, notice)));
    // Unless it has to wait, it goes out ahead of its caller's next request for the group.
    const from = this.#from instanceof Promise ? await this.#from : this.#from;
    try {
      if (this.closed && !this.link.connected) throw closedError('The member');
      const { member, placing, syncTimeoutMs } = await this.request({
        ...this.options,
        ...{ type: 'join', queue, group, from, notify },
        ...{ lineage: term.lineage, reader: this.#reader },
      });
      Object.assign(term, { member, placing });
      this.#planSync(term, syncTimeoutMs);
    } catch (error) {
      if (
        this.options.from === 'end' &&
        typeof from === 'string' &&
        hasCode(error, 'CURSOR_INVALID')
      ) {
        // The server has come back with other data, in which that end is no place.
        this.#from = this.#createdAt;
        return this.#join(term);
      }
      // Partitions may have been assigned although the reply was lost.
      if (this.#term === term) this.#end(this.link.connected ? 'restart' : 'disconnected');
      throw error;
    }
  }

  #hear(term: Term, notice: MemberNotice): void {
    if (this.#term !== term) return;
    if (notice.type === 'assigned') {
      for (const partition of notice.partitions) this.#held.add(partition);
      this.listener.assigned(notice.partitions, notice.epoch, notice.member);
    } else if (notice.reason === 'rebalance') {
      for (const partition of notice.partitions) this.#held.delete(partition);
      this.listener.revoked(notice.partitions, notice.reason);
    } else {
      this.#end(notice.reason);
      // One that sat on its batch would only sit on partitions again. It joins when it next polls.
      if (notice.reason !== 'slow' && notice.reason !== 'closed') this.joinSoon();
    }
  }

  #end(reason: RevokeReason): void {
    const { partitions } = this;
    const term = this.#term!;
    term.cancelSync?.();
    term.cutOff = reason === 'disconnected';
    if (!term.cutOff) this.#lineage = randomUUID();
    this.#term = undefined;
    this.#held.clear();
    this.listener.revoked(partitions, reason);
  }

  #planSync(term: Term, timeoutMs: number): void {
    term.cancelSync?.();
    if (this.#term !== term) return;
    term.cancelSync = this.link.here.clock.after(timeoutMs / SYNCS_PER_TIMEOUT, () => {
      this.#planSync(term, timeoutMs);
      this.#sync(term);
    });
  }

  #sync(term: Term): void {
    this.request({ type: 'sync', member: term.member, report: this.listener.report?.() }).then(
      ({ syncTimeoutMs }) => this.#planSync(term, syncTimeoutMs),
      // The group tells a member that it drops, and the next sync is planned already.
      () => undefined,
    );
  }
}
