import { CLOCK_SLACK_MS } from '../../../protocols/limits.js';
import type { Clock } from '../../../protocols/ports.js';
import { formatDuration } from '../../../protocols/text.js';
import type { Database } from './database.js';

const NOW = 'select extract(epoch from clock_timestamp())::float8 * 1000 as "nowMs"';

/** Holds a node's clock against one that all nodes can read. */
export class ClockCheck {
  /** The database's time, less this process's monotonic one. */
  #offsetMs = NaN;
  #measuring = false;

  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
  ) {}

  async measure(): Promise<void> {
    this.#measuring = true;
    const [row] = await this.database
      .query<{ nowMs: number }>(NOW)
      .finally(() => (this.#measuring = false));
    this.#offsetMs = row!.nowMs - performance.now();
  }

  /** A sentence, while they differ. Then it measures again, since either may have been put right. */
  remark(): string | undefined {
    const aheadMs = this.clock.now() - (performance.now() + this.#offsetMs);
    if (!(Math.abs(aheadMs) > CLOCK_SLACK_MS)) return undefined;
    if (!this.#measuring) this.measure().catch(() => undefined);
    return (
      `This node's clock is ${formatDuration(Math.abs(aheadMs))} ${aheadMs > 0 ? 'ahead of' : 'behind'} ` +
      "PostgreSQL's. Where the nodes' clocks differ, max_age drops messages early and a read from a time skips some."
    );
  }
}
