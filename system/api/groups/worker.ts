import { AsyncResource } from 'node:async_hooks';
import { check, functionSchema, nameSchema } from '../../../protocols/check.js';
import { CursorCodec } from '../../../protocols/cursor.js';
import {
  expected,
  hasCode,
  invalidRequest,
  type SpillwayError,
} from '../../../protocols/errors.js';
import type { RevokeReason } from '../../../protocols/groups.js';
import { PREFETCH_BYTES } from '../../../protocols/limits.js';
import type { GroupMeter } from '../../inspect/meters.js';
import type { Link, RunningWorker, Tally } from '../link.js';
import { onAbort } from '../on-abort.js';
import type { PayloadCheck } from '../payload-schema.js';
import { Attempts } from './attempts.js';
import { Bell } from './bell.js';
import {
  backoffMs,
  type ConsumeOptions,
  consumeOptionsSchema,
  type Handler,
} from './consume-options.js';
import { Dispatcher, JOB_HEAP_BYTES } from './dispatcher.js';
import type { Lane } from './lane.js';
import { Membership } from './membership.js';
import { announceAssigned, announceRevoked, callHost, groupOptionsOf } from './options.js';
import { Sieve } from './sieve.js';

/** A partition with this many unfinished messages is not read, until half of them are done. */
const MIN_WINDOW = 200;
/** It hands messages out singly, so one poll may as well bring several batches. */
const POLL_BATCHES = 8;
/** However small they are, so many fill what it may read ahead. */
const MAX_POLL_MESSAGES = Math.floor(PREFETCH_BYTES / JOB_HEAP_BYTES);
const RECOVERY_BACKOFF = { initial: 10, max: 1000 };

/** A member that runs a handler for each message. It reads and commits while the handlers work. */
export class Worker {
  /** Resolves once it has closed. It rejects if a failure that no retry can mend has ended it. */
  readonly done: Promise<void>;
  readonly #link: Link;
  readonly #options: ConsumeOptions;
  readonly #membership: Membership;
  readonly #dispatcher: Dispatcher;
  readonly #sieve: Sieve;
  readonly #account: Tally;
  readonly #window: number;
  /** What each poll asks for. */
  readonly #batches: number;
  readonly #readerBell = new Bell();
  readonly #committerBell = new Bell();
  /** The lanes that the reader has enough of. */
  readonly #full = new Set<Lane>();
  readonly #running: RunningWorker = {
    close: () => this.close(),
    standDown: () => this.#standDown(),
  };
  /** Handlers run in the async context of `consume`, whoever resumes the worker. */
  readonly #pump = AsyncResource.bind(() => this.#dispatcher.pump());
  #meter: GroupMeter;
  #closing = false;
  /** It ends its membership for this reason once its lanes are committed. */
  #leaving: RevokeReason | undefined;
  #failure: SpillwayError | undefined;

  /** @internal */
  constructor(
    link: Link,
    queue: string,
    group: string,
    payloads: PayloadCheck | undefined,
    handler: Handler<unknown>,
    options: ConsumeOptions,
  ) {
    check(nameSchema, group, 'group name');
    check(functionSchema, handler, 'handler');
    check(consumeOptionsSchema, options, 'options');
    const { concurrency, deadLetter, signal } = options;
    const batches = options.maxBatch === undefined ? POLL_BATCHES : 1;
    const groupOptions = {
      ...groupOptionsOf(link, queue, group, options),
      maxBatch: Math.min(options.maxBatch ?? Infinity, Math.floor(MAX_POLL_MESSAGES / batches)),
      pipelined: true,
      deadLetter,
    };
    if (deadLetter === queue) throw invalidRequest('options', 'deadLetter: must be another queue');
    if (deadLetter !== undefined) link.queue(deadLetter);
    // Nobody has to await a worker, so what is surely wrong is refused at the call.
    new CursorCodec(queue, link.shardCount).parse(groupOptions.from ?? 'start');
    this.#link = link;
    this.#options = options;
    this.#batches = batches;
    this.#meter = link.here.groupMeter(queue, group);
    this.#window = Math.max(MIN_WINDOW, 2 * (concurrency ?? 0));
    this.#account = link.here.openAccount(`${queue}.${group}`);
    const dispatcher = (this.#dispatcher = new Dispatcher(concurrency, this.#account, {
      admits: (job) => this.#sieve.passes(job),
      run: (job) => attempts.run(job),
      progressed: (lane) => this.#progressed(lane),
    }));
    const membership = (this.#membership = new Membership(link, queue, group, groupOptions, {
      assigned: (partitions, epoch, member) => this.#assigned(partitions, epoch, member),
      revoked: (partitions, reason) => this.#revoked(partitions, reason),
      report: () => attempts.report(),
    }));
    this.#sieve = new Sieve(link, membership, dispatcher);
    const attempts: Attempts = new Attempts({
      link,
      membership,
      dispatcher,
      sieve: this.#sieve,
      handler,
      payloads,
      options,
      meter: () => this.#meter,
      leaveAsSlow: () => this.#leaveAsSlow(),
    });
    this.#closing = signal?.aborted ?? false;
    this.done = this.#live();
    this.done.catch(() => undefined);
  }

  /** Those that it holds now, in ascending order. */
  get partitions(): number[] {
    return this.#membership.partitions;
  }

  get paused(): boolean {
    return this.#dispatcher.paused;
  }

  /** Starts no more handlers. It stays a member, and keeps its partitions. */
  pause(): void {
    this.#dispatcher.paused = true;
  }

  resume(): void {
    this.#dispatcher.paused = false;
    this.#pump();
  }

  /** Lets running handlers finish, commits, and hands the partitions back. No handler may await it. */
  close(): Promise<void> {
    this.#closing = true;
    for (const lane of this.#lanes()) this.#dispatcher.drain(lane);
    this.#membership.hurry();
    this.#readerBell.ring();
    this.#committerBell.ring();
    return this.done;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #lanes(): Lane[] {
    return [...this.#dispatcher.lanes.values()];
  }

  async #live(): Promise<void> {
    const { workers, liveness } = this.#link.here;
    const { signal } = this.#options;
    this.#meter.fatal = undefined;
    workers.add(this.#running);
    liveness.hold();
    const unwatch = onAbort(signal, () => this.#abort());
    const reading = this.#read();
    await this.#commit();
    await this.#membership.close();
    await reading;
    // Those that were aborted when the connection was lost.
    while (this.#dispatcher.running.size > 0) await this.#committerBell.wait();
    unwatch();
    this.#account.close();
    liveness.release();
    workers.delete(this.#running);
    if (this.#failure) throw (this.#meter.fatal = this.#failure);
  }

  #abort(): void {
    void this.close();
    for (const { signals } of this.#lanes()) signals.abort(this.#options.signal?.reason);
  }

  #leaveAsSlow(): void {
    this.#leaving = 'slow';
    for (const lane of this.#lanes()) this.#dispatcher.abandon(lane);
    this.#committerBell.ring();
  }

  #standDown(): void {
    this.#leaving ??= 'disconnected';
    for (const lane of this.#lanes()) this.#dispatcher.drain(lane);
    this.#committerBell.ring();
  }

  #assigned(partitions: number[], epoch: number, member: string): void {
    // The meter goes with a deleted group, and this join may have made the group anew.
    this.#meter = this.#link.here.groupMeter(this.#membership.queue, this.#membership.group);
    if (!this.#closing && !this.#leaving)
      for (const partition of partitions) this.#dispatcher.open(partition, epoch, member);
    announceAssigned(this.#link, this.#options, partitions);
  }

  #revoked(partitions: number[], reason: RevokeReason): void {
    for (const lane of this.#lanes()) {
      // A lost connection says nothing against a handler, and the partition mostly comes back.
      if (reason !== 'rebalance') this.#dispatcher.drop(lane, reason === 'disconnected');
      else if (partitions.includes(lane.partition)) this.#dispatcher.drain(lane);
    }
    this.#committerBell.ring();
    announceRevoked(this.#link, this.#options, partitions, reason);
  }

  #progressed(lane: Lane): void {
    this.#committerBell.ring();
    if (this.#full.size > 0 && this.#full.has(lane) && !this.#hasEnough(lane, this.#window / 2)) {
      this.#full.delete(lane);
      this.#membership.interrupt();
    }
  }

  #hasEnough({ jobs }: Lane, count: number): boolean {
    return jobs.length >= count || (jobs.length > 0 && this.#account.bytes >= PREFETCH_BYTES);
  }

  async #read(): Promise<void> {
    const membership = this.#membership;
    const batches = this.#batches;
    for (let failures = 0; !this.#closing;) {
      try {
        const { member } = await membership.join();
        const full = this.#lanes().filter(
          (lane) => this.#full.has(lane) || this.#hasEnough(lane, this.#window),
        );
        this.#full.clear();
        for (const lane of full) this.#full.add(lane);
        const skip = full.map(({ partition }) => partition);
        if (this.#closing) return;
        const [polled, sighting] = await this.#sieve.sight(() =>
          membership.request({ type: 'poll', member, skip, patient: true, batches }),
        );
        this.#dispatcher.add(polled, sighting);
        failures = 0;
      } catch (error) {
        if (!this.#closing) await this.#recover(error, ++failures, this.#readerBell);
      }
    }
  }

  /** Commits what is finished, and lets go of drained lanes, until the last has gone at closing. */
  async #commit(): Promise<void> {
    for (let failures = 0; !this.#closing || this.#dispatcher.lanes.size > 0;) {
      const lanes = this.#lanes();
      const drained = lanes.filter((lane) => lane.draining && lane.active === 0);
      const ahead = lanes.filter(
        (lane) =>
          lane.finished > lane.committed ||
          (drained.includes(lane) && lane.doneOutOfTurn.length > 0),
      );
      try {
        if (ahead.length > 0) await this.#commitLanes(ahead, drained);
        failures = 0;
      } catch (error) {
        // Whatever is not committed by now is the next holder's to do again.
        if (this.#closing && !hasCode(error, 'FENCED')) this.#failure ??= expected(error);
        if (this.#closing) for (const lane of ahead) lane.committed = lane.finished;
        else if (!this.#isForfeit(error, ahead)) await this.#recover(error, ++failures, new Bell());
      }
      for (const lane of drained) this.#release(lane);
      if (this.#leaving && this.#dispatcher.lanes.size === 0) {
        void this.#membership.leave(this.#leaving);
        this.#leaving = undefined;
      }
      if (ahead.length + drained.length === 0) await this.#committerBell.wait();
    }
  }

  /** Its partitions are gone, and their next holder is given again whatever it has not stored. */
  #isForfeit(error: unknown, lanes: readonly Lane[]): boolean {
    return hasCode(error, 'OUTCOME_UNKNOWN') && !this.#lanes().some((lane) => lanes.includes(lane));
  }

  /** A lane's last commit also names what is done past its prefix, so that nobody does that again. */
  async #commitLanes(lanes: readonly Lane[], drained: readonly Lane[]): Promise<void> {
    const offsets = lanes.map((lane) => ({
      partition: lane.partition,
      epoch: lane.epoch,
      position: lane.finished,
      done: drained.includes(lane) ? lane.doneOutOfTurn : undefined,
    }));
    await this.#membership.request({ type: 'commit', member: lanes[0]!.member, offsets });
    lanes.forEach((lane, index) => (lane.committed = offsets[index]!.position));
  }

  #release(lane: Lane): void {
    const { member, partition, epoch } = lane;
    this.#dispatcher.drop(lane);
    // A partition that was committed in full has moved on already.
    this.#membership.request({ type: 'release', member, partition, epoch }).catch(() => undefined);
  }

  /** Waits before the next try, or closes the worker if there is no point in one. */
  async #recover(error: unknown, failures: number, bell: Bell): Promise<void> {
    const { logger, clock } = this.#link.here;
    const failure = expected(error);
    const { code, retryable, message } = failure;
    const { queue, group } = this.#membership;
    const { onError } = this.#options;
    // The membership joins again by itself.
    if (code !== 'FENCED') {
      logger.error({ queue, group, code }, message);
      if (onError) callHost(this.#link, 'onError', () => onError(failure));
    }
    if (!retryable && code !== 'FENCED' && code !== 'OUTCOME_UNKNOWN') {
      this.#failure ??= failure;
      return void this.close();
    }
    if (failures === 1) return;
    const cancel = clock.after(backoffMs(RECOVERY_BACKOFF, failures), () => bell.ring());
    await bell.wait();
    cancel();
  }
}
