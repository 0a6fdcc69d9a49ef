import Denque from 'denque';
import type { ActorStatus, DumpNode } from '../../protocols/dump.js';
import { closedError, expected, messageOf, SpillwayError } from '../../protocols/errors.js';
import type { Event, Exchange, NactRef } from '../../protocols/exchange.js';
import { MAX_OPEN_REQUESTS } from '../../protocols/limits.js';
import type { Cancel, Clock, Logger } from '../../protocols/ports.js';
import { printable } from '../../protocols/text.js';
import type { ActorSpec, Behaviour } from './actor.js';
import { Chain } from './chain.js';
import { Context } from './context.js';
import { type Addressee, Envelope, type OnReply } from './envelope.js';
import type { Liveness } from './liveness.js';
import type { Runnable, Scheduler, WakeUp } from './scheduler.js';
import { Seat } from './seat.js';
import { CrashHistory, DEFAULT_SUPERVISION } from './supervision.js';
import { Signal, type Task } from './task.js';
import type { Tracer } from './tracer.js';

export interface Environment {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly liveness: Liveness;
  readonly scheduler: Scheduler;
  readonly tracer: Tracer;
  /** The host has stopped one of our nact actors. */
  orphaned(): void;
}

/** A letter, or a private event: a reply, a completion or a timer. */
type Item = Envelope | (() => void);

/** One actor across its incarnations: its mailbox, its unanswered requests and its life cycle. */
export class Cell implements Addressee, Runnable {
  readonly path: string;
  readonly children = new Set<Cell>();
  readonly seat: Seat;
  scheduled = false;
  readonly #mailbox = new Denque<Item>();
  /** Requests that the current incarnation has taken. */
  readonly #open = new Chain<Envelope>();
  readonly #crashes = new CrashHistory();
  readonly #allAnswered = new Signal();
  /** Letters that arrived while there was no running incarnation. */
  #held: Envelope[] = [];
  #status: ActorStatus = 'starting';
  #context: Context<Exchange> | undefined;
  #behaviour: Behaviour<Exchange> | undefined;
  #cancelRestart: Cancel | undefined;
  #onStopped: ((error?: SpillwayError) => void) | undefined;
  #lastError: SpillwayError | undefined;
  #unanswered = 0;
  #handled = 0;
  #restarts = 0;

  constructor(
    readonly environment: Environment,
    readonly parent: Cell | undefined,
    readonly spec: ActorSpec<Exchange>,
    nactParent: NactRef,
  ) {
    this.path = printable(parent ? `${parent.path}/${spec.name}` : spec.name);
    this.seat = new Seat(this, nactParent);
    parent?.children.add(this);
    this.enqueue(() => this.#start());
  }

  post(event: Event, onReply: OnReply | undefined, replyTo?: NactRef): void {
    const { scheduler, tracer } = this.environment;
    const envelope = new Envelope(this, event, scheduler.nowMs, onReply, replyTo);
    if (tracer.active) tracer.sent(envelope, this.path);
    if (onReply) this.#unanswered += 1;
    if (this.#onStopped) envelope.fail(closedError());
    else if (onReply && this.#unanswered > MAX_OPEN_REQUESTS) envelope.fail(this.#overloaded());
    else this.enqueue(envelope);
  }

  enqueue(item: Item, ahead = false): void {
    if (ahead) this.#mailbox.unshift(item);
    else this.#mailbox.push(item);
    this.environment.scheduler.schedule(this);
  }

  wakeUp(call: WakeUp): void {
    this.seat.wakeUp(call);
  }

  step(): boolean {
    const item = this.#mailbox.shift()!;
    try {
      if (typeof item === 'function') item();
      else this.#deliver(item);
    } catch (error) {
      this.crash(error);
    }
    return !this.#mailbox.isEmpty();
  }

  answered(envelope: Envelope, reply: Event): void {
    this.#open.delete(envelope);
    if (--this.#unanswered === 0) this.#allAnswered.fire();
    const { scheduler, tracer } = this.environment;
    const elapsedMs = scheduler.nowMs - envelope.sentAtMs;
    this.spec.observer?.(envelope.event, reply, elapsedMs);
    if (tracer.active) tracer.answered(envelope, this.path, reply, elapsedMs);
  }

  /** Ends the incarnation after a broken invariant, and leaves the rest to the supervisor. */
  crash(cause: unknown): void {
    const message = `${this.path} crashed: ${printable(messageOf(cause))}`;
    this.#fail(new SpillwayError('UNAVAILABLE', message, { cause }), 'restarting');
  }

  /** Takes no more letters, answers those that it has, and stops. The children go on. */
  stop(onStopped: (error?: SpillwayError) => void): void {
    this.#onStopped = onStopped;
    this.enqueue(() => {
      if (this.#status === 'running') this.#beginStop();
      else if (!this.#context) this.#finishStop();
    });
  }

  describe(): DumpNode {
    const waiting = this.#context?.oldestWait();
    const oldest =
      this.#held[0] ?? this.#mailbox.toArray().find((item) => item instanceof Envelope);
    return {
      path: this.path,
      name: this.spec.name,
      kind: this.spec.kind,
      status: this.#status,
      mailbox: this.#mailbox.length + this.#held.length,
      mailboxAgeMs: oldest ? Math.round(this.environment.scheduler.nowMs - oldest.sentAtMs) : 0,
      open: this.#open.toArray().length,
      handled: this.#handled,
      restarts: this.#restarts,
      recentCrashes: this.#crashes.countAt(this.environment.scheduler.nowMs),
      ...(this.#lastError && { lastError: this.#lastError.message }),
      ...(waiting && { waiting }),
      details: this.#behaviour?.describe?.() ?? {},
      children: [...this.children].map((child) => child.describe()),
    };
  }

  #deliver(envelope: Envelope): void {
    if (this.#status === 'running') {
      this.#handled += 1;
      if (envelope.unanswered) this.#open.add(envelope);
      this.#behaviour!.receive(envelope);
    } else if (this.#status === 'failed') envelope.fail(this.#lastError!);
    else this.#held.push(envelope);
  }

  #start(): void {
    this.#status = 'starting';
    this.#context = new Context(this);
    this.#behaviour = this.spec.create(this.#context);
    this.#context.run(this.#starting(this.#behaviour));
  }

  *#starting(behaviour: Behaviour<Exchange>): Task {
    try {
      if (behaviour.start) yield* behaviour.start();
    } catch (error) {
      const failure = expected(error);
      // Another actor's crash is soon over, so requests wait for the next try.
      return this.#fail(failure, failure.code === 'UNAVAILABLE' ? 'restarting' : 'failed');
    }
    this.#status = 'running';
    for (const envelope of this.#held.splice(0).reverse()) this.#mailbox.unshift(envelope);
    if (this.#onStopped) this.stop(this.#onStopped);
  }

  #fail(error: SpillwayError, status: 'restarting' | 'failed'): void {
    const context = this.#context;
    const behaviour = this.#behaviour;
    if (!context || this.#status === 'restarting' || this.#status === 'failed') return;
    const stack = error.cause instanceof Error ? error.cause.stack : undefined;
    this.environment.logger.error({ actor: this.path, code: error.code, stack }, error.message);
    this.#status = status;
    this.#lastError = error;
    this.#behaviour = undefined;
    if (status === 'failed') this.#refuseHeld(error);
    this.#cleanUp(() => behaviour?.interrupt?.());
    context.end(() => {
      this.#context = undefined;
      this.#cleanUp(() => behaviour?.dispose?.());
      this.#settleOpen(error);
      if (this.#onStopped) this.enqueue(() => this.#finishStop(error));
      else if (error.retryable) (this.parent ?? this).enqueue(() => this.#supervise());
    });
  }

  /** An incarnation that has ended cannot crash again, and may be outside any turn. */
  #cleanUp(action: () => void): void {
    try {
      action();
    } catch (error) {
      const message = `${this.path} could not clean up: ${printable(messageOf(error))}`;
      this.environment.logger.error({ actor: this.path }, message);
    }
  }

  /** Runs in the supervisor's turn, by the supervisor's policy. */
  #supervise(): void {
    if (this.#onStopped) return;
    const { clock } = this.environment;
    const supervision = this.parent?.spec.supervision ?? DEFAULT_SUPERVISION;
    const { delayMs, exhausted } = this.#crashes.judge(supervision, clock.elapsedMs());
    if (exhausted) {
      this.#status = 'failed';
      this.#refuseHeld(this.#lastError!);
    }
    this.#cancelRestart = clock.after(delayMs, () =>
      this.enqueue(() => {
        if (this.#onStopped) return;
        this.#restarts += 1;
        this.#start();
      }),
    );
  }

  #beginStop(): void {
    this.#status = 'stopping';
    this.#context!.run(this.#stopping(this.#context!, this.#behaviour!));
  }

  *#stopping(context: Context<Exchange>, behaviour: Behaviour<Exchange>): Task {
    let failure: SpillwayError | undefined;
    behaviour.hurry?.();
    while (this.#unanswered > 0) yield* this.#allAnswered.wait();
    try {
      if (behaviour.stop) yield* behaviour.stop();
    } catch (error) {
      failure = expected(error);
    }
    context.end(() => {
      this.#cleanUp(() => behaviour.dispose?.());
      this.#finishStop(failure);
    });
  }

  #finishStop(error?: SpillwayError): void {
    if (this.#status === 'stopped') return;
    this.#status = 'stopped';
    this.#behaviour = undefined;
    this.#cancelRestart?.();
    this.#refuseHeld(closedError());
    this.#onStopped!(error);
  }

  #refuseHeld(error: SpillwayError): void {
    for (const envelope of this.#held.splice(0)) envelope.fail(error);
  }

  #settleOpen(crash: SpillwayError): void {
    const again: Envelope[] = [];
    for (const envelope of this.#open.toArray()) {
      this.#open.delete(envelope);
      if (this.spec.redeliver && !envelope.redelivered) again.push(envelope);
      else envelope.fail(this.#interrupted(envelope, crash));
      envelope.redelivered = true;
    }
    this.#held = again.concat(this.#held);
  }

  #interrupted(envelope: Envelope, crash: SpillwayError): SpillwayError {
    if (!this.spec.writes?.includes(envelope.type)) return crash;
    const message = `${crash.message}. The request may or may not have taken effect.`;
    return new SpillwayError('OUTCOME_UNKNOWN', message, { cause: crash.cause });
  }

  #overloaded(): SpillwayError {
    const problem = `${this.path} has ${MAX_OPEN_REQUESTS} unanswered requests`;
    return new SpillwayError('OVERLOADED', `${problem}. Wait for some replies, then try again.`);
  }
}
