import { z } from 'zod';
import { checkFilter } from '../../config/topology.js';
import { check } from '../../protocols/check.js';
import { closedError, SpillwayError } from '../../protocols/errors.js';
import { type Filter, filterOf, type From, type Message } from '../../protocols/messages.js';
import { type ReadOptions, readOptionsShape } from '../../protocols/messages.js';
import type { Cancel } from '../../protocols/ports.js';
import { interruptible } from './interruptible.js';
import { type Link, newReaderKey } from './link.js';
import type { PayloadCheck } from './payload-schema.js';
import { QueueEnd, type Stretch } from './queue-end.js';
import { ReadAhead } from './read-ahead.js';
import { Turns } from './turns.js';

export interface SubscribeOptions extends ReadOptions {
  /** Stops where the queue ends at the call, and waits for no message. By default it never stops. */
  readonly until?: 'end' | undefined;
  /** Aborting it closes the subscription. */
  readonly signal?: AbortSignal | undefined;
}

const optionsSchema = z.strictObject({
  ...readOptionsShape,
  until: z.literal('end').optional(),
  signal: z.instanceof(AbortSignal).optional(),
});

export interface Batch<Payload = unknown> {
  readonly messages: Message<Payload>[];
  /** Subscribe `from` it to go on after these messages, also after a restart. */
  readonly cursor: string;
}

/** One reader's way through a queue. Iterating yields batches that are never empty. */
export class Subscription<Payload = unknown> implements AsyncIterable<Batch<Payload>> {
  readonly #link: Link;
  readonly #queue: string;
  readonly #payloads: PayloadCheck | undefined;
  readonly #options: SubscribeOptions;
  readonly #filter: Filter;
  readonly #reader = newReaderKey();
  readonly #turns = new Turns();
  readonly #ahead: ReadAhead<Stretch>;
  readonly #unwatch: Cancel | undefined;
  #from: From;
  #cursor: string | undefined;
  #end: QueueEnd | undefined;
  /** The batch that reached `#end` has been given out. */
  #finished = false;
  #closed = false;

  /** @internal */
  constructor(link: Link, queue: string, payloads: PayloadCheck | undefined, options: unknown) {
    this.#link = link;
    this.#queue = queue;
    this.#payloads = payloads;
    this.#ahead = new ReadAhead(link, queue);
    this.#options = check(optionsSchema, options, 'options');
    this.#filter = filterOf(this.#options);
    const { from = 'start', until, signal } = this.#options;
    this.#from = from;
    if (typeof from === 'string' && from !== 'start' && from !== 'end') this.#cursor = from;
    checkFilter(link.queue(queue), this.#filter);
    if (signal?.aborted) this.#closed = true;
    else this.#unwatch = link.watch(signal, () => void this.close());
    // The end is where it is now, not where it is at the first poll. That one reports a failure.
    if (from === 'end' || until) this.#turns.take(() => this.#findEnd()).catch(() => undefined);
  }

  /**
   * Goes on after the batches that have been given out, and after what a filter has passed over since.
   * Unless `from` was a cursor, it is unset until the queue has answered.
   */
  get cursor(): string | undefined {
    return this.#cursor;
  }

  /** One batch. It may have no messages: after the queue's `poll_batch_timeout`, or at `until`. */
  poll(): Promise<Batch<Payload>> {
    const inTime = !this.#closed;
    return this.#turns.take(() => {
      // With an end, no messages would say that it has been reached.
      const whole = !this.#options.until || this.#finished;
      const cursor = inTime && this.#closed && whole ? this.#cursor : undefined;
      return cursor ? Promise.resolve({ messages: [], cursor }) : this.#poll(false);
    });
  }

  /** Ending the iterator while it waits for a batch closes the subscription. */
  [Symbol.asyncIterator](): AsyncGenerator<Batch<Payload>, void> {
    const loop = { waiting: false, left: false };
    return interruptible(this.#batches(loop), () => {
      loop.left = true;
      if (loop.waiting) void this.close();
    });
  }

  /** Ends the iteration. A poll that is waiting returns what it has. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#ahead.drop();
    this.#unwatch?.();
    const request = { type: 'cancel', reader: this.#reader } as const;
    if (!this.#link.closed) this.#link.send({ to: 'router', request }, () => undefined);
    await this.#turns.idle();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #ended(): boolean {
    return this.#closed || this.#link.closed;
  }

  async *#batches(loop: { waiting: boolean; left: boolean }): AsyncGenerator<Batch<Payload>, void> {
    let whole = this.#finished;
    while (!whole && !this.#ended()) {
      let batch: Batch<Payload> | undefined;
      loop.waiting = true;
      try {
        batch = await this.#turns.take(() => this.#poll(true));
      } catch (error) {
        if (!this.#ended() && !this.#link.outlasts(error)) throw error;
      } finally {
        loop.waiting = false;
      }
      whole = this.#finished;
      if (batch?.messages.length) yield batch;
    }
    // A part must not pass for all that the queue had.
    if (!this.#options.until || whole || loop.left) return;
    const { signal } = this.#options;
    const problem = 'The subscription was closed before it had read the queue to its end.';
    throw new SpillwayError('CLOSED', problem, signal?.aborted ? { cause: signal.reason } : {});
  }

  async #findEnd(): Promise<void> {
    const request = { type: 'findEnd', queue: this.#queue, reader: this.#reader } as const;
    const found = await this.#link.ask('router', request);
    if (this.#from === 'end') this.#from = this.#cursor = found.cursor;
    if (this.#options.until) this.#end = QueueEnd.of(this.#link, this.#queue, found);
  }

  async #poll(looping: boolean): Promise<Batch<Payload>> {
    if (this.#closed) throw closedError('The subscription');
    this.#link.checkOpen();
    if (this.#finished) return { messages: [], cursor: this.#cursor! };
    if (this.#options.until && !this.#end) await this.#findEnd();
    const polled = this.#ahead.take() ?? (await this.#request(looping));
    // A loop takes nothing after `close`, so the cursor must not pass these.
    if (looping && this.#closed && polled.messages.length > 0)
      throw closedError('The subscription');
    const cut = this.#end?.cut(polled);
    const batch = cut ? { messages: polled.messages, cursor: cut.cursor } : polled;
    for (const message of this.#payloads ? batch.messages : []) {
      const failure = this.#payloads!.parse(message);
      if (!failure) continue;
      this.#ahead.drop();
      throw failure;
    }
    this.#from = polled.cursor;
    this.#cursor = batch.cursor;
    this.#end = cut?.end;
    if (cut?.last) this.#finish();
    // With an end, an empty batch says that it has been reached.
    if (cut && !this.#finished && batch.messages.length === 0) return this.#poll(looping);
    return batch as Batch<Payload>;
  }

  /** Nobody has to close a subscription that has reached its end. */
  #finish(): void {
    this.#finished = true;
    this.#ahead.drop();
    this.#unwatch?.();
  }

  async #request(patient: boolean): Promise<Stretch> {
    const { minBatch, maxBatch, until } = this.#options;
    const polled = await this.#link.askAgainAfterCrash('router', {
      type: 'poll',
      queue: this.#queue,
      from: this.#from,
      filter: this.#filter,
      minBatch,
      maxBatch,
      reader: this.#reader,
      patient,
      atOnce: until !== undefined,
      endIds: this.#end?.ids,
      batches: this.#ahead.plan(),
    });
    const { messages, cursor, cursors = [], batchSize = 0, ends } = polled;
    const batches: Stretch[] = cursors.map((cursor, index) => ({
      messages: messages.slice(index * batchSize, (index + 1) * batchSize),
      cursor,
    }));
    const rest = cursors.length > 0 ? messages.slice(cursors.length * batchSize) : messages;
    batches.push(until ? { messages: rest, cursor, ends } : { messages: rest, cursor });
    return this.#ahead.receive(batches, messages.length, batchSize);
  }
}
