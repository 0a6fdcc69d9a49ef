import { MAX_SIFTED_MESSAGES, READ_AHEAD_MS, RETRY_SIFT_MS } from '../../../protocols/limits.js';
import type { Link } from '../link.js';
import type { Dispatcher } from './dispatcher.js';
import { byDelivery, type Job, type Sighting } from './lane.js';
import type { Membership } from './membership.js';

/**
 * Keeps a worker from handling what it has read ahead and the queue has dropped since: by
 * retention, a purge or `keep_latest`. A job that has waited is asked about before it starts.
 */
export class Sieve {
  #asking = false;
  #watching = false;

  constructor(
    private readonly link: Link,
    private readonly membership: Membership,
    private readonly dispatcher: Dispatcher,
  ) {}

  /** Sends a request whose reply shows that messages are retained. */
  async sight<Reply>(request: () => Promise<Reply>): Promise<[Reply, Sighting]> {
    const { purges, here } = this.link;
    return [await request(), { purges, atMs: here.clock.elapsedMs() }];
  }

  /** Whether the job may start. If not, the dispatcher is pumped once that is known. */
  passes(job: Job): boolean {
    if (job.dropped || this.#isRecent(job.sighting, this.link.here.clock.elapsedMs())) return true;
    if (!this.#asking) void this.#sift(job);
    return false;
  }

  /** A job waits for a retry. If its message is dropped, its key need not wait out the backoff. */
  watchRetries(): void {
    if (this.#watching) return;
    this.#watching = true;
    this.link.here.clock.after(RETRY_SIFT_MS, () => void this.#siftRetries());
  }

  #isRecent({ purges, atMs }: Sighting, nowMs: number): boolean {
    return purges === this.link.purges && nowMs - atMs <= READ_AHEAD_MS;
  }

  #jobs(): Job[] {
    return [...this.dispatcher.lanes.values()].flatMap((lane) => lane.jobs.toArray());
  }

  /** Asks about the job, and about those that come up next. */
  async #sift(next: Job): Promise<void> {
    const nowMs = this.link.here.clock.elapsedMs();
    const jobs = this.#jobs()
      .filter(({ sequence, done }) => sequence >= next.sequence && !done)
      .filter(({ sighting }) => !this.#isRecent(sighting, nowMs));
    this.#asking = true;
    await this.#ask(next.lane.member, jobs);
    this.#asking = false;
    this.dispatcher.pump();
  }

  async #siftRetries(): Promise<void> {
    const jobs = this.#jobs().filter(({ cancelRetry, lane }) => cancelRetry && !lane.draining);
    if (jobs.length > 0) await this.#ask(jobs[0]!.lane.member, jobs);
    this.#watching = false;
    if (jobs.length > 0) this.watchRetries();
    for (const job of jobs) {
      if (!job.dropped || !job.cancelRetry) continue;
      job.cancelRetry();
      this.dispatcher.retry(job);
    }
  }

  /** Marks those that are dropped, of as many of the oldest as one request may name. */
  async #ask(member: string, all: readonly Job[]): Promise<void> {
    const jobs = all.toSorted(byDelivery).slice(0, MAX_SIFTED_MESSAGES);
    const places = jobs.map(({ lane, id }) => [lane.partition, id] as const);
    const [{ dropped }, sighting] = await this.sight(() =>
      this.membership
        .request({ type: 'sift', member, places })
        // What the worker has is the next best thing. Its poll reports the failure.
        .catch(() => ({ dropped: [] })),
    );
    for (const job of jobs) job.sighting = sighting;
    for (const index of dropped) jobs[index]!.dropped = true;
  }
}
