/**
 * A group counts a batch as delivered once it has answered the poll, and a later commit covers it.
 * Over HTTP that answer can be lost while the member lives on. Batches are therefore numbered, and
 * a poll that does not name the latest one ends the membership, which has them delivered again.
 */
import { fenced, hasCode, invalidRequest } from '../../../protocols/errors.js';
import type { GroupPolled, Join, MemberNotice, Offset } from '../../../protocols/groups.js';
import type { RevokeReason, Synced } from '../../../protocols/groups.js';
import { MAX_ENDED_MEMBERS, SYNCS_PER_TIMEOUT } from '../../../protocols/limits.js';
import type { Cancel } from '../../../protocols/ports.js';
import type { Call } from './call.js';
import type { Desk } from './desk.js';

const ENDINGS: Record<Exclude<RevokeReason, 'rebalance'> | 'left', string> = {
  silent: 'it made no request for sync_timeout',
  slow: 'it held a batch past maxProcessingTime',
  seek: "its group's cursors were moved",
  restart: 'its group restarted, or a reload took away its queue or its right to read',
  closed: 'its queue or the server was closed',
  disconnected: 'its group moved to another node, or its queue was deleted',
  left: 'it left, or an earlier request of its own failed',
};

export class Member {
  /** How many polls have returned messages. */
  #batch = 0;
  #poll: Promise<unknown> | undefined;
  /** The latest of each partition. A repeat must not be `FENCED` if the partition has moved since. */
  readonly #committed = new Map<number, Offset>();

  constructor(
    private readonly members: Members,
    private readonly desk: Desk,
    readonly id: string,
    public syncTimeoutMs: number,
  ) {}

  async poll(call: Call, received: number): Promise<GroupPolled & { batch: number }> {
    // Its caller has given up on the open one, though that connection may look well from here.
    while (this.#poll) {
      this.#interrupt();
      await this.#poll;
    }
    if (received > this.#batch)
      throw invalidRequest(
        'poll',
        `received is ${received}, but the last batch was ${this.#batch}`,
      );
    if (received < this.#batch) {
      this.#leave();
      throw fenced(`The reply with batch ${this.#batch} was lost, so the membership has ended`);
    }
    const polling = this.#read(call).finally(() => (this.#poll = undefined));
    this.#poll = polling.catch(() => undefined);
    return polling;
  }

  async commit(given: readonly Offset[]): Promise<void> {
    const offsets = given.filter((offset) => !this.#hasCommitted(offset));
    await this.#attend(this.desk.ask('orchestrator', { type: 'commit', member: this.id, offsets }));
    for (const offset of offsets) this.#committed.set(offset.partition, offset);
  }

  async sync(): Promise<Synced> {
    const synced = await this.desk.ask('orchestrator', { type: 'sync', member: this.id });
    this.syncTimeoutMs = synced.syncTimeoutMs;
    return synced;
  }

  #hasCommitted({ partition, epoch, position }: Offset): boolean {
    const latest = this.#committed.get(partition);
    return latest?.epoch === epoch && latest.position >= position;
  }

  async #read(call: Call): Promise<GroupPolled & { batch: number }> {
    const asked = this.desk.ask('orchestrator', { type: 'poll', member: this.id });
    const polled = await this.#attend(call.cancelling(asked, () => this.#interrupt())).catch(
      (error: unknown) => {
        // It may have failed on its way back, with a batch.
        this.#leave();
        throw error;
      },
    );
    if (polled.messages.length > 0) {
      this.#batch += 1;
      if (call.answer.abandoned) this.#leave();
    }
    return { ...polled, batch: this.#batch };
  }

  /** The member is alive from the start of a request to its end, however long that takes. */
  async #attend<Reply>(request: Promise<Reply>): Promise<Reply> {
    let stop: Cancel | undefined;
    // Its failure is the request's too.
    const showLife = (): void => void this.sync().catch(() => undefined);
    const beat = (): void => {
      showLife();
      stop = this.desk.here.clock.after(this.syncTimeoutMs / SYNCS_PER_TIMEOUT, beat);
    };
    beat();
    try {
      return await request;
    } catch (error) {
      // The caller joins again, and should not have to wait for this one's eviction.
      if (hasCode(error, 'FENCED')) this.#leave();
      throw error;
    } finally {
      stop?.();
      showLife();
    }
  }

  #interrupt(): void {
    this.desk.tell({ to: 'orchestrator', request: { type: 'interrupt', member: this.id } });
  }

  #leave(): void {
    // A member that cannot leave is evicted.
    this.members.leave(this.id).catch(() => undefined);
  }
}

/** One user's members. The Gateway bounds them, and tells of the end of each. */
export class Members {
  readonly #byId = new Map<string, Member>();
  /** Why each of the latest has ended. */
  readonly #endings = new Map<string, string>();

  constructor(private readonly desk: Desk) {}

  async join(call: Call, request: Join): Promise<Member> {
    let ended = false;
    const notify = (notice: MemberNotice): void => {
      if (notice.type !== 'revoked' || notice.reason === 'rebalance') return;
      ended = true;
      this.#end(notice.member, ENDINGS[notice.reason]);
    };
    const joined = await this.desk.ask('orchestrator', { ...request, notify });
    const member = new Member(this, this.desk, joined.member, joined.syncTimeoutMs);
    if (call.answer.abandoned) await this.leave(member.id);
    else if (!ended) this.#byId.set(member.id, member);
    return member;
  }

  get(id: string): Member {
    const member = this.#byId.get(id);
    if (member) return member;
    const ending = this.#endings.get(id);
    throw fenced(
      ending
        ? `The membership has ended: ${ending}`
        : 'This user has no member with that id: it is mistyped, or is from before a restart or a new login',
    );
  }

  async leave(id: string): Promise<void> {
    this.#end(id, ENDINGS.left);
    await this.desk.ask('orchestrator', { type: 'leave', member: id });
  }

  #end(id: string, ending: string): void {
    if (!this.#byId.delete(id)) return;
    const endings = this.#endings.set(id, ending);
    if (endings.size > MAX_ENDED_MEMBERS) endings.delete(endings.keys().next().value!);
  }
}
