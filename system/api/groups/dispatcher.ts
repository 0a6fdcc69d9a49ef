import TinyQueue from 'tinyqueue';
import { Chain } from '../../../actors/runtime/chain.js';
import { SpillwayError } from '../../../protocols/errors.js';
import type { GroupPolled } from '../../../protocols/groups.js';
import type { Tally } from '../link.js';
import { byDelivery, Job, Lane, type Sighting } from './lane.js';

/** What a message takes on the heap besides its content. */
export const JOB_HEAP_BYTES = 400;

export interface DispatcherHooks {
  /** Whether the next job may start. If not, `pump` has to be called again. */
  admits(job: Job): boolean;
  /** Runs a job, and later calls `finish` or `suspend` with it. */
  run(job: Job): void;
  /** A lane's finished prefix has grown, or it has nothing more to do before its hand-over. */
  progressed(lane: Lane): void;
}

/** Decides which message runs next: oldest first, each key in order, and no more than allowed at once. */
export class Dispatcher {
  /** By partition, draining ones too. */
  readonly lanes = new Map<number, Lane>();
  readonly running = new Chain<Job>();
  paused = false;
  #ready = new TinyQueue<Job>([], byDelivery);
  /** Calls that run on in an abandoned lane, each with the jobs of its partition that wait for it. */
  readonly #stragglers = new Map<Job, Job[]>();
  #sequence = 0;
  #pumping = false;

  constructor(
    /** Unset: one at a time in each partition. */
    private readonly concurrency: number | undefined,
    private readonly account: Tally,
    private readonly hooks: DispatcherHooks,
  ) {}

  open(partition: number, epoch: number, member: string): void {
    const old = this.lanes.get(partition);
    if (old) this.drop(old);
    this.lanes.set(partition, new Lane(partition, epoch, member));
  }

  /** Takes a poll's messages, but for those of a partition that was revoked on their way here. */
  add({ messages, offsets, sizeBytes }: GroupPolled, sighting: Sighting): void {
    const lanes = new Map<number, Lane>();
    for (const { partition, epoch } of offsets) {
      const lane = this.lanes.get(partition);
      if (lane?.epoch === epoch && !lane.draining) lanes.set(partition, lane);
    }
    const jobBytes = JOB_HEAP_BYTES + Math.ceil(sizeBytes / messages.length);
    for (const message of messages) {
      const lane = lanes.get(message.partition);
      if (!lane) continue;
      const key = this.concurrency === undefined ? '' : message.shardingKey;
      const job = new Job(lane, message, key, this.#sequence++, jobBytes, sighting);
      this.account.add(jobBytes);
      if (lane.add(job)) this.#makeReady(job);
    }
    this.pump();
  }

  finish(job: Job): void {
    const { lane, successor } = job;
    this.account.add(-lane.finish(job));
    if (successor) this.#makeReady(successor);
    this.#leaveSlot(job);
  }

  /** The job has failed. It gives up its slot, and its key waits for `retry`. */
  suspend(job: Job): void {
    this.#leaveSlot(job);
  }

  retry(job: Job): void {
    job.cancelRetry = undefined;
    this.#makeReady(job);
    this.pump();
  }

  /** Starts no more of a lane's jobs. Those that run are waited for. */
  drain(lane: Lane): void {
    const before = this.#ready.data;
    lane.draining = true;
    this.#ready = new TinyQueue(
      before.filter((job) => job.lane !== lane),
      byDelivery,
    );
    lane.active -= before.length - this.#ready.length;
    for (const job of lane.jobs.toArray()) job.cancelRetry?.();
    this.hooks.progressed(lane);
  }

  /**
   * As `drain`, but the handlers that run are told to stop, and the lane does not wait for them.
   * If it is `patient`, the partition's next lane does.
   */
  abandon(lane: Lane, patient = false): void {
    if (lane.abandoned) return;
    const running = this.running.toArray().filter((job) => job.lane === lane);
    for (const job of running) {
      if (job.overdue || !patient) this.running.delete(job);
      else this.#stragglers.set(job, []);
    }
    lane.active -= running.length;
    lane.abandoned = true;
    this.drain(lane);
    if (running.length > 0) lane.signals.abort(fenced(lane.partition));
  }

  /** A call of an abandoned lane has ended, or has run too long to be waited for. */
  dismiss(job: Job): void {
    const waiting = this.#stragglers.get(job);
    if (!waiting) return;
    this.#stragglers.delete(job);
    this.running.delete(job);
    for (const next of waiting) this.#makeReady(next);
    this.hooks.progressed(job.lane);
    this.pump();
  }

  /** Forgets a lane, with whatever it has not committed. */
  drop(lane: Lane, patient = false): void {
    if (this.lanes.get(lane.partition) !== lane) return;
    this.lanes.delete(lane.partition);
    this.account.add(-lane.jobs.toArray().reduce((sum, { sizeBytes }) => sum + sizeBytes, 0));
    this.abandon(lane, patient);
  }

  pump(): void {
    // A handler that returns at once comes back here, and must not grow the stack.
    if (this.#pumping) return;
    this.#pumping = true;
    while (!this.paused && this.running.size < (this.concurrency ?? Infinity)) {
      const job = this.#ready.peek();
      if (!job || !this.hooks.admits(job)) break;
      this.#ready.pop();
      this.running.add(job);
      this.hooks.run(job);
    }
    this.#pumping = false;
  }

  #makeReady(job: Job): void {
    if (job.lane.draining) return;
    // The partition has come back, and a key's old call must not end after its new ones.
    for (const [straggler, waiting] of this.#stragglers) {
      if (straggler.lane.partition === job.lane.partition) return void waiting.push(job);
    }
    this.#ready.push(job);
    job.lane.active += 1;
  }

  #leaveSlot(job: Job): void {
    this.running.delete(job);
    job.lane.active -= 1;
    this.hooks.progressed(job.lane);
    this.pump();
  }
}

function fenced(partition: number): SpillwayError {
  const message = `Partition ${partition} has been taken from this worker, and its next holder gets the message.`;
  return new SpillwayError('FENCED', message);
}
