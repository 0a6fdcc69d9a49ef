import { findQueue } from '../../config/topology.js';
import type { Listing, QueueFacts } from '../../protocols/gateway.js';
import { MAX_BATCH_BYTES } from '../../protocols/limits.js';
import { Link, type Surroundings } from './link.js';

/** Stands for a queue that the visitor has no right to. The Gateway refuses each request for it. */
const UNLISTED: Omit<QueueFacts, 'name'> = {
  maxMessageBytes: MAX_BATCH_BYTES,
  disabledFilters: [],
  walMode: 'write',
  deduplicationMode: 'basic',
  retention: { maxBytes: Infinity },
};

/** A link that goes through the Gateway, knows only what it is shown, and closes by itself. */
export abstract class VisitorLink extends Link {
  #queues = new Map<string, QueueFacts>();
  #listing: Listing | undefined;
  #closed = false;
  #closing: Promise<void> | undefined;

  constructor(here: Surroundings) {
    super(here);
  }

  get closed(): boolean {
    return this.#closed;
  }

  get closing(): boolean {
    return this.#closing !== undefined;
  }

  get listing(): Listing {
    return this.#listing!;
  }

  set listing(listing: Listing) {
    this.#listing = listing;
    this.#queues = new Map(listing.queues.map((queue) => [queue.name, queue]));
  }

  get shardCount(): number {
    return this.listing.shardCount;
  }

  queue(name: string): QueueFacts {
    const listed = this.#queues.get(name);
    if (listed) return listed;
    const hidden = typeof name === 'string' && this.listing.permitted?.includes(name) === false;
    return hidden ? { ...UNLISTED, name } : findQueue({ queues: this.#queues }, name);
  }

  /** Lets its workers finish, then settles all requests. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  /** Fails all that waits for another process, which may never answer. */
  abandon?(): void;

  /** Ends the polls and memberships, and resolves once every request has its reply. */
  protected abstract end(): Promise<void>;

  async #close(): Promise<void> {
    const drained = [...this.here.workers].map((worker) => worker.close());
    if (drained.length > 0) await Promise.allSettled(drained);
    this.#closed = true;
    this.endWatches();
    this.outbox.flush();
    await this.end();
    await Promise.all(drained);
  }
}
