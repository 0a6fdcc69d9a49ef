import { z } from 'zod';
import { check } from '../../../protocols/check.js';
import { closedError, hasCode, invalidRequest } from '../../../protocols/errors.js';
import type { GroupMessage } from '../../../protocols/messages.js';
import type { Cancel } from '../../../protocols/ports.js';
import { interruptible } from '../interruptible.js';
import type { Link } from '../link.js';
import type { PayloadCheck } from '../payload-schema.js';
import { ReadAhead } from '../read-ahead.js';
import { Turns } from '../turns.js';
import { cutIntoBatches, type PolledBatch, startsOf } from './batches.js';
import { Membership } from './membership.js';
import { announceAssigned, announceRevoked, groupOptionsOf } from './options.js';
import { type JoinOptions, joinOptionsShape } from './options.js';

const optionsSchema = z.strictObject(joinOptionsShape);
/** Restarts and lost memberships that one poll rides out. An actor past its budget fails at once. */
const MAX_SETBACKS = 20;
const WHOLE_BATCH =
  'it takes no argument, and covers the whole batch; for smaller steps, set maxBatch or use consume';

export interface GroupBatch<Payload = unknown> {
  readonly messages: GroupMessage<Payload>[];
  /** Durably marks these messages as done, and all before them in their partitions. */
  commit(): Promise<void>;
}

/** One member of a group. Iterating yields batches that are never empty, and closes it at the end. */
export class GroupMember<Payload = unknown> implements AsyncIterable<GroupBatch<Payload>> {
  readonly #link: Link;
  readonly #membership: Membership;
  readonly #payloads: PayloadCheck | undefined;
  readonly #unwatch: Cancel | undefined;
  readonly #turns = new Turns();
  readonly #ahead: ReadAhead<PolledBatch>;
  readonly #onAbort = (): void => void this.close();
  #givingBack: Promise<unknown> | undefined;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(
    link: Link,
    queue: string,
    group: string,
    payloads: PayloadCheck | undefined,
    options: JoinOptions,
  ) {
    check(optionsSchema, options, 'options');
    this.#link = link;
    this.#payloads = payloads;
    this.#ahead = new ReadAhead(link, queue, (batches) => this.#giveBack(batches));
    this.#membership = new Membership(
      link,
      queue,
      group,
      groupOptionsOf(link, queue, group, options),
      {
        assigned: (partitions) => announceAssigned(link, options, partitions),
        revoked: (partitions, reason) => {
          this.#ahead.drop();
          announceRevoked(link, options, partitions, reason);
        },
      },
    );
    if (options.signal?.aborted) this.#onAbort();
    else this.#unwatch = link.watch(options.signal, this.#onAbort);
    this.#membership.joinSoon();
  }

  /** Those that it holds now, in ascending order. */
  get partitions(): number[] {
    return this.#membership.partitions;
  }

  /** One request. It may return no messages. It lets go of the partitions that have been revoked. */
  poll(): Promise<GroupBatch<Payload>> {
    return this.#turns.take(() => this.#poll(false));
  }

  [Symbol.asyncIterator](): AsyncGenerator<GroupBatch<Payload>, void> {
    return interruptible(this.#batches(), this.#onAbort);
  }

  /** Leaves the group. What it has not committed goes to the next holder. */
  close(): Promise<void> {
    this.#unwatch?.();
    return (this.#closing ??= this.#membership.close().then(() => this.#turns.idle()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #ended(): boolean {
    return this.#membership.closed || this.#link.closed;
  }

  async *#batches(): AsyncGenerator<GroupBatch<Payload>, void> {
    try {
      while (!this.#ended()) {
        const batch = await this.#turns
          .take(() => this.#poll(true))
          .catch((error: unknown) => {
            if (!this.#ended() && !this.#link.outlasts(error)) throw error;
          });
        if (batch?.messages.length && !this.#ended()) yield batch;
      }
    } finally {
      // A loop that has been left would otherwise keep its partitions from everybody.
      await this.close();
    }
  }

  async #poll(patient: boolean): Promise<GroupBatch<Payload>> {
    const membership = this.#membership;
    if (membership.closed) throw closedError('The member');
    for (let setbacks = 0; ; setbacks++) {
      try {
        const batch = this.#ahead.take() ?? (await this.#request(patient));
        if (this.#payloads) this.#parse(batch, this.#payloads);
        return this.#toBatch(batch);
      } catch (error) {
        if (membership.closed) return { messages: [], commit: () => Promise.resolve() };
        const setback = hasCode(error, 'FENCED', 'UNAVAILABLE') && !this.#link.outlasts(error);
        if (!setback || setbacks === MAX_SETBACKS) throw error;
      }
    }
  }

  async #request(patient: boolean): Promise<PolledBatch> {
    if (this.#givingBack) await this.#givingBack;
    this.#givingBack = undefined;
    const term = await this.#membership.join();
    const { member } = term;
    const batches = this.#ahead.plan();
    const polled = await this.#membership.request({ type: 'poll', member, patient, batches });
    term.note(polled);
    const { messages, batchSize = Infinity } = polled;
    return this.#ahead.receive(cutIntoBatches(term, polled), messages.length, batchSize);
  }

  #giveBack(batches: readonly PolledBatch[]): void {
    const { term } = batches[0]!;
    this.#givingBack = this.#membership
      .request({ type: 'unread', member: term.member, from: startsOf(batches) })
      // The next poll would go on behind these batches, and its commit would cover them.
      .catch(() => this.#membership.leave('restart', term));
  }

  #parse(batch: PolledBatch, payloads: PayloadCheck): void {
    for (const message of batch.messages) {
      const failure = payloads.parse(message);
      if (!failure) continue;
      this.#ahead.drop();
      this.#giveBack([batch]);
      throw failure;
    }
  }

  #toBatch({ term, messages, offsets }: PolledBatch): GroupBatch<Payload> {
    let committed = offsets.length === 0;
    const commit = async (part?: unknown): Promise<void> => {
      // Whoever names a message or an offset does not mean to commit those after it.
      if (part !== undefined) throw invalidRequest('commit', WHOLE_BATCH);
      if (!committed) await this.#membership.commit(term, offsets);
      committed = true;
    };
    return { messages: messages as GroupMessage<Payload>[], commit };
  }
}
