import Denque from 'denque';
import { Link } from '../../../actors/runtime/chain.js';
import type { GroupMessage } from '../../../protocols/messages.js';
import type { Cancel } from '../../../protocols/ports.js';
import { CallSignals } from './call-signals.js';

/** When the queue was last seen to have a message, and how many purges its link had made by then. */
export interface Sighting {
  readonly atMs: number;
  readonly purges: number;
}

/** One message on its way through the handler. */
export class Job extends Link {
  attempts = 0;
  done = false;
  /** The queue has it no more, so it is finished without a call. */
  dropped = false;
  /** Whether its payload is the schema's output already. */
  parsed = false;
  /** The next message of its key, which waits for it. */
  successor: Job | undefined = undefined;
  /** Set while it waits for a retry. */
  cancelRetry: Cancel | undefined = undefined;
  /** How long its current call has run, not counting a blocked event loop. */
  runningMs = 0;
  /** Its call has run past `maxProcessingTime`, and how that ends counts no more. */
  overdue = false;
  /** A copy, since the handler may change the message. */
  readonly id: number;

  constructor(
    readonly lane: Lane,
    public message: GroupMessage,
    /** Jobs with one key run in order. Without one, it waits for nothing. */
    readonly key: string | undefined,
    /** The order of delivery, over all partitions. */
    readonly sequence: number,
    /** About. */
    readonly sizeBytes: number,
    public sighting: Sighting,
  ) {
    super();
    this.id = message.id;
  }
}

export function byDelivery(left: Job, right: Job): number {
  return left.sequence - right.sequence;
}

/** The messages of one partition under one grant of it. */
export class Lane {
  readonly signals = new CallSignals();
  /** From the first that is not done. */
  readonly jobs = new Denque<Job>();
  /** All below it is done. */
  finished = 0;
  committed = 0;
  /** Jobs that are ready or running. */
  active = 0;
  /** The partition has to be handed back, so no more jobs start. */
  draining = false;
  /** What its handlers still do counts no more. */
  abandoned = false;
  /** The last job of each key. */
  readonly #tails = new Map<string, Job>();

  constructor(
    readonly partition: number,
    readonly epoch: number,
    readonly member: string,
  ) {}

  /** The ids that are done behind one that is not. */
  get doneOutOfTurn(): number[] {
    return this.jobs.toArray().flatMap(({ done, id }) => (done ? [id] : []));
  }

  /** True if the job need not wait for another. */
  add(job: Job): boolean {
    this.jobs.push(job);
    if (job.key === undefined) return true;
    const before = this.#tails.get(job.key);
    this.#tails.set(job.key, job);
    if (before) before.successor = job;
    return !before;
  }

  /** Returns the bytes of the jobs that this adds to the finished prefix. */
  finish(job: Job): number {
    job.done = true;
    if (job.key !== undefined && !job.successor) this.#tails.delete(job.key);
    // A finished job in V8's old generation would keep all later ones of its key alive.
    job.successor = undefined;
    let freedBytes = 0;
    while (this.jobs.peekFront()?.done) {
      const first = this.jobs.shift()!;
      this.finished = first.id + 1;
      freedBytes += first.sizeBytes;
    }
    return freedBytes;
  }
}
