import { z } from 'zod';
import { checkFilter } from '../../config/topology.js';
import { check } from '../../protocols/check.js';
import { closedError } from '../../protocols/errors.js';
import { type Filter, filterOf, type From, type Message } from '../../protocols/messages.js';
import { type ReadOptions, readOptionsShape } from '../../protocols/messages.js';
import type { Cancel } from '../../protocols/ports.js';
import { interruptible } from './interruptible.js';
import { type Link, newReaderKey } from './link.js';
import type { PayloadCheck } from './payload-schema.js';
import { ReadAhead } from './read-ahead.js';
import { Turns } from './turns.js';

export interface SubscribeOptions extends ReadOptions {
  /** Aborting it closes the subscription. */
  readonly signal?: AbortSignal | undefined;
}

export const subscribeOptionsShape = {
  ...readOptionsShape,
  signal: z.instanceof(AbortSignal).optional(),
};
const optionsSchema = z.strictObject(subscribeOptionsShape);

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
  readonly #ahead: ReadAhead<Batch>;
  readonly #unwatch: Cancel | undefined;
  #from: From;
  #closed = false;

  /** @internal */
  constructor(link: Link, queue: string, payloads: PayloadCheck | undefined, options: unknown) {
    this.#link = link;
    this.#queue = queue;
    this.#payloads = payloads;
    this.#ahead = new ReadAhead(link, queue);
    this.#options = check(optionsSchema, options, 'options');
    this.#filter = filterOf(this.#options);
    const { from = 'start', signal } = this.#options;
    this.#from = from;
    checkFilter(link.queue(queue), this.#filter);
    if (signal?.aborted) this.#closed = true;
    else this.#unwatch = link.watch(signal, () => void this.close());
    // The end is where it is now, not where it is at the first poll. That one reports a failure.
    if (from === 'end') this.#turns.take(() => this.#findEnd()).catch(() => undefined);
  }

  /** One request. It may return no messages, after the queue's `poll_batch_timeout`. */
  poll(): Promise<Batch<Payload>> {
    const inTime = !this.#closed;
    return this.#turns.take(() => {
      const cursor = inTime && this.#closed ? this.#cursor() : undefined;
      return cursor ? Promise.resolve({ messages: [], cursor }) : this.#poll(false);
    });
  }

  /** Ending the iterator while it waits for a batch closes the subscription. */
  [Symbol.asyncIterator](): AsyncGenerator<Batch<Payload>, void> {
    const loop = { waiting: false };
    return interruptible(this.#batches(loop), () => {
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

  #cursor(): string | undefined {
    const from = this.#from;
    return from instanceof Date || from === 'start' || from === 'end' ? undefined : from;
  }

  async *#batches(loop: { waiting: boolean }): AsyncGenerator<Batch<Payload>, void> {
    while (!this.#ended()) {
      let batch: Batch<Payload> | undefined;
      loop.waiting = true;
      try {
        batch = await this.#turns.take(() => this.#poll(true));
      } catch (error) {
        if (!this.#ended() && !this.#link.outlasts(error)) throw error;
      } finally {
        loop.waiting = false;
      }
      if (batch?.messages.length && !this.#closed) yield batch;
    }
  }

  async #findEnd(): Promise<void> {
    const request = { type: 'findEnd', queue: this.#queue, reader: this.#reader } as const;
    this.#from = (await this.#link.ask('router', request)).cursor;
  }

  async #poll(patient: boolean): Promise<Batch<Payload>> {
    if (this.#closed) throw closedError('The subscription');
    this.#link.checkOpen();
    const batch = this.#ahead.take() ?? (await this.#request(patient));
    for (const message of this.#payloads ? batch.messages : []) {
      const failure = this.#payloads!.parse(message);
      if (!failure) continue;
      this.#ahead.drop();
      throw failure;
    }
    this.#from = batch.cursor;
    return batch as Batch<Payload>;
  }

  async #request(patient: boolean): Promise<Batch> {
    const { minBatch, maxBatch } = this.#options;
    const polled = await this.#link.askAgainAfterCrash('router', {
      type: 'poll',
      queue: this.#queue,
      from: this.#from,
      filter: this.#filter,
      minBatch,
      maxBatch,
      reader: this.#reader,
      patient,
      batches: this.#ahead.plan(),
    });
    const { messages, cursor, cursors = [], batchSize = 0 } = polled;
    const batches = cursors.map((cursor, index) => ({
      messages: messages.slice(index * batchSize, (index + 1) * batchSize),
      cursor,
    }));
    const rest = cursors.length > 0 ? messages.slice(cursors.length * batchSize) : messages;
    batches.push({ messages: rest, cursor });
    return this.#ahead.receive(batches, messages.length, batchSize);
  }
}
