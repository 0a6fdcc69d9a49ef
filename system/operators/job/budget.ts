import { PRESSURE_REPEAT_MS } from '../../../protocols/limits.js';
import type { Account, Allocator } from '../../../protocols/memory.js';
import type { BlockPool } from '../runs/block-pool.js';

/** Of the memory that others leave. One operator then works in 40% of the limit, two in 29% each. */
const WORKING_SHARE = 0.4;
/** Pressure takes a turn of the event loop to arrive. Past this share, we spill unasked. */
const ALARM_SHARE = 0.9;
/** How much is spilled unasked at a time, and how much may be on its way before we wait. */
const EVICTION_SHARE = 1 / 16;
const WRITE_BEHIND_SHARE = 1 / 32;
/** The size that pressure has asked for holds this long, so that we do not grow straight back. */
const CAP_MS = 10 * PRESSURE_REPEAT_MS;

export interface Sizes {
  readonly blockBytes: number;
  /** Working memory that is never given up: with less, spills would be too small to be of use. */
  readonly floorBytes: number;
}

/**
 * An operator's share of the memory. Its idle blocks fill whatever is free, and can be spilled at
 * any moment. The rest is its working memory, which it plans before each step.
 */
export class Budget implements Sizes {
  readonly blockBytes: number;
  readonly floorBytes: number;
  /** Pressure wants working memory too. The operator gives it up, and then plans again. */
  crowded = false;
  #capBytes = Infinity;
  #capEndsAtMs = 0;

  constructor(
    private readonly allocator: Allocator,
    readonly account: Account,
    private readonly pool: BlockPool,
    { blockBytes, floorBytes }: Sizes,
  ) {
    this.blockBytes = blockBytes;
    this.floorBytes = floorBytes;
  }

  get workingBytes(): number {
    return this.account.bytes - this.pool.cachedBytes - this.pool.writingBytes;
  }

  /** The working memory that the next step may take. */
  plan(): number {
    const { limitBytes, usedBytes } = this.allocator;
    this.crowded = false;
    const shareBytes = WORKING_SHARE * (limitBytes - (usedBytes - this.account.bytes));
    const capBytes = performance.now() < this.#capEndsAtMs ? this.#capBytes : Infinity;
    return Math.max(this.floorBytes, Math.min(shareBytes, capBytes));
  }

  /** Answers the MemoryController's pressure. */
  giveBack(askedBytes: number): void {
    const { account, pool } = this;
    pool.evict(askedBytes - pool.writingBytes);
    this.#capBytes = account.bytes - askedBytes;
    this.#capEndsAtMs = performance.now() + CAP_MS;
    this.crowded = this.workingBytes > Math.max(this.floorBytes, this.#capBytes);
  }

  /**
   * Operators that begin together each plan with the same free memory. Past the limit, one that has
   * grown by its floor is crowded at once, and not a turn later by pressure.
   */
  stopsGrowing(fromBytes: number): boolean {
    const { usedBytes, limitBytes } = this.allocator;
    if (usedBytes <= limitBytes || this.workingBytes <= fromBytes + this.floorBytes) return false;
    return (this.crowded = true);
  }

  /** Spills if memory is nearly gone. True if the operator has to wait for that before it goes on. */
  throttle(): boolean {
    const { pool } = this;
    const { limitBytes, usedBytes } = this.allocator;
    const excessBytes = usedBytes - ALARM_SHARE * limitBytes;
    if (excessBytes <= 0) return false;
    if (pool.refused && pool.cachedBytes > 0) return true;
    if (excessBytes > pool.writingBytes && pool.cachedBytes > 0) {
      pool.evict(Math.max(excessBytes - pool.writingBytes, EVICTION_SHARE * limitBytes));
    }
    return pool.writingBytes > (usedBytes > limitBytes ? 0 : WRITE_BEHIND_SHARE * limitBytes);
  }
}
