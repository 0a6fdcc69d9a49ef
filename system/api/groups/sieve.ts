import { MAX_SIFTED_MESSAGES, READ_AHEAD_MS } from '../../../protocols/limits.js';
import type { Link } from '../link.js';
import { byDelivery, type Job, type Lane, type Sighting } from './lane.js';
import type { Membership } from './membership.js';

/**
 * Keeps a worker from handling what it has read ahead and the queue has dropped since: by
 * retention, a purge or `keep_latest`. A job that has waited is asked about before it starts.
 */
export class Sieve {
  #asking = false;

  constructor(
    private readonly link: Link,
    private readonly membership: Membership,
    private readonly lanes: () => readonly Lane[],
    private readonly onSifted: () => void,
  ) {}

  /** Sends a request whose reply shows that messages are retained. */
  async sight<Reply>(request: () => Promise<Reply>): Promise<[Reply, Sighting]> {
    const { purges, here } = this.link;
    return [await request(), { purges, atMs: here.clock.elapsedMs() }];
  }

  /** Whether the job may start. If not, `onSifted` follows. */
  passes(job: Job): boolean {
    if (job.dropped || this.#isRecent(job.sighting, this.link.here.clock.elapsedMs())) return true;
    if (!this.#asking) void this.#sift(job);
    return false;
  }

  #isRecent({ purges, atMs }: Sighting, nowMs: number): boolean {
    return purges === this.link.purges && nowMs - atMs <= READ_AHEAD_MS;
  }

  /** Asks about the job, and about those that come up next. */
  async #sift(next: Job): Promise<void> {
    const nowMs = this.link.here.clock.elapsedMs();
    const jobs = this.lanes()
      .flatMap((lane) => lane.jobs.toArray())
      .filter(({ sequence, done }) => sequence >= next.sequence && !done)
      .filter(({ sighting }) => !this.#isRecent(sighting, nowMs))
      .sort(byDelivery)
      .slice(0, MAX_SIFTED_MESSAGES);
    const places = jobs.map(({ lane, id }) => [lane.partition, id] as const);
    this.#asking = true;
    const [{ dropped }, sighting] = await this.sight(() =>
      this.membership
        .request({ type: 'sift', member: next.lane.member, places })
        // What the worker has is the next best thing. Its poll reports the failure.
        .catch(() => ({ dropped: [] })),
    );
    this.#asking = false;
    for (const job of jobs) job.sighting = sighting;
    for (const index of dropped) jobs[index]!.dropped = true;
    this.onSifted();
  }
}
