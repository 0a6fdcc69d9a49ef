import { closedError } from '../../../protocols/errors.js';
import { PRESSURE_REPEAT_MS } from '../../../protocols/limits.js';
import { newClientKey } from '../../../protocols/spilling.js';
import { quote } from '../../../protocols/text.js';
import type { LocalLink } from '../../api/local-link.js';
import { onAbort } from '../../api/on-abort.js';
import type { OperatorOptions } from '../options.js';
import { BlockPool, type PoolOwner } from '../runs/block-pool.js';
import { Budget } from './budget.js';
import { ProgressMeter } from './progress.js';
import { channelSizes, operatorSizes } from './sizes.js';
import type { TimeShare } from './time-share.js';

/** Reading the clock costs as much as a step, so it is read once in this many. */
const STEPS_PER_LOOK = 16;

export type OperatorKind = 'channel' | 'sort' | 'groupBy' | 'join';

/**
 * One operator from its call to its end: its memory, its blobs, its turns on the event loop and its
 * progress. Ending the job frees all of these, so an operator's own code has no clean-up: its next
 * wait throws.
 */
export class Job implements PoolOwner {
  readonly name: string;
  readonly pool: BlockPool;
  readonly budget: Budget;
  readonly progress: ProgressMeter;
  readonly waitsForQuota: boolean;
  /** What ended the job, unless it finished or its consumer left. */
  failure: { readonly error: unknown } | undefined;
  ended = false;
  /** Called when the budget is crowded, for an operator that may be waiting for its consumer. */
  onCrowded: (() => void) | undefined;
  /** Run once, as the job ends. */
  readonly onEnd: (() => void | Promise<void>)[] = [];
  #ending: Promise<void> | undefined;
  #waiting: (() => void)[] = [];
  #stepsToLook = STEPS_PER_LOOK;

  constructor(
    link: LocalLink,
    private readonly time: TimeShare,
    kind: OperatorKind,
    { name, signal, onProgress }: OperatorOptions,
  ) {
    const { ledger, beforeClose } = link.system;
    this.name = name ?? kind;
    const account = ledger.open(this.name, (bytes) => this.#press(bytes));
    const sizes = (kind === 'channel' ? channelSizes : operatorSizes)(ledger.limitBytes);
    this.waitsForQuota = kind === 'channel';
    this.pool = new BlockPool(link, newClientKey(kind, this.name), account, this);
    this.budget = new Budget(ledger, account, this.pool, sizes);
    this.progress = new ProgressMeter(
      onProgress,
      () => this.pool.spilledBytes,
      (error) => this.fail(error),
    );

    const abort = (): void => this.fail(signal?.reason);
    const close = (): void => this.fail(closedError());
    const unwatch = onAbort(signal, abort);
    beforeClose.add(close);
    this.onEnd.push(() => {
      unwatch();
      beforeClose.delete(close);
    });
    // Later, so that the operator has added its own part to `onEnd`.
    if (signal?.aborted) queueMicrotask(abort);
  }

  /** Names a thing of this operator's in an error, as in `key of "sort"`. */
  own(thing: string): string {
    return `${thing} of ${quote(this.name)}`;
  }

  /** Counts steps of a synchronous loop. True if the loop has to await `pause` now. */
  isDue(steps = 1): boolean {
    if ((this.#stepsToLook -= steps) > 0) return false;
    this.#stepsToLook = STEPS_PER_LOOK;
    return this.ended || this.budget.throttle() || this.time.spent;
  }

  /** Gives the event loop a turn if one is due, and waits while the disk is behind. */
  async pause(): Promise<void> {
    if (this.time.spent) await this.time.wait();
    this.check();
    this.progress.reportIfDue();
    this.check();
    while (!this.pool.refused && this.budget.throttle()) await this.changed();
  }

  /** Calls `step` with each number below `count`, and pauses whenever that is due. */
  async repeat(count: number, step: (index: number) => void): Promise<void> {
    for (let index = 0; index < count;) {
      do step(index++);
      while (index < count && !this.isDue());
      await this.pause();
    }
  }

  /** As `pause`, and also waits while the quota keeps memory from being freed. */
  async pauseForQuota(): Promise<void> {
    await this.pause();
    while (this.budget.throttle()) {
      // Nobody tells us when the quota has room again.
      const retry = setTimeout(() => this.#retry(), PRESSURE_REPEAT_MS);
      await this.changed().finally(() => clearTimeout(retry));
    }
  }

  /** Resolves at the next `wake`: a block has moved, an item has come, or pressure has. */
  async changed(): Promise<void> {
    this.check();
    await new Promise<void>((resolve) => this.#waiting.push(resolve));
    this.check();
  }

  wake(): void {
    if (this.#waiting.length > 0) for (const resolve of this.#waiting.splice(0)) resolve();
  }

  poolChanged(): void {
    // A few large items can take as long, and as much memory, as thousands of small ones.
    this.#stepsToLook = 0;
    this.wake();
  }

  check(): void {
    if (this.ended) throw this.failure ? this.failure.error : closedError('The operator');
  }

  fail(error: unknown): void {
    if (this.ended) return;
    this.failure = { error };
    void this.end();
  }

  /** Frees everything. It rejects only if closing a source does, and nothing else has failed. */
  end(): Promise<void> {
    if (this.ended) return this.#ending ?? Promise.resolve();
    this.ended = true;
    return (this.#ending = this.#free());
  }

  async #free(): Promise<void> {
    this.#stepsToLook = 0;
    this.budget.account.close();
    this.wake();
    // A hook that calls `end` cannot wait for itself, but it can wait for the blobs to go.
    this.#ending = this.pool.close();
    const steps = [this.#ending, ...this.onEnd.splice(0).map(async (hook) => hook())];
    for (const step of await Promise.allSettled(steps)) {
      if (step.status === 'rejected' && !this.failure) throw step.reason;
    }
  }

  #retry(): void {
    this.pool.refused = false;
    this.wake();
  }

  #press(askedBytes: number): void {
    // Neither requests nor the caller's functions belong in the MemoryController's turn.
    const keptBytes = this.budget.account.bytes - askedBytes;
    queueMicrotask(() => {
      if (this.ended) return;
      this.#retry();
      this.budget.giveBack(this.budget.account.bytes - keptBytes);
      if (this.budget.crowded) this.onCrowded?.();
    });
  }
}
