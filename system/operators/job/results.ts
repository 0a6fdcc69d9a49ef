import { invalidRequest, SpillwayError } from '../../../protocols/errors.js';
import { quote } from '../../../protocols/text.js';
import { Turns } from '../../api/turns.js';
import type { Batches } from './batch.js';
import type { Batched } from './feed.js';
import type { Job } from './job.js';

const DONE: IteratorReturnResult<undefined> = Object.freeze({ done: true, value: undefined });

/** What an operator gives. It starts when it is first read, and can be read once. */
export class Results<Item> implements AsyncIterable<Item>, Batched<Item> {
  readonly #job: Job;
  readonly #body: Batches<Item>;
  /** The consumer's requests, and the steps that pressure causes, take turns. */
  readonly #turns = new Turns();
  #openTurns = 0;
  #batch: Item[] = [];
  /** The first item of the batch that has not been delivered. */
  #index = 0;
  /** What a step under pressure has brought besides. */
  #spareBatch: Item[] | undefined;
  #state: 'unread' | 'opened' | 'running' | 'over' = 'unread';
  /** `close` has ended the results under their reader, who has yet to be told. */
  #cutShort = false;

  /** @internal */
  constructor(job: Job, body: Batches<Item>) {
    this.#job = job;
    this.#body = body;
    job.onCrowded = () => this.#relieve();
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<Item> {
    const job = this.#job;
    const takeOne = (): Item => {
      job.progress.delivered += 1;
      return this.#batch[this.#index++] as Item;
    };
    // Most items cost one settled promise, where a generator would take several.
    return this.#open(() =>
      this.#index < this.#batch.length && this.#openTurns === 0 && !job.isDue()
        ? Promise.resolve({ done: false, value: takeOne() })
        : this.#next(takeOne),
    );
  }

  /** The same results in arrays, which is faster. No array is empty, and each is the caller's. */
  batches(): AsyncIterableIterator<Item[]> {
    const takeAll = (): Item[] => {
      const batch = this.#batch;
      this.#batch = [];
      this.#job.progress.delivered += batch.length;
      return batch;
    };
    return this.#open(() => this.#next(takeAll));
  }

  /**
   * Stops the operator, closes its sources and frees everything, as leaving a loop does. A reader that
   * goes on gets `CLOSED`, so that it cannot take a part of the results for the whole.
   */
  close(): Promise<void> {
    this.#cutShort ||= this.#state === 'opened' || this.#state === 'running';
    return this.#stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #stop(): Promise<void> {
    this.#state = 'over';
    this.#batch = [];
    return this.#job.end();
  }

  #open<Value>(next: () => Promise<IteratorResult<Value>>): AsyncIterableIterator<Value> {
    if (this.#state !== 'unread') {
      throw invalidRequest('use', "an operator's results can be read once, before they are closed");
    }
    this.#state = 'opened';
    const iterator: AsyncIterableIterator<Value> = {
      next,
      return: () => this.#stop().then(() => DONE),
      [Symbol.asyncIterator]: () => iterator,
    };
    return iterator;
  }

  #next<Value>(take: () => Value): Promise<IteratorResult<Value>> {
    return this.#inTurn(async () => {
      const job = this.#job;
      if (this.#state === 'over' && !this.#cutShort) return DONE;
      if (!this.#cutShort) this.#state = 'running';
      try {
        const more = await this.#refill();
        job.check();
        if (more) return { done: false, value: take() };
        job.progress.report(true);
        this.#cutShort = false;
      } catch (error) {
        job.fail(error);
      }
      const cutShort = this.#cutShort;
      this.#cutShort = false;
      await this.#stop();
      if (job.failure) throw job.failure.error;
      if (!cutShort) return DONE;
      const problem = `${quote(job.name)} was closed while its results were being read.`;
      throw new SpillwayError('CLOSED', `${problem} Close it only once its reader has ended.`);
    });
  }

  /** False if there are no more results. */
  async #refill(): Promise<boolean> {
    await this.#job.pause();
    while (this.#index >= this.#batch.length) {
      const batch = this.#spareBatch ?? (await this.#step());
      if (!batch) return false;
      this.#spareBatch = undefined;
      this.#batch = batch;
      this.#index = 0;
      await this.#job.pause();
    }
    return true;
  }

  async #step(): Promise<Item[] | undefined> {
    const result = await this.#body.next();
    return result.done ? undefined : result.value;
  }

  /** An operator that waits for its consumer cannot see the pressure, so it is run for one step. */
  #relieve(): void {
    if (this.#state !== 'running' || this.#openTurns > 0 || this.#spareBatch?.length) return;
    this.#inTurn(async () => {
      this.#spareBatch = await this.#step();
    }).catch((error: unknown) => this.#job.fail(error));
  }

  #inTurn<Outcome>(work: () => Promise<Outcome>): Promise<Outcome> {
    this.#openTurns += 1;
    return this.#turns.take(work).finally(() => (this.#openTurns -= 1));
  }
}
