/** The steps that queue trials are made of: publish, read and verify. */

import assert from 'node:assert/strict';
import { type Run, scaled } from '../harness/row.js';
import { loadQueueEngine, READ_BATCH } from '../queues/contender.js';
import type { Message, Queue, QueueEngine, QueueOptions, ReadNext } from '../queues/contender.js';
import { inParallel } from './callers.js';
import { randomKey } from './noise.js';
import { makePayloads, type Payloads } from './payloads.js';

export const MESSAGE_BYTES = 256;
const SAMPLE_MESSAGES = 10;

export interface Load extends QueueOptions {
  readonly engine: QueueEngine;
  /** Messages at scale 1. */
  readonly count: number;
  /** Default: 100. With 1, each message is published by itself. */
  readonly batchSize?: number;
  /** Default: 1. */
  readonly callers?: number;
  /** Messages cycle through this many routing keys. */
  readonly routingKeys?: number;
  readonly distinctShardingKeys?: boolean;
  /** What each deduplication key starts with. */
  readonly keyPrefix?: string;
  /** Reads ask for this many messages, in place of the default batch. */
  readonly maxBatch?: number;
}

export type PayloadCheck = 'resembles' | 'equals';

function isDuplicateError({ code, message }: NodeJS.ErrnoException): boolean {
  return /DUPLICATE|UNIQUE/.test(`${code} ${message}`);
}

export class Traffic {
  readonly count: number;
  readonly #load: Load;
  readonly #directory: string;
  readonly #sizeBytes: number;
  readonly #payloads: Payloads;
  /** Made ahead, since the contender that they are compared with makes none. */
  readonly #shardingKeys: readonly string[];

  constructor(load: Load, run: Run) {
    this.count = scaled(load.count, run, load.maxBatch ?? READ_BATCH);
    this.#load = load;
    this.#directory = run.directory;
    this.#sizeBytes = load.sizeBytes ?? MESSAGE_BYTES;
    this.#payloads = makePayloads(load.payloadKind ?? 'bytes', this.#sizeBytes);
    const length = load.distinctShardingKeys ? this.count : 0;
    this.#shardingKeys = Array.from({ length }, (_, index) => randomKey(index));
  }

  async withQueue<T>(use: (queue: Queue) => Promise<T>): Promise<T> {
    const { engine, callers = 1, concurrent = callers > 1 } = this.#load;
    const openQueue = await loadQueueEngine(engine);
    const queue = await openQueue(this.#directory, { ...this.#load, concurrent });
    try {
      return await use(queue);
    } finally {
      await queue.close();
    }
  }

  message(index: number): Message {
    const { deduplicates, distinctShardingKeys, routingKeys, keyPrefix = '' } = this.#load;
    const payload = this.#payloads.at(index);
    if (deduplicates) return { payload, deduplicationKey: keyPrefix + randomKey(index) };
    if (distinctShardingKeys) return { payload, shardingKey: this.#shardingKeys[index] };
    if (routingKeys) return { payload, routingKey: `topic-${index % routingKeys}` };
    return { payload };
  }

  /** Publishes `count` messages after the `storedBefore` that the queue has. */
  publish(queue: Queue, storedBefore = 0): Promise<void> {
    const { batchSize = 100, callers = 1 } = this.#load;
    if (batchSize === 1) {
      const publishOne = (index: number): Promise<unknown> =>
        queue.publish(this.message(storedBefore + index));
      return inParallel(callers, this.count, publishOne);
    }
    return inParallel(callers, Math.ceil(this.count / batchSize), (batch) => {
      const end = Math.min(this.count, (batch + 1) * batchSize);
      const messages: Message[] = [];
      for (let index = batch * batchSize; index < end; index++) {
        messages.push(this.message(storedBefore + index));
      }
      return queue.publishBatch(messages);
    });
  }

  /** Reads every message, and checks that each is the one published at that place. */
  readAll(queue: Queue, check: PayloadCheck = 'resembles'): Promise<void> {
    const { maxBatch } = this.#load;
    return this.#read(queue.reader(maxBatch ? { maxBatch } : {}), 0, 1, this.#payloads[check]);
  }

  /**
   * As `readAll`, beside a publisher. `more` resolves when that has stored something. With `first`,
   * it reads only that message's routing key, or its queue.
   */
  follow(queue: Queue, more: () => Promise<void>, first?: number): Promise<void> {
    const { routingKeys, queues = 1 } = this.#load;
    const share = routingKeys ? { routingKey: this.message(first!).routingKey } : { queue: first };
    const readNext = queue.reader(first === undefined ? {} : share);
    async function readSome(): Promise<readonly Message[]> {
      for (;;) {
        const published = more();
        const messages = await readNext();
        if (messages.length > 0) return messages;
        await published;
      }
    }
    return this.#read(readSome, first ?? 0, routingKeys ?? queues, this.#payloads.resembles);
  }

  /** Reads the routing key of the last message, so that the scan has to reach the end. */
  readOneRoutingKey(queue: Queue): Promise<void> {
    const { routingKeys = 1 } = this.#load;
    const first = (this.count - 1) % routingKeys;
    const readNext = queue.reader({ routingKey: this.message(first).routingKey });
    return this.#read(readNext, first, routingKeys, this.#payloads.resembles);
  }

  async #read(
    readNext: ReadNext,
    first: number,
    stride: number,
    isRight: Payloads['equals'],
  ): Promise<void> {
    let index = first;
    while (index < this.count) {
      const messages = await readNext();
      if (messages.length === 0) assert.fail(`the queue ends before message ${index}`);
      for (const { payload } of messages) {
        if (index >= this.count || !isRight(payload, index)) {
          assert.fail(`message ${index} is not the one published`);
        }
        index += stride;
      }
    }
  }

  /** Checks the totals, a sample of the payloads, and that deduplication really is on. */
  async verify(queue: Queue, expectedCount = this.count): Promise<void> {
    if (this.#load.deduplicates) {
      await assert.rejects(queue.publish(this.message(0)), isDuplicateError);
    }
    const { messages, bytes } = await queue.stored();
    assert.equal(messages, expectedCount, `${messages} messages stored of ${expectedCount}`);
    assert(bytes >= expectedCount * this.#sizeBytes, `only ${bytes} bytes stored`);
    const sample = await queue.reader({ maxBatch: SAMPLE_MESSAGES })();
    const intact = sample.every(({ payload }) => this.#payloads.includes(payload));
    assert(sample.length > 0 && intact, 'the first payloads did not come back as published');
  }
}
