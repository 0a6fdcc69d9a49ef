import { type DumpWait, LONG_POLLS } from '../../protocols/dump.js';
import { expected, portError } from '../../protocols/errors.js';
import type { Event, Exchange, Failed, NactRef, Ref, ReplyTo } from '../../protocols/exchange.js';
import { MAX_TIMER_MS, REPEAT_WARNING_MS } from '../../protocols/limits.js';
import type { Cancel, Clock, Logger } from '../../protocols/ports.js';
import type { LetterOf } from './actor.js';
import type { Cell } from './cell.js';
import { Chain, Link } from './chain.js';
import type { OnReply } from './envelope.js';
import { dispatch } from './nact.js';
import { Party } from './party.js';
import { cellOf, refOf } from './references.js';
import type { Task, Wait } from './task.js';

/** A request or a port's operation that has not been answered. */
class Outstanding extends Link {
  constructor(
    readonly action: string,
    readonly actor: string | undefined,
    readonly sinceMs: number,
  ) {
    super();
  }
}

type Outcome<Value> = { readonly value: Value } | { readonly error: unknown };

/** One incarnation's way to the rest of the system. Once it has ended, nothing of it runs again. */
export class Context<Protocol extends Exchange = never> {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly #cell: Cell;
  readonly #timers = new Set<Cancel>();
  readonly #outstanding = new Chain<Outstanding>();
  #ended = false;
  #warned: { readonly message: string; readonly atMs: number } | undefined;
  #onQuiet: (() => void) | undefined;

  constructor(cell: Cell) {
    this.#cell = cell;
    this.clock = cell.environment.clock;
    this.logger = cell.environment.logger;
  }

  get self(): Ref<Protocol> {
    return refOf(this.#cell);
  }

  /** Sends an event and wants no answer. */
  tell<Other extends Exchange>(to: Ref<Other>, event: Other['event']): void {
    cellOf(to).post(event, undefined);
  }

  /** Sends an event to one of the host's actors. */
  notify(to: NactRef, event: Event): void {
    dispatch(to, event);
  }

  /**
   * Sends a request and resumes with its reply. A `failed` reply is thrown. One that `isBulky` is
   * handled before the mail that waits, which may be about to ask for thousands more.
   */
  *ask<Other extends Exchange, const Request extends Other['event']>(
    to: Ref<Other>,
    request: Request,
    isBulky?: (reply: ReplyTo<Other, Request>) => boolean,
  ): Task<ReplyTo<Other, Request>> {
    const reply = (yield (wake) =>
      this.#send(
        to,
        request,
        isBulky ? (answer) => wake(answer, answer.type !== 'failed' && isBulky(answer)) : wake,
      )) as Event;
    if (reply.type === 'failed') throw (reply as Failed).error;
    return reply;
  }

  /** Sends a request whose reply, as it is, answers a letter. That takes no task. */
  relay<Other extends Exchange, const Request extends Other['event']>(
    letter: LetterOf<Event, NoInfer<ReplyTo<Other, Request>>>,
    to: Ref<Other>,
    request: Request,
  ): void {
    this.#send(to, request, (reply) => {
      if (!this.#ended) letter.reply(reply);
    });
  }

  /** Resumes with the result of a port's operation, or of the runtime's on an `actor`. `action` completes "Could not …". */
  *perform<Value>(action: string, operation: Promise<Value>, actor?: string): Task<Value> {
    const outcome = (yield (wake) => {
      const outstanding = this.#begin(action, actor);
      const settle = (result: Outcome<Value>): void => {
        this.#finish(outstanding);
        wake(result);
      };
      operation.then(
        (value) => settle({ value }),
        (error: unknown) => settle({ error }),
      );
    }) as Outcome<Value>;
    if ('error' in outcome) throw portError(action, outcome.error);
    return outcome.value;
  }

  /** For work whose cost is hard to count: whether it is time to give way. */
  isTurnOver(): boolean {
    return this.#cell.environment.scheduler.isSpent();
  }

  /** Resumes in the next turn of the event loop. */
  *giveWay(): Task {
    yield (wake) => this.#cell.environment.scheduler.park(this.#cell, wake);
  }

  /** Resumes once its supervisor has handled the raw events that are on their way to it. */
  *afterRawEvents(): Task {
    const parent = this.#cell.parent!;
    yield (wake) => parent.seat.mark(() => parent.enqueue(() => wake()));
  }

  /** Runs tasks side by side. When all have ended, it throws the first failure, if any. */
  *all<Result>(tasks: readonly Task<Result>[]): Task<Result[]> {
    if (tasks.length === 1) return [yield* tasks[0]!];
    const party = new Party<Result>(tasks.length);
    tasks.forEach((task, index) => this.run(party.attend(task, index)));
    return yield* party.end();
  }

  /** Starts a task. Whatever it throws crashes the actor. */
  run(task: Task): void {
    this.#stepper(task, undefined)();
  }

  /**
   * Returns what starts a series, after the events that are in the mailbox then: the tasks that `next`
   * gives, in turn, until it gives none. Their expected failures go to the logger.
   */
  series(next: () => Task | undefined): () => void {
    const resume = this.#stepper(undefined, next);
    return () => this.#cell.enqueue(resume);
  }

  /** Answers a letter with a task's result, or with the expected failure that it throws. */
  serve<Reply extends Event>(letter: LetterOf<Event, Reply>, task: Task<NoInfer<Reply>>): void {
    this.run(answer(letter, task));
  }

  /** Runs a task that nobody waits for. An expected failure goes to the logger. */
  attempt(task: Task): void {
    this.run(this.tolerate(task));
  }

  /** Makes an expected failure of a task a warning in the log. */
  *tolerate(task: Task<unknown>): Task {
    try {
      yield* task;
    } catch (error) {
      this.warn(error);
    }
  }

  /** Logs an expected failure, unless it has just been logged. Any other is thrown. */
  warn(error: unknown): void {
    const { code, message } = expected(error);
    const nowMs = this.clock.elapsedMs();
    if (message === this.#warned?.message && nowMs - this.#warned.atMs < REPEAT_WARNING_MS) return;
    this.#warned = { message, atMs: nowMs };
    this.logger.warn({ actor: this.#cell.path, code }, message);
  }

  /** Calls `action` after the events that are in the mailbox now. */
  later(action: () => void): void {
    this.#cell.enqueue(() => {
      if (!this.#ended) action();
    });
  }

  /** Calls `action` in the actor's turn after a delay, unless it is cancelled before. */
  after(delayMs: number, action: () => void): Cancel {
    const cancel = (): void => {
      this.#timers.delete(cancel);
      stopClock();
    };
    const stopClock = this.clock.after(Math.min(delayMs, MAX_TIMER_MS), () =>
      this.later(() => this.#timers.delete(cancel) && action()),
    );
    this.#timers.add(cancel);
    return cancel;
  }

  oldestWait(): DumpWait | undefined {
    const oldest = this.#outstanding.toArray().find(({ action }) => !LONG_POLLS.includes(action));
    if (!oldest) return undefined;
    const { action, actor, sinceMs } = oldest;
    return {
      what: actor
        ? `${actor} to answer ${action}`
        : `${this.#cell.spec.device ?? 'the disk'} to ${action}`,
      ...(actor && { actor }),
      forMs: Math.round(this.clock.elapsedMs() - sinceMs),
    };
  }

  /**
   * Ends the incarnation. `onQuiet` is called once all that it asked for has been done, so that no
   * write of this incarnation can land under the next.
   */
  end(onQuiet: () => void): void {
    this.#ended = true;
    for (const cancel of this.#timers) cancel();
    if (!this.#outstanding.first) onQuiet();
    else this.#onQuiet = onQuiet;
  }

  /** Returns what takes a task to its next wait. A series makes one for all its tasks. */
  #stepper(first: Task | undefined, next: (() => Task | undefined) | undefined): () => void {
    let task = first;
    let received: unknown;
    const resume = (): void => {
      for (; !this.#ended && (task ??= next?.()); task = undefined) {
        let step: IteratorResult<Wait> | undefined;
        try {
          step = task.next(received);
        } catch (error) {
          if (!next) throw error;
          this.warn(error);
        }
        received = undefined;
        if (step?.done === false) return step.value(wake);
      }
    };
    const wake = (value?: unknown, ahead?: boolean): void => {
      received = value;
      if (!this.#ended) this.#cell.enqueue(resume, ahead);
    };
    return resume;
  }

  #send<Other extends Exchange>(to: Ref<Other>, request: Event, onReply: OnReply): void {
    const outstanding = this.#begin(request.type, to.path);
    cellOf(to).post(request, (reply) => {
      this.#finish(outstanding);
      onReply(reply);
    });
  }

  #begin(action: string, actor: string | undefined): Outstanding {
    const outstanding = new Outstanding(action, actor, this.#cell.environment.scheduler.nowMs);
    this.#outstanding.add(outstanding);
    return outstanding;
  }

  #finish(outstanding: Outstanding): void {
    this.#outstanding.delete(outstanding);
    if (!this.#outstanding.first) this.#onQuiet?.();
  }
}

function* answer<Reply extends Event>(letter: LetterOf<Event, Reply>, task: Task<Reply>): Task {
  try {
    letter.reply(yield* task);
  } catch (error) {
    letter.fail(expected(error));
  }
}

/** A context as an actor's helper modules see it: they never need its own address. */
export type Scope = Omit<Context, 'self' | 'end'>;
