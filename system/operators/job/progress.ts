import { types } from 'node:util';
import { PROGRESS_INTERVAL_MS } from '../../../protocols/limits.js';

/** The counts are of items, and in a channel of bytes unless it is in object mode. */
export interface Progress {
  /** Taken from the sources. */
  readonly received: number;
  /** Handed to the consumer. */
  readonly delivered: number;
  /** Written to disk so far. Data that takes several passes counts each time. */
  readonly spilledBytes: number;
  /** True in the last call, once every result has been delivered. */
  readonly done: boolean;
}

export type OnProgress = (progress: Progress) => unknown;

/** Counts, and tells the caller now and then. */
export class ProgressMeter {
  received = 0;
  delivered = 0;
  #nextReportAtMs = 0;

  constructor(
    private readonly onProgress: OnProgress | undefined,
    private readonly spilledBytes: () => number,
    /** Gets the rejection of an async `onProgress`, which nothing waits for. */
    private readonly fail: (error: unknown) => void,
  ) {}

  reportIfDue(): void {
    if (!this.onProgress) return;
    const nowMs = performance.now();
    if (nowMs < this.#nextReportAtMs) return;
    this.#nextReportAtMs = nowMs + PROGRESS_INTERVAL_MS;
    this.report(false);
  }

  report(done: boolean): void {
    const { received, delivered, onProgress } = this;
    const result = onProgress?.({ received, delivered, spilledBytes: this.spilledBytes(), done });
    if (types.isPromise(result)) result.catch(this.fail);
  }
}
