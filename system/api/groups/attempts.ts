import { inspect } from 'node:util';
import {
  expected,
  isError,
  kindOfError,
  messageOf,
  SpillwayError,
} from '../../../protocols/errors.js';
import { fateOf, type Trouble, type WorkReport } from '../../../protocols/groups.js';
import {
  MAX_ERROR_LENGTH,
  MAX_PROCESSING_MS,
  MAX_TICK_MS,
  TICKS_PER_TIMEOUT,
} from '../../../protocols/limits.js';
import type { GroupMeter } from '../../inspect/meters.js';
import type { Link } from '../link.js';
import type { PayloadCheck } from '../payload-schema.js';
import type { CallSignal } from './call-signals.js';
import {
  backoffMs,
  type ConsumeOptions,
  DEFAULT_RETRIES,
  type Handler,
} from './consume-options.js';
import type { Dispatcher } from './dispatcher.js';
import type { Job } from './lane.js';
import type { Membership } from './membership.js';
import { callHost } from './options.js';
import type { Sieve } from './sieve.js';

const REPORTED_TROUBLES = 10;

export interface AttemptTools {
  readonly link: Link;
  readonly membership: Membership;
  readonly dispatcher: Dispatcher;
  readonly sieve: Sieve;
  readonly handler: Handler<unknown>;
  readonly payloads: PayloadCheck | undefined;
  readonly options: ConsumeOptions;
  readonly meter: () => GroupMeter;
  /** Commits what is done, and then ends the membership. */
  readonly leaveAsSlow: () => void;
}

/** Calls the handler, and sees a failing message through its retries to the dead-letter queue. */
export class Attempts {
  readonly #troubles = new Map<Job, Trouble>();
  /** By partition: the call that ran past its time. Its attempts outlast the membership that it ended. */
  readonly #timedOut = new Map<number, { id: number; attempts: number }>();
  #ticking = false;

  constructor(private readonly tools: AttemptTools) {}

  report(): WorkReport {
    for (const job of this.#troubles.keys()) {
      if (job.lane.abandoned) this.#troubles.delete(job);
    }
    const running = this.tools.dispatcher.running.toArray();
    return {
      troubles: [...this.#troubles.values()].slice(0, REPORTED_TROUBLES),
      runningMs: running.reduce((longest, { runningMs }) => Math.max(longest, runningMs), 0),
    };
  }

  run(job: Job): void {
    const { handler, payloads } = this.tools;
    if (job.dropped) return this.#giveUp(job);
    job.runningMs = -1;
    job.attempts += 1;
    const before = this.#timedOut.size > 0 ? this.#timedOut.get(job.lane.partition) : undefined;
    if (before?.id === job.id) job.attempts = Math.max(job.attempts, before.attempts + 1);
    const call = job.lane.signals.lend();
    try {
      const invalid = payloads && !job.parsed ? payloads.parse(job.message) : undefined;
      if (invalid) throw invalid;
      job.parsed = true;
      const result = handler(job.message, { signal: call.signal, attempt: job.attempts });
      if (typeof (result as PromiseLike<unknown> | undefined)?.then === 'function') {
        if (!this.#ticking) this.#planTick();
        Promise.resolve(result).then(
          () => this.#returned(job, call),
          (error: unknown) => this.#threw(job, call, error),
        );
        return;
      }
    } catch (error) {
      return this.#threw(job, call, error);
    }
    this.#returned(job, call);
  }

  #returned(job: Job, call: CallSignal): void {
    job.lane.signals.takeBack(call);
    if (!job.overdue) this.#succeed(job);
  }

  #threw(job: Job, call: CallSignal, error: unknown): void {
    job.lane.signals.takeBack(call);
    if (!job.overdue) void this.#fail(job, error);
  }

  #succeed(job: Job): void {
    const { dispatcher, membership } = this.tools;
    if (job.lane.abandoned) return dispatcher.dismiss(job);
    // It was told to stop, and may have returned with its work undone.
    if (job.lane.signals.aborted) return dispatcher.suspend(job);
    this.tools.meter().handled += 1;
    // The dump may be showing it as failing or as slow.
    const recovered = job.attempts > 1 && this.#troubles.delete(job);
    if (recovered || job.runningMs >= MAX_TICK_MS) membership.syncNow();
    dispatcher.finish(job);
  }

  /** Its message has been buried, or dropped by the queue. */
  #giveUp(job: Job): void {
    if (this.#troubles.delete(job)) this.tools.membership.syncNow();
    this.tools.dispatcher.finish(job);
  }

  async #fail(job: Job, error: unknown): Promise<void> {
    const { link, dispatcher, options } = this.tools;
    const { deadLetter, retries = DEFAULT_RETRIES, backoff = {}, onError } = options;
    if (job.lane.abandoned) return dispatcher.dismiss(job);
    // A handler that gives up because it was told to has not failed on this message.
    if (job.lane.signals.aborted && !job.overdue) return dispatcher.suspend(job);
    this.tools.meter().failures += 1;
    if (onError) callHost(link, 'onError', () => onError(error, job.message));
    const spent = job.attempts > retries;
    const burying = spent && deadLetter !== undefined;
    const refusal = burying ? await this.#bury(job, deadLetter, error) : undefined;
    if (job.lane.abandoned) return dispatcher.dismiss(job);
    if (burying && !refusal) return this.#giveUp(job);
    this.#noteTrouble(job, error, spent, refusal);
    if (!job.lane.draining) {
      const delayMs = backoffMs(backoff, job.attempts);
      job.cancelRetry = link.here.clock.after(delayMs, () => void this.#retry(job));
      this.tools.sieve.watchRetries();
    }
    dispatcher.suspend(job);
  }

  /** The failed attempt may have changed the message, so the next gets it anew. */
  async #retry(job: Job): Promise<void> {
    const { membership, dispatcher } = this.tools;
    const { member, partition, epoch } = job.lane;
    job.cancelRetry = undefined;
    const { message } = await membership
      .request({ type: 'reread', member, partition, epoch, id: job.id })
      // What the worker has is the next best thing.
      .catch(() => ({ message: undefined }));
    if (message) Object.assign(job, { message, parsed: false });
    dispatcher.retry(job);
  }

  /** A call that never ends is a failed attempt, or one message could block its partition for ever. */
  async #timeOut(job: Job, limitMs: number): Promise<void> {
    const { link, dispatcher, leaveAsSlow } = this.tools;
    const problem = `The handler ran for more than maxProcessingTime, which is ${limitMs} ms.`;
    const error = new SpillwayError('FENCED', problem);
    job.overdue = true;
    if (job.lane.abandoned) return dispatcher.dismiss(job);
    this.#timedOut.set(job.lane.partition, { id: job.id, attempts: job.attempts });
    link.here.logger.warn(
      this.#fields(job),
      `${problem} The worker leaves its group, and joins again.`,
    );
    job.lane.signals.abort(error);
    dispatcher.drain(job.lane);
    await this.#fail(job, error);
    leaveAsSlow();
  }

  /** Returns the code of a refusal. */
  async #bury(job: Job, deadLetter: string, cause: unknown): Promise<string | undefined> {
    const { link, membership, options } = this.tools;
    const { id, attempts, lane } = job;
    const { partition, epoch, member } = lane;
    const text = isError(cause) ? `${cause.name}: ${cause.message}` : describe(cause);
    const error = text.slice(0, MAX_ERROR_LENGTH);
    try {
      const { dropped } = await membership.request({
        type: 'bury',
        member,
        partition,
        epoch,
        id,
        deadLetter,
        attempts,
        error,
      });
      if (dropped) return undefined;
    } catch (failure) {
      const message = `A message could not be moved to its dead-letter queue, and is retried: ${messageOf(failure)}`;
      link.here.logger.error({ ...this.#fields(job), code: expected(failure).code }, message);
      if (options.onError) callHost(link, 'onError', () => options.onError!(failure));
      return expected(failure).code;
    }
    this.tools.meter().deadLetters += 1;
    const message = `${whatFailed(job, cause)}, and its message went to the dead-letter queue.`;
    link.here.logger.warn({ ...this.#fields(job), deadLetter }, message);
    return undefined;
  }

  #noteTrouble(job: Job, cause: unknown, forever: boolean, refusal: string | undefined): void {
    const { link, membership } = this.tools;
    const { id, attempts, lane } = job;
    const error = kindOfError(cause);
    const turnedForever = forever && !this.#troubles.get(job)?.forever;
    const trouble = {
      partition: lane.partition,
      id,
      attempts,
      error,
      forever,
      ...(refusal && { refusal }),
    };
    this.#troubles.set(job, trouble);
    if (this.#troubles.size <= REPORTED_TROUBLES) membership.syncNow();
    // Attempts 1, 2, 4, 8 and so on.
    if (!turnedForever && (attempts & (attempts - 1)) !== 0) return;
    link.here.logger.warn(
      this.#fields(job),
      `${whatFailed(job, cause)}. ${fateOf(trouble)}, and its key waits.`,
    );
  }

  #fields({ lane, id, attempts }: Job): object {
    const { queue, group } = this.tools.membership;
    return { queue, group, partition: lane.partition, id, attempts };
  }

  /** Counts ticks, as the group does, so that a blocked event loop is not held against a handler. */
  #planTick(): void {
    const { link, dispatcher, options } = this.tools;
    const { maxProcessingTime = MAX_PROCESSING_MS } = options;
    const tickMs = Math.min(MAX_TICK_MS, maxProcessingTime / TICKS_PER_TIMEOUT);
    this.#ticking = true;
    link.here.clock.after(tickMs, () => {
      for (const job of dispatcher.running.toArray()) {
        job.runningMs = job.runningMs < 0 ? 0 : job.runningMs + tickMs;
        if (job.runningMs >= maxProcessingTime && !job.overdue)
          void this.#timeOut(job, maxProcessingTime);
      }
      this.#ticking = false;
      if (dispatcher.running.size > 0) this.#planTick();
    });
  }
}

function whatFailed({ overdue }: Job, cause: unknown): string {
  return overdue ? 'A handler ran out of time' : `A handler threw ${kindOfError(cause)}`;
}

function describe(thrown: unknown): string {
  return typeof thrown === 'string' ? thrown : inspect(thrown, { depth: 1, breakLength: Infinity });
}
