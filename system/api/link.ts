import { Outbox } from '../../actors/router/outbox.js';
import type { PublishGate } from '../../actors/router/publish-gate.js';
import type { Liveness } from '../../actors/runtime/liveness.js';
import { closedError, type ErrorCode, expected } from '../../protocols/errors.js';
import type { Event, Failed, ReplyTo } from '../../protocols/exchange.js';
import type { Addressed, Addressee, Protocols, QueueFacts } from '../../protocols/gateway.js';
import type { Account } from '../../protocols/memory.js';
import type { Cancel, Clock, Logger } from '../../protocols/ports.js';
import type { ReaderKey } from '../../protocols/router.js';
import type { GroupMeter } from '../inspect/meters.js';
import { onAbort } from './on-abort.js';

/** Each waits for the restart. An actor that has spent its restarts refuses them all at once. */
const MAX_REPEATS = 10;

/** What a link may ask of each `consume` that runs on it. */
export interface RunningWorker {
  /** Lets the handlers finish, commits, and ends for good. */
  close(): Promise<void>;
  /** The same, but it then joins again: its server is about to close. */
  standDown?(): void;
}

export type Tally = Pick<Account, 'add' | 'bytes' | 'close'>;

/** What the handles use of the process that they are in. */
export interface Surroundings {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly liveness: Liveness;
  readonly gate: PublishGate;
  readonly workers: Set<RunningWorker>;
  openAccount(holder: string): Tally;
  groupMeter(queue: string, group: string): GroupMeter;
  countRefusedPublish(code: ErrorCode): void;
}

let readers = 0;

export function newReaderKey(): ReaderKey {
  return ++readers;
}

/**
 * How the handles of a queue reach the actors, in this process or in another. Requests arrive in
 * the order of the calls that made them.
 */
export abstract class Link {
  readonly outbox = new Outbox({
    // Unlike a microtask, this runs after all callers that one reply has resumed.
    soon: () => process.nextTick(this.#endTick),
    send: (request, onReply) =>
      this.send({ to: 'router', request }, onReply as (reply: Event) => void),
    release: (publications) => this.here.gate.release(publications),
    overlaps: (queue) => this.overlaps?.(queue) ?? false,
  });
  /** No more requests are taken. */
  abstract readonly closed: boolean;
  /** It waits for its workers, who can still use it. */
  abstract readonly closing: boolean;
  abstract readonly shardCount: number;
  /** False while a lost connection is being made anew. */
  abstract readonly connected: boolean;
  readonly #endTick = (): void => this.endTick();
  readonly #watches = new Set<Cancel>();
  #purges = 0;

  constructor(readonly here: Surroundings) {}

  /** How many `purging`s have ended. */
  get purges(): number {
    return this.#purges;
  }

  /** Throws `UNKNOWN_QUEUE` for a queue that is known not to exist. */
  abstract queue(name: string): QueueFacts;

  /** `onReply` may run in an actor's turn: keep it short. */
  abstract send(addressed: Addressed, onReply: (reply: Event) => void): void;

  /** Fails the requests of a reader that closes, if they wait for a connection or come to. */
  abstract withdraw(reader: ReaderKey): void;

  /** See `OutboxHooks`. */
  overlaps?(queue: string): boolean;

  /** Sends the tick's publishes. */
  protected endTick(): void {
    this.outbox.flush();
  }

  /** As `onAbort`, until the link closes: a signal that lives on must not keep it in memory. */
  watch(signal: AbortSignal | undefined, watcher: () => void): Cancel | undefined {
    if (!signal || this.closed) return undefined;
    const cancel = onAbort(signal, watcher);
    this.#watches.add(cancel);
    return () => this.#watches.delete(cancel) && cancel();
  }

  protected endWatches(): void {
    for (const cancel of this.#watches) cancel();
    this.#watches.clear();
  }

  checkOpen(): void {
    if (this.closed) throw closedError();
  }

  ask<To extends Addressee, const Request extends Protocols[To]['event']>(
    to: To,
    request: Request,
  ): Promise<ReplyTo<Protocols[To], Request>> {
    if (this.closed) return Promise.reject(closedError());
    this.outbox.flush();
    return new Promise((resolve, reject) =>
      this.send({ to, request } as Addressed, (reply) =>
        reply.type === 'failed' ? reject((reply as Failed).error) : resolve(reply as never),
      ),
    );
  }

  /** For a request that is safe to repeat: one that an actor's crash cut short is sent again. */
  askAgainAfterCrash<To extends Addressee, const Request extends Protocols[To]['event']>(
    to: To,
    request: Request,
    repeats = MAX_REPEATS,
  ): Promise<ReplyTo<Protocols[To], Request>> {
    return this.ask(to, request).catch((error: unknown) => {
      if (expected(error).code !== 'UNAVAILABLE' || repeats === 0 || !this.connected) throw error;
      return this.askAgainAfterCrash(to, request, repeats - 1);
    });
  }

  /** Waits for a queue to be emptied or deleted. Even a failure may have outdated what was read ahead. */
  async purging(change: Promise<unknown>): Promise<void> {
    await change.finally(() => (this.#purges += 1));
  }

  /** Whether a loop should go on after this failure: it waits for a server for as long as it takes. */
  outlasts(error: unknown): boolean {
    return !this.connected && expected(error).retryable;
  }
}
