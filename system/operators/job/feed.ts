import { invalidRequest } from '../../../protocols/errors.js';
import { Readable } from 'node:stream';
import type { Job } from './job.js';

/** A source that offers its items in arrays, which saves an `await` for each. */
export interface Batched<Item> {
  batches(): Iterable<readonly Item[]> | AsyncIterable<readonly Item[]>;
}

export type Source<Item> = Iterable<Item> | AsyncIterable<Item> | Batched<Item>;

/** Takes one item. It returns true to take no more for now. */
type Take<Item> = (item: Item) => boolean;

type AnyIterable<Item> = Iterable<Item> | AsyncIterable<Item>;

function isBatched<Item>(source: Source<Item>): source is Batched<Item> {
  return typeof (source as Partial<Batched<Item>>).batches === 'function';
}

/** Whether two readers would share its items, where each should get all. */
export function readsOnce(source: object): boolean {
  return (
    source instanceof Readable || typeof (source as Partial<Iterator<unknown>>).next === 'function'
  );
}

function batchesOf<Item>(source: Batched<Item>): AnyIterable<unknown> {
  const batches = source.batches();
  const found = Object(batches) as object;
  if (Symbol.asyncIterator in found || Symbol.iterator in found) return batches;
  throw invalidRequest('source', 'its batches() has to return an iterable, as a generator does');
}

function isAsync<Item>(source: AnyIterable<Item>): source is AsyncIterable<Item> {
  return typeof (source as Partial<AsyncIterable<Item>>)[Symbol.asyncIterator] === 'function';
}

/**
 * Reads an operator's source. Each item is taken before the source is asked for the next, so a
 * source may reuse one object. A source that is slow does not keep the operator from spilling.
 */
export class Feed<Item> {
  /** The items that need no waiting: those of a synchronous source, or of the current batch. */
  #items: Iterator<Item> | undefined;
  /** Yields items or batches. It is dropped once it has ended. */
  #upstream: AsyncIterator<unknown> | Iterator<unknown> | undefined;
  readonly #batched: boolean;
  readonly #stream: Readable | undefined;
  #asking = false;
  /** Set while the operator waits for the source, and wants more. */
  #take: Take<Item> | undefined;
  #satisfied = false;
  /** The operator's working memory when `fill` began. */
  #fromBytes = 0;

  constructor(
    private readonly job: Job,
    source: Source<Item>,
  ) {
    this.#batched = isBatched(source);
    // Opened at once: an interface of node:readline drops the lines that come before that.
    const iterable: AnyIterable<unknown> = isBatched(source) ? batchesOf(source) : source;
    if (isAsync(iterable)) this.#upstream = iterable[Symbol.asyncIterator]();
    else if (this.#batched) this.#upstream = iterable[Symbol.iterator]();
    else this.#items = iterable[Symbol.iterator]() as Iterator<Item>;
    // Its iterator reports an error that comes before the first read, if the process survives it.
    if (iterable instanceof Readable) this.#stream = iterable.on('error', () => undefined);
    job.onEnd.push(() => this.#close());
  }

  get done(): boolean {
    return !this.#items && !this.#upstream;
  }

  /** Passes items to `take` until it has had enough, the budget is crowded or the source ends. */
  async fill(take: Take<Item>): Promise<void> {
    const { job } = this;
    this.#satisfied = false;
    this.#fromBytes = job.budget.workingBytes;
    await job.pause();
    while (!this.done && !this.#satisfied && !job.budget.crowded) {
      if (this.#items) this.#drain(this.#items, take);
      else {
        this.#take = take;
        if (!this.#asking) this.#ask();
        await job.changed().finally(() => (this.#take = undefined));
      }
      await job.pause();
    }
  }

  /** Passes on one item. False if that is all until the operator has had its turn. */
  #give(item: Item, take: Take<Item>): boolean {
    const { job } = this;
    job.progress.received += 1;
    this.#satisfied = take(item);
    return !this.#satisfied && !job.budget.stopsGrowing(this.#fromBytes) && !job.isDue();
  }

  #drain(items: Iterator<Item>, take: Take<Item>): void {
    let result = items.next();
    while (!result.done && this.#give(result.value, take)) result = items.next();
    if (result.done) this.#items = undefined;
  }

  #ask(): void {
    this.#asking = true;
    Promise.resolve(this.#upstream!.next()).then(this.#onResult, this.#onError);
  }

  /** While the operator waits, items go to it from here: waking it for each costs three promises. */
  readonly #onResult = (result: IteratorResult<unknown>): void => {
    this.#asking = false;
    if (this.job.ended) return;
    try {
      if (result.done) this.#upstream = undefined;
      else if (this.#batched) this.#items = itemsOf(result.value as Item[]);
      else if (!this.#take) this.#items = [result.value as Item].values();
      else if (this.#give(result.value as Item, this.#take) && !this.job.ended) return this.#ask();
    } catch (error) {
      this.job.fail(error);
    }
    this.#take = undefined;
    this.job.wake();
  };

  readonly #onError = (error: unknown): void => {
    this.#upstream = undefined;
    this.job.fail(error);
  };

  async #close(): Promise<void> {
    // The job may have been ended from inside the source, which cannot return while it runs.
    await Promise.resolve();
    if (this.done) return;
    this.#stream?.destroy();
    const returned = Promise.resolve((this.#upstream ?? this.#items)?.return?.());
    // A generator returns only after its pending item, and that may never come.
    if (this.#asking) returned.catch(() => undefined);
    else await returned;
  }
}

function itemsOf<Item>(batch: Item[]): Iterator<Item> {
  if (!Array.isArray(batch)) throw invalidRequest('source', 'its batches() has to yield arrays');
  return batch.values();
}
