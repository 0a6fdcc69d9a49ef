import Denque from 'denque';
import { closedError, expected, type SpillwayError } from '../../protocols/errors.js';
import { DONE, type Event, type Failed } from '../../protocols/exchange.js';
import type { MemberNotice } from '../../protocols/groups.js';
import type { Cancel, Clock } from '../../protocols/ports.js';
import type { ReaderKey } from '../../protocols/router.js';
import { SetMap } from '../../protocols/set-map.js';
import type { News } from '../net/wire/events.js';
import { Errand, type ErrandRequest } from './errand.js';
import type { Dial, Line, LineListener } from './line.js';
import { Memberships } from './memberships.js';
import { Producer } from './producer.js';
import { Redialler } from './redialler.js';

export interface CourierOptions {
  readonly dial: Dial;
  readonly clock: Clock;
  /** How long a request may wait for a line. With 0, the first line is the only one. */
  readonly retryTimeoutMs: number;
  /** Whether no other line is to follow the one that has just been lost. */
  readonly wasLast?: () => boolean;
  readonly onNews?: (news: News) => void;
  /** A line has opened, or has been lost for this cause. */
  readonly onChange?: (cause?: SpillwayError) => void;
  /** Set if `CLOSED` means that the line leads to the wrong place: the cause to give instead. */
  readonly astray?: () => SpillwayError;
}

/**
 * Carries requests in their order over whichever line there is, and again over the next if it
 * breaks.
 */
export class Courier {
  /** All that have no reply, in the order of their calls. */
  readonly #errands = new Map<number, Errand>();
  /** Those of them that have a reader. */
  readonly #byReader = new SetMap<ReaderKey, Errand>();
  /** Those of them that are not on the line. */
  #waiting = new Denque<Errand>();
  readonly #producer = new Producer();
  readonly #memberships = new Memberships();
  readonly #redialler: Redialler;
  #line: Line | undefined;
  #retryTimeoutMs: number;
  #lastId = 0;
  #cancelExpiry: Cancel | undefined;
  #onQuiet: (() => void) | undefined;

  constructor(private readonly options: CourierOptions) {
    this.#retryTimeoutMs = options.retryTimeoutMs;
    const listener: LineListener = {
      requestOf: (id) => this.#errands.get(id)?.request,
      hear: (id, event) => this.#hear(id, event),
      hearNews: (news) => options.onNews?.(news),
      ended: (cause, orderly) => this.#lose(cause, orderly),
    };
    this.#redialler = new Redialler(options.clock, {
      dial: (signal) => options.dial(listener, signal),
      opened: (line) => this.#open(line),
      refused: (cause) => this.#expire(() => true, cause),
    });
  }

  /** Names it to the server too. */
  get name(): string {
    return this.#producer.name;
  }

  get connected(): boolean {
    return this.#line !== undefined;
  }

  /** Opens the first line, in one attempt. Without this, the first request does. */
  connect(): Promise<void> {
    return this.#redialler.dialOnce();
  }

  /** Gives up the present line for a new one. */
  redial(cause: SpillwayError): void {
    void this.#line?.close();
    if (this.#line) this.#lose(cause, false);
    else this.#redialler.hurry();
  }

  /** From now on, no request waits for a line, or for the one that there is. */
  abandon(cause: SpillwayError): void {
    this.#retryTimeoutMs = 0;
    this.#redialler.stop();
    this.redial(cause);
    this.#expire(() => true, this.#redialler.cause);
  }

  send(to: unknown, request: ErrandRequest, onReply: (reply: Event) => void): void {
    const errand = new Errand(++this.#lastId, to, request, onReply);
    if (request.type === 'cancel') {
      this.withdraw(request.reader!);
      if (!this.#line) return onReply(DONE);
      errand.withdrawn = true;
    }
    this.#producer.number(errand);
    this.#errands.set(errand.id, errand);
    if (request.reader !== undefined) this.#byReader.add(request.reader, errand);
    this.#waiting.push(errand);
    if (this.#line) this.#pump();
    else this.#stall(errand);
  }

  withdraw(reader: ReaderKey): void {
    for (const errand of this.#byReader.get(reader)) {
      errand.withdrawn = true;
      if (!errand.sent) this.#giveUp(errand, closedError('The reader'));
    }
  }

  /** Ends the waits for messages, lets all other requests come to their end, and hangs up. */
  async close(): Promise<void> {
    for (const errand of [...this.#errands.values()]) {
      const { type, reader, member } = errand.request;
      const hurry =
        member === undefined ? { type: 'cancel', reader } : { type: 'interrupt', member };
      if (type === 'poll') this.send(errand.to, hurry, () => undefined);
      else if (type === 'readTrace') this.#giveUp(errand, closedError());
      else if (reader !== undefined) this.withdraw(reader);
    }
    if (this.#errands.size > 0) await new Promise<void>((resolve) => (this.#onQuiet = resolve));
    this.#redialler.stop();
    this.#cancelExpiry?.();
    this.#memberships.endAll('closed');
    await this.#line?.close();
  }

  #pump(): void {
    for (let errand; this.#line && (errand = this.#waiting.peekFront());) {
      if (!errand.settled && !this.#producer.admits(errand)) return;
      this.#waiting.shift();
      if (errand.settled) continue;
      errand.sent = true;
      errand.sentAtMs = this.options.clock.now();
      this.#memberships.sent(errand);
      try {
        this.#line.send(errand.id, errand.to, this.#producer.stamp(errand));
      } catch (error) {
        this.#giveUp(errand, expected(error));
      }
    }
  }

  #hear(id: number, event: Event): void {
    if (event.type === 'assigned' || event.type === 'revoked')
      return this.#memberships.notify(id, event as MemberNotice);
    const errand = this.#errands.get(id);
    if (!errand) return;
    const { error } = event as Partial<Failed>;
    if (error?.code === 'CLOSED' && this.options.astray) return this.redial(this.options.astray());
    this.#redialler.succeeded();
    if (error && errand.request.publications) this.#giveUp(errand, error);
    else this.#settle(errand, event);
    if (errand.numbering) this.#pump();
  }

  #giveUp(errand: Errand, cause: SpillwayError): void {
    this.#settle(errand, errand.giveUp(cause));
  }

  #settle(errand: Errand, reply: Event): void {
    errand.settled = true;
    this.#errands.delete(errand.id);
    const { reader } = errand.request;
    if (reader !== undefined) this.#byReader.delete(reader, errand);
    this.#producer.trim();
    this.#memberships.settled(errand, reply);
    errand.onReply(reply);
    if (this.#errands.size === 0) this.#onQuiet?.();
  }

  #open(line: Line): void {
    this.#expireDue();
    this.#line = line;
    this.options.onChange?.();
    this.#pump();
  }

  #lose(cause: SpillwayError, orderly: boolean): void {
    this.#line = undefined;
    this.#redialler.cause = cause;
    if (this.options.wasLast?.()) this.#retryTimeoutMs = 0;
    this.#memberships.endAll('disconnected');
    this.#waiting = new Denque([...this.#errands.values()]);
    for (const errand of this.#errands.values()) {
      if (errand.sent && !orderly) errand.lostAtMs ??= errand.sentAtMs;
      errand.sent = false;
    }
    this.options.onChange?.(cause);
    for (const errand of [...this.#errands.values()]) this.#stall(errand);
    if (this.#retryTimeoutMs > 0) this.#redialler.want();
  }

  /** There is no line for it. */
  #stall(errand: Errand): void {
    const { clock } = this.options;
    const retryTimeoutMs = this.#retryTimeoutMs;
    if (errand.withdrawn) return this.#giveUp(errand, closedError('The reader'));
    if (!errand.repeatable || retryTimeoutMs === 0)
      return this.#giveUp(errand, this.#redialler.cause);
    errand.dueMs = Math.min(errand.dueMs, clock.elapsedMs() + retryTimeoutMs);
    this.#cancelExpiry ??= clock.after(errand.dueMs - clock.elapsedMs(), () => this.#expireDue());
    this.#redialler.want();
  }

  #expireDue(): void {
    const { clock } = this.options;
    const nowMs = clock.elapsedMs();
    this.#cancelExpiry?.();
    this.#cancelExpiry = undefined;
    if (this.#line) return;
    this.#expire(({ dueMs }) => dueMs <= nowMs, this.#redialler.cause);
    let nextMs = Infinity;
    for (const { dueMs } of this.#errands.values()) nextMs = Math.min(nextMs, dueMs);
    if (nextMs === Infinity) return;
    this.#cancelExpiry ??= clock.after(nextMs - nowMs, () => this.#expireDue());
  }

  #expire(isOver: (errand: Errand) => boolean, cause: SpillwayError): void {
    for (const errand of [...this.#errands.values()].filter(isOver)) this.#giveUp(errand, cause);
    this.#waiting = new Denque([...this.#errands.values()]);
  }
}
