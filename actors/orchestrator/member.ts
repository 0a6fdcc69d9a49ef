import type { Join, MemberDetails, MemberNotice, WorkReport } from '../../protocols/groups.js';
import { MAX_PROCESSING_MS } from '../../protocols/limits.js';
import type { Holding } from './holding.js';
import type { MemberPoll } from './member-poll.js';
import { Pacer } from './pacer.js';

/** One membership. Whoever joins again becomes another. */
export class Member {
  /** The partitions that it holds, revoked ones too. */
  readonly holdings = new Set<Holding>();
  /** Names its open poll to the Router. */
  readonly reader = Symbol('member');
  readonly pacer = new Pacer();
  readonly maxProcessingMs: number;
  /** Both count only time in which the event loop ran. Unset until the next tick starts them. */
  silentMs: number | undefined = undefined;
  processingMs: number | undefined = undefined;
  /** It has a batch, and has neither committed it nor polled again. */
  processing = false;
  report: WorkReport | undefined = undefined;
  poll: MemberPoll | undefined = undefined;
  nextShard = 0;
  gone = false;

  constructor(
    readonly id: string,
    readonly options: Join,
    readonly notify: (notice: MemberNotice) => void,
    /** As it was last told. A reload does not shorten it behind the member's back. */
    public syncTimeoutMs: number,
  ) {
    this.maxProcessingMs = options.maxProcessingTime ?? MAX_PROCESSING_MS;
  }

  /** Those that it may read. */
  get active(): Holding[] {
    return [...this.holdings].filter((holding) => holding.state === 'held');
  }

  get partitions(): number[] {
    return this.active.map(({ partition }) => partition.id).sort((left, right) => left - right);
  }

  /** It has committed all that it was given. */
  get settled(): boolean {
    for (const holding of this.holdings) if (!holding.settled) return false;
    return true;
  }

  /** Why the membership has to end, if it has to. */
  get overdue(): 'silent' | 'slow' | undefined {
    if ((this.silentMs ?? 0) >= this.syncTimeoutMs) return 'silent';
    return (this.processingMs ?? 0) >= this.maxProcessingMs ? 'slow' : undefined;
  }

  age(tickMs: number): void {
    // Of the first tick, any part may have passed before.
    this.silentMs = this.silentMs === undefined ? 0 : this.silentMs + tickMs;
    if (this.processing) {
      this.processingMs = this.processingMs === undefined ? 0 : this.processingMs + tickMs;
    }
  }

  /** Makes its open poll return what it has. */
  interrupt(): void {
    if (this.poll) this.poll.interrupted = true;
    this.poll?.restart();
  }

  describe(): MemberDetails {
    const holdings = [...this.holdings];
    const revoked = holdings.filter(({ state }) => state === 'revoked');
    const { troubles = [], runningMs = this.processingMs ?? 0 } = this.report ?? {};
    return {
      member: this.id,
      worker: this.options.pipelined === true,
      partitions: this.partitions,
      uncommitted: holdings.reduce((sum, { uncommitted }) => sum + uncommitted, 0),
      ...(revoked.length > 0 && { handingOver: revoked.map(({ partition }) => partition.id) }),
      ...(runningMs > 0 && { processingMs: Math.round(runningMs) }),
      ...(troubles.length > 0 && { troubles }),
    };
  }

  setProcessing(processing: boolean): void {
    this.processing = processing && !this.options.pipelined;
    this.processingMs = undefined;
  }
}
