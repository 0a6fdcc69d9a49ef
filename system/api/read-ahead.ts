import { MAX_READ_AHEAD_BATCHES, READ_AHEAD_MS } from '../../protocols/limits.js';
import type { Cancel } from '../../protocols/ports.js';
import type { Link } from './link.js';

/** Polls in a row that bring all that they ask for, after which a reader counts as catching up. */
const PROOF_POLLS = 16;

/**
 * Batches that a reader has been sent before it asks for them. While it works through a backlog,
 * each request brings twice as many as the last, or half if the reader was slow. Those that it does
 * not take soon are given back.
 */
export class ReadAhead<Batch> {
  #batches: Batch[] = [];
  #planned = 1;
  #fullPolls = 0;
  #arrivedAtMs = 0;
  #purges = 0;
  #cancelExpiry: Cancel | undefined;
  /** Something has happened since the open request was made that its later batches do not know of. */
  #outdated = false;

  constructor(
    private readonly link: Link,
    private readonly queue: string,
    private readonly giveBack: (batches: readonly Batch[]) => void = () => undefined,
  ) {}

  /** The next batch, if it is here already. */
  take(): Batch | undefined {
    if (this.#batches.length === 0) return undefined;
    // A blocked event loop runs no timer.
    if (this.#purges !== this.link.purges || this.#ageMs() > READ_AHEAD_MS) this.drop();
    if (this.#batches.length === 1) this.#cancelExpiry!();
    return this.#batches.shift();
  }

  /** How many batches the request that is about to be made should ask for. */
  plan(): number {
    const { link } = this;
    this.#outdated = false;
    this.#purges = link.purges;
    const proven = this.#fullPolls >= PROOF_POLLS;
    // Under `keep_latest`, the reader's own next publish may delete what it has been sent.
    if (!proven || link.queue(this.queue).deduplicationMode === 'keep_latest')
      return (this.#planned = 1);
    const quick = this.#ageMs() < READ_AHEAD_MS / 4;
    const batches = quick ? 2 * this.#planned : Math.ceil(this.#planned / 2);
    return (this.#planned = Math.min(batches, MAX_READ_AHEAD_BATCHES));
  }

  /** Takes what that request has brought, and returns the first of it. */
  receive(batches: Batch[], messages: number, batchSize: number): Batch {
    // A request for several may have stopped at its limit of bytes.
    const full = this.#planned === 1 ? messages === batchSize : messages > batchSize;
    const { clock } = this.link.here;
    const first = batches.shift()!;
    this.#batches = batches;
    this.#fullPolls = full ? this.#fullPolls + 1 : 0;
    this.#arrivedAtMs = clock.elapsedMs();
    if (this.#outdated) this.drop();
    else if (batches.length > 0) this.#cancelExpiry = clock.after(READ_AHEAD_MS, () => this.drop());
    return first;
  }

  /** Gives back what is here, and all but the first batch of what is on its way. */
  drop(): void {
    const batches = this.#batches;
    this.#batches = [];
    this.#fullPolls = 0;
    this.#outdated = true;
    this.#cancelExpiry?.();
    if (batches.length > 0) this.giveBack(batches);
  }

  #ageMs(): number {
    return this.link.here.clock.elapsedMs() - this.#arrivedAtMs;
  }
}
