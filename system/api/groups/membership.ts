import { closedError, expected, SpillwayError } from '../../../protocols/errors.js';
import type { ReplyTo } from '../../../protocols/exchange.js';
import type {
  GroupOptions,
  MemberNotice,
  OrchestratorProtocol,
} from '../../../protocols/groups.js';
import type { RevokeReason, WorkReport } from '../../../protocols/groups.js';
import type { From } from '../../../protocols/messages.js';
import type { Cancel } from '../../../protocols/ports.js';
import type { Link } from '../link.js';

/** Syncs for each `sync_timeout`: two may be late. */
const SYNCS_PER_TIMEOUT = 3;

export interface MembershipListener {
  assigned(partitions: number[], epoch: number, member: string): void;
  revoked(partitions: number[], reason: RevokeReason): void;
  report?(): WorkReport;
}

/** From one join to its end. */
interface Session {
  readonly joined: Promise<string>;
  cancelSync?: Cancel;
}

export function hasCode(error: unknown, ...codes: SpillwayError['code'][]): boolean {
  return error instanceof SpillwayError && codes.includes(error.code);
}

/** A handle's place in a group. It joins, syncs by itself, and joins again when it is dropped. */
export class Membership {
  closed = false;
  readonly #held = new Set<number>();
  readonly #from: Promise<From | undefined>;
  #session: Session | undefined;

  constructor(
    private readonly link: Link,
    readonly queue: string,
    readonly group: string,
    private readonly options: GroupOptions & { readonly pipelined?: boolean },
    private readonly listener: MembershipListener,
  ) {
    const { from } = options;
    // The end is where it is now, not where it is when the group's actor has started.
    this.#from =
      from === 'end'
        ? link.request(link.system.router, { type: 'findEnd', queue }).then(
            ({ cursor }) => cursor,
            () => from,
          )
        : Promise.resolve(from instanceof Date ? new Date(from) : from);
  }

  get partitions(): number[] {
    return [...this.#held].sort((left, right) => left - right);
  }

  /** Its member id, after joining if need be. */
  join(): Promise<string> {
    if (this.closed) return Promise.reject(closedError('The member'));
    if (!this.#session) {
      const session: Session = { joined: this.#from.then((from) => this.#join(session, from)) };
      this.#session = session;
    }
    return this.#session.joined;
  }

  /** Joins without waiting. The next poll meets any failure again, and reports it. */
  joinSoon(): void {
    this.join().catch(() => undefined);
  }

  request<const Request extends OrchestratorProtocol['event']>(
    request: Request,
  ): Promise<ReplyTo<OrchestratorProtocol, Request>> {
    return this.link.request(this.link.system.orchestrator, request);
  }

  /** Makes an open poll return what it has. */
  interrupt(): void {
    this.#session?.joined
      .then((member) => this.request({ type: 'interrupt', member }))
      .catch(() => undefined);
  }

  /** Reports the listener's work now. */
  syncNow(): void {
    const session = this.#session;
    session?.joined.then((member) => this.#sync(session, member)).catch(() => undefined);
  }

  /** Ends the session, so that what it has not committed is delivered again. */
  async leave(reason: RevokeReason): Promise<void> {
    const session = this.#session;
    if (!session) return;
    this.#end(reason);
    // If this fails, the member is gone with its group, or is evicted for its silence.
    await session.joined.then((member) => this.request({ type: 'leave', member })).catch(expected);
  }

  close(): Promise<void> {
    this.closed = true;
    return this.leave('closed');
  }

  async #join(session: Session, from: From | undefined): Promise<string> {
    const { queue, group } = this;
    // Neither the handle nor the host's callbacks run in the group's turn.
    const notify = (notice: MemberNotice): void =>
      queueMicrotask(() => this.#hear(session, notice));
    try {
      const joined = await this.request({
        ...this.options,
        type: 'join',
        queue,
        group,
        from,
        notify,
      });
      this.#planSync(session, joined.member, joined.syncTimeoutMs);
      return joined.member;
    } catch (error) {
      // Partitions may have been assigned although the reply was lost.
      if (this.#session === session) this.#end('restart');
      throw error;
    }
  }

  #hear(session: Session, notice: MemberNotice): void {
    if (this.#session !== session) return;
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
    this.#session?.cancelSync?.();
    this.#session = undefined;
    this.#held.clear();
    this.listener.revoked(partitions, reason);
  }

  #planSync(session: Session, member: string, timeoutMs: number): void {
    session.cancelSync?.();
    if (this.#session !== session) return;
    session.cancelSync = this.link.system.clock.after(timeoutMs / SYNCS_PER_TIMEOUT, () => {
      this.#planSync(session, member, timeoutMs);
      this.#sync(session, member);
    });
  }

  #sync(session: Session, member: string): void {
    this.request({ type: 'sync', member, report: this.listener.report?.() }).then(
      ({ syncTimeoutMs }) => this.#planSync(session, member, syncTimeoutMs),
      // The group tells a member that it drops, and the next sync is planned already.
      () => undefined,
    );
  }
}
