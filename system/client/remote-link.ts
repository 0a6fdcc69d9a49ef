import { PublishGate } from '../../actors/router/publish-gate.js';
import { Liveness } from '../../actors/runtime/liveness.js';
import { closedError, type SpillwayError } from '../../protocols/errors.js';
import type { Event } from '../../protocols/exchange.js';
import type { Addressed, Listing } from '../../protocols/gateway.js';
import type { Clock, Logger } from '../../protocols/ports.js';
import type { ReaderKey } from '../../protocols/router.js';
import type { Surroundings, Tally } from '../api/link.js';
import { VisitorLink } from '../api/visitor-link.js';
import type { News } from '../net/wire/events.js';
import { Courier } from './courier.js';
import type { Line, LineListener } from './line.js';

export interface RemoteOptions {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly retryTimeoutMs: number;
  /** Whether to give up once the server with this listing has gone. */
  readonly isLast?: (listing: Listing) => boolean;
  readonly dial: (listener: LineListener, signal: AbortSignal, client: string) => Promise<Line>;
}

class Counter implements Tally {
  bytes = 0;

  add(bytes: number): void {
    this.bytes += bytes;
  }

  close(): void {}
}

function surroundingsOf({ clock, logger }: RemoteOptions, listing: () => Listing): Surroundings {
  const rules = {
    validates: () => listing().validation,
    limitBytes: () => listing().limitBytes,
    // The server finds the buckets, so that no native code is needed here.
    bucketOf: () => 0,
  };
  return {
    ...{ clock, logger, liveness: new Liveness(clock), workers: new Set() },
    gate: new PublishGate(rules, new Counter()),
    openAccount: () => new Counter(),
    groupMeter: (queue, group) => ({ queue, group, handled: 0, failures: 0, deadLetters: 0 }),
    countRefusedPublish: () => undefined,
  };
}

/** A link to a system in another process. */
export class RemoteLink extends VisitorLink {
  readonly #courier: Courier;
  #lost = false;
  #abandoned = false;

  private constructor(options: RemoteOptions) {
    super(surroundingsOf(options, () => this.listing));
    const { clock, retryTimeoutMs, isLast, dial } = options;
    this.#courier = new Courier({
      ...{ clock, retryTimeoutMs },
      wasLast: () => isLast?.(this.listing) ?? false,
      dial: (listener, signal) => dial(listener, signal, this.#courier.name),
      onNews: (news) => this.#hear(news),
      onChange: (cause) => this.#report(cause),
    });
  }

  static async open(options: RemoteOptions): Promise<RemoteLink> {
    const link = new RemoteLink(options);
    await link.#holding(link.#courier.connect());
    return link;
  }

  get connected(): boolean {
    return this.#courier.connected;
  }

  send({ to, request }: Addressed, onReply: (reply: Event) => void): void {
    const { liveness } = this.here;
    liveness.hold();
    this.#courier.send(to, request, (reply) => {
      onReply(reply);
      liveness.release();
    });
  }

  override overlaps(queue: string): boolean {
    return this.connected && !this.listing.clustered && this.queue(queue).walMode !== 'fsync';
  }

  withdraw(reader: ReaderKey): void {
    this.#courier.withdraw(reader);
  }

  override abandon(): void {
    this.#abandoned = true;
    this.#courier.abandon(closedError());
  }

  protected end(): Promise<void> {
    return this.#holding(this.#courier.close());
  }

  #holding(work: Promise<void>): Promise<void> {
    const { liveness } = this.here;
    liveness.hold();
    return work.finally(() => liveness.release());
  }

  #hear(news: News): void {
    if (news.type === 'listing') this.listing = news;
    if (news.type === 'draining') for (const worker of this.here.workers) worker.standDown?.();
  }

  #report(cause: SpillwayError | undefined): void {
    const { logger } = this.here;
    if (this.#abandoned) return;
    if (cause) logger.warn({ code: cause.code }, `${cause.message} Connecting again.`);
    else if (this.#lost) logger.info({}, 'Connected again.');
    this.#lost = cause !== undefined;
  }
}
