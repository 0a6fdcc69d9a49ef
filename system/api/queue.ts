import { z } from 'zod';
import { check } from '../../protocols/check.js';
import type { Publication } from '../../protocols/drafts.js';
import { closedError, invalidRequest, SpillwayError } from '../../protocols/errors.js';
import { type BatchItem, batchOptionsSchema } from '../../protocols/messages.js';
import type { NewMessage, PublishResult } from '../../protocols/messages.js';
import type { QueueStats } from '../../protocols/router.js';
import type { ConsumeOptions, Handler } from './groups/consume-options.js';
import { Group } from './groups/group.js';
import { GroupMember } from './groups/member.js';
import type { JoinOptions } from './groups/options.js';
import { Worker } from './groups/worker.js';
import type { Link } from './link.js';
import { PayloadCheck, type PayloadSchema, payloadSchemaSchema } from './payload-schema.js';
import { type SubscribeOptions, Subscription } from './subscription.js';

export interface QueueOptions<Output, Input> {
  /** Checks each payload as it is published and as it is read, and gives the handle its types. */
  readonly schema?: PayloadSchema<Output, Input> | undefined;
}

const queueOptionsSchema = z.strictObject({ schema: payloadSchemaSchema.optional() });

export interface BatchOptions {
  /** Of every message in the batch. */
  readonly shardingKey?: string | undefined;
}

/** A handle on one queue. It holds no state, so any number of them may exist. */
export class Queue<Output = unknown, Input = Output> {
  readonly name: string;
  readonly #link: Link;
  readonly #payloads: PayloadCheck | undefined;

  /** @internal */
  constructor(link: Link, name: string, payloads: PayloadCheck | undefined) {
    this.name = name;
    this.#link = link;
    this.#payloads = payloads;
  }

  /** Resolves once the message is as durable as `wal.mode` says. The payload is copied at the call. */
  publish(message: NewMessage<Input>): Promise<PublishResult>;
  publish(message: NewMessage<Input>, stray?: unknown): Promise<PublishResult> {
    const link = this.#link;
    try {
      link.checkOpen();
      // `map` passes an index, but an object holds keys that would be dropped in silence.
      if (typeof stray === 'object')
        throw invalidRequest(
          'message',
          'its keys go beside its payload: publish({ payload, shardingKey })',
        );
      const publication = link.here.gate.admitOne(link.queue(this.name), message);
      if (this.#payloads) this.#checkPayloads(publication, message);
      return link.outbox.addOne(this.name, publication);
    } catch (error) {
      return this.#refuse(error);
    }
  }

  /** Stores all of the messages, on one shard, or none. At most 100,000 messages and 256 MiB. */
  publishBatch(
    messages: readonly BatchItem<Input>[],
    options?: BatchOptions,
  ): Promise<PublishResult[]> {
    const link = this.#link;
    try {
      link.checkOpen();
      if (options !== undefined) check(batchOptionsSchema, options, 'options');
      const queue = link.queue(this.name);
      const publication = link.here.gate.admitBatch(queue, messages, options?.shardingKey);
      if (this.#payloads) this.#checkPayloads(publication, messages);
      return link.outbox.addBatch(this.name, publication);
    } catch (error) {
      return this.#refuse(error);
    }
  }

  subscribe(options?: SubscribeOptions): Subscription<Output>;
  subscribe(options: SubscribeOptions = {}, stray?: unknown): Subscription<Output> {
    this.#link.checkOpen();
    if (typeof stray === 'function')
      throw invalidRequest('call', 'subscribe takes no callback; iterate over it, or use consume');
    return new Subscription(this.#link, this.name, this.#payloads, options);
  }

  /** Joins a group, which it creates if need be. Its members share the partitions and the cursors. */
  joinGroup(group: string, options: JoinOptions = {}): GroupMember<Output> {
    this.#link.checkOpen();
    return new GroupMember(this.#link, this.name, group, this.#payloads, options);
  }

  /** Joins a group and calls `handler` for each message, at least once and each key in order. */
  consume(group: string, handler: Handler<Output>, options: ConsumeOptions = {}): Worker {
    if (this.#link.closing) throw closedError();
    return new Worker(
      this.#link,
      this.name,
      group,
      this.#payloads,
      handler as Handler<unknown>,
      options,
    );
  }

  group(name: string): Group {
    return new Group(this.#link, this.name, name);
  }

  /** Exact figures for what is retained, over all shards. */
  async stats(): Promise<QueueStats> {
    return (await this.#link.ask('router', { type: 'stats', queue: this.name })).stats;
  }

  /** Deletes every message, and with them their deduplication keys. The queue and its groups stay. */
  purge(): Promise<void> {
    return this.#link.purging(this.#link.ask('router', { type: 'purge', queue: this.name }));
  }

  /** They have been copied, so a schema that changes its input does not change what is stored. */
  #checkPayloads(publication: Publication, given: BatchItem | readonly BatchItem[]): void {
    const batch = Array.isArray(given) ? (given as readonly BatchItem[]) : undefined;
    try {
      publication.drafts.forEach(({ payloadBytes }, index) => {
        const { payload } = batch ? batch[index]! : (given as BatchItem);
        this.#payloads!.checkOutgoing(payload, payloadBytes, batch && index);
      });
    } catch (error) {
      this.#link.here.gate.release([publication]);
      throw error;
    }
  }

  #refuse(error: unknown): Promise<never> {
    if (error instanceof SpillwayError) this.#link.here.countRefusedPublish(error.code);
    return Promise.reject(error as Error);
  }
}

/** @internal */
export function openQueue<Output, Input>(
  link: Link,
  name: string,
  options: QueueOptions<Output, Input>,
): Queue<Output, Input> {
  link.checkOpen();
  link.queue(name);
  const { schema } = check(queueOptionsSchema, options, 'options');
  return new Queue(link, name, schema && new PayloadCheck(schema));
}
