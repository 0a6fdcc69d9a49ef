import type { Topology } from '../../config/topology.js';
import { findQueue } from '../../config/topology.js';
import { Arena } from '../../protocols/arena.js';
import { bucketOfKey } from '../../protocols/buckets.js';
import { invalidRequest, verify } from '../../protocols/check.js';
import { type Draft, keyBytes, type Publication, toDraft } from '../../protocols/drafts.js';
import { SpillwayError } from '../../protocols/errors.js';
import {
  MAX_BATCH_BYTES,
  MAX_BATCH_MESSAGES,
  MAX_IN_FLIGHT_MESSAGES,
  MIN_IN_FLIGHT_BYTES,
} from '../../protocols/limits.js';
import type { Account, Allocator } from '../../protocols/memory.js';
import { type BatchItem, batchItemsSchema, type NewMessage } from '../../protocols/messages.js';
import { newMessageSchema } from '../../protocols/messages.js';
import { formatBytes } from '../../protocols/text.js';

/** What an unacknowledged message takes on the heap besides its content. */
const MESSAGE_HEAP_BYTES = 300;

/**
 * Where every publish enters, from a handle or as a raw event. It checks and captures the messages,
 * and bounds those that are not yet acknowledged.
 */
export class PublishGate {
  readonly #account: Account;
  readonly #arena = new Arena();
  #messages = 0;
  #bytes = 0;
  /** Once one publish is refused, so are all until there is room: none overtakes it, none is copied. */
  #overloaded: SpillwayError | undefined;

  constructor(
    private readonly topology: () => Topology,
    private readonly allocator: Allocator,
  ) {
    this.#account = allocator.open('publishes in flight');
  }

  admitOne(queue: string, message: NewMessage): Publication {
    if (this.topology().settings.features.validation) verify(newMessageSchema, message, 'message');
    return this.#admit(queue, [message], (message as NewMessage | undefined)?.shardingKey);
  }

  admitBatch(
    queue: string,
    items: readonly BatchItem[],
    shardingKey: string | undefined,
    audience?: string,
  ): Publication {
    if (!Array.isArray(items)) throw invalidRequest('batch', 'expected an array of messages');
    if (items.length > MAX_BATCH_MESSAGES) throw batchTooLarge(`${MAX_BATCH_MESSAGES} messages`);
    // Dropping it in silence would break the order of its key, so this holds without validation.
    const keyed = items.findIndex((item?: NewMessage) => item?.shardingKey !== undefined);
    if (keyed >= 0) {
      const advice =
        'a batch has one, beside its messages: publishBatch(messages, { shardingKey })';
      throw invalidRequest('batch', `[${keyed}].shardingKey: ${advice}`);
    }
    if (this.topology().settings.features.validation) verify(batchItemsSchema, items, 'batch');
    return this.#admit(queue, items, shardingKey, audience);
  }

  /** These publications have been answered. */
  release(publications: readonly Publication[]): void {
    let messages = 0;
    let bytes = 0;
    for (const { drafts, sizeBytes } of publications) {
      messages += drafts.length;
      bytes += sizeBytes;
    }
    this.#count(-messages, -bytes);
    this.#overloaded = undefined;
    if (this.#messages === 0) this.#arena.reset();
  }

  #admit(
    queue: string,
    items: readonly BatchItem[],
    shardingKey: string | undefined,
    audience?: string,
  ): Publication {
    const topology = this.topology();
    const { maxMessageBytes } = findQueue(topology, queue).settings;
    if (this.#overloaded) throw this.#overloaded;
    const shardingKeyBytes = keyBytes(shardingKey, 'shardingKey');
    const drafts = new Array<Draft>(items.length);
    let sizeBytes = 0;
    let keyed = false;
    for (let index = 0; index < items.length; index++) {
      const draft = toDraft(
        items[index]!,
        shardingKey,
        shardingKeyBytes,
        maxMessageBytes,
        this.#arena,
      );
      drafts[index] = draft;
      keyed ||= draft.deduplicationKey !== undefined && audience === undefined;
      sizeBytes += draft.sizeBytes;
      if (sizeBytes > MAX_BATCH_BYTES) throw batchTooLarge(formatBytes(MAX_BATCH_BYTES));
    }
    this.#checkRoom(drafts.length, sizeBytes);
    this.#count(drafts.length, sizeBytes);
    const { bucketCount } = topology.settings.layout;
    const bucket = shardingKey === undefined ? 0 : bucketOfKey(shardingKey, bucketCount);
    return { drafts, sizeBytes, bucket, keyed, audience };
  }

  #checkRoom(messages: number, bytes: number): void {
    const maxBytes = Math.max(MIN_IN_FLIGHT_BYTES, this.allocator.limitBytes / 2);
    const fits =
      this.#messages + messages <= MAX_IN_FLIGHT_MESSAGES && this.#bytes + bytes <= maxBytes;
    if (fits || this.#messages === 0) return;
    throw (this.#overloaded = new SpillwayError(
      'OVERLOADED',
      `${this.#messages} messages of ${formatBytes(this.#bytes)} wait to be stored, and the limits ` +
        `are ${MAX_IN_FLIGHT_MESSAGES} and ${formatBytes(maxBytes)}. Await some publishes first.`,
    ));
  }

  #count(messages: number, bytes: number): void {
    this.#messages += messages;
    this.#bytes += bytes;
    this.#account.add(bytes + messages * MESSAGE_HEAP_BYTES);
  }
}

function batchTooLarge(limit: string): SpillwayError {
  return new SpillwayError('TOO_LARGE', `A batch may have ${limit}. Split it.`);
}
