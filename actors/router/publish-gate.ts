import { Arena } from '../../protocols/arena.js';
import { verify } from '../../protocols/check.js';
import { checkBatch, type Draft, keyBytes, Publication, toDraft } from '../../protocols/drafts.js';
import { invalidRequest, kindOfError, SpillwayError } from '../../protocols/errors.js';
import type { QueueFacts } from '../../protocols/gateway.js';
import { MAX_IN_FLIGHT_MESSAGES, MIN_IN_FLIGHT_BYTES } from '../../protocols/limits.js';
import type { Account } from '../../protocols/memory.js';
import { type BatchItem, batchItemsSchema, type NewMessage } from '../../protocols/messages.js';
import { newMessageSchema } from '../../protocols/messages.js';
import { formatBytes } from '../../protocols/text.js';

/** What an unacknowledged message takes on the heap besides its content. */
const MESSAGE_HEAP_BYTES = 300;

function heldBytes(messages: number, bytes: number): number {
  return bytes + messages * MESSAGE_HEAP_BYTES;
}

/** To read the host's values can run its code. What that throws must not crash the Router. */
function refusalFor(cause: unknown): SpillwayError {
  if (cause instanceof SpillwayError) return cause;
  const problem = `Invalid message: reading it threw ${kindOfError(cause)}.`;
  const advice = 'Look for a getter or a Proxy that throws, or a buffer that was transferred.';
  return new SpillwayError('INVALID_REQUEST', `${problem} ${advice}`, { cause });
}

/** Each is asked at its use, since a reload may change the answer. */
export interface GateRules {
  validates(): boolean;
  /** The memory budget. */
  limitBytes(): number;
  bucketOf(shardingKey: string): number;
  /** For publishes that are in no order: one that takes less memory than this has twice the room. */
  readonly lightBytes?: number | undefined;
}

/**
 * Where every publish enters, from a handle or as a raw event. It checks and captures the messages,
 * and bounds those that are not yet acknowledged.
 */
export class PublishGate {
  readonly #arena = new Arena();
  #messages = 0;
  #bytes = 0;
  /** Once one publish is refused, so are all until there is room: none overtakes it, none is copied. */
  #overloaded: SpillwayError | undefined;

  constructor(
    private readonly rules: GateRules,
    private readonly account: Pick<Account, 'add'>,
  ) {}

  admitOne(queue: QueueFacts, message: NewMessage): Publication {
    try {
      if (this.rules.validates()) verify(newMessageSchema, message, 'message');
      return this.#admit(queue, [message], (message as NewMessage | undefined)?.shardingKey);
    } catch (error) {
      throw refusalFor(error);
    }
  }

  admitBatch(
    queue: QueueFacts,
    items: readonly BatchItem[],
    shardingKey: string | undefined,
    audience?: string,
  ): Publication {
    try {
      this.#checkItems(items);
      return this.#admit(queue, items, shardingKey, audience);
    } catch (error) {
      throw refusalFor(error);
    }
  }

  /** These publications have been answered. */
  release(publications: readonly Publication[]): void {
    let messages = 0;
    let bytes = 0;
    for (const { drafts, sizeBytes } of publications) {
      messages += drafts.length;
      bytes += sizeBytes;
      for (const { payload } of drafts) this.#arena.release(payload);
    }
    this.#count(-messages, -bytes);
    this.#overloaded = undefined;
    if (this.#messages === 0) this.#arena.reset();
  }

  #checkItems(items: readonly BatchItem[]): void {
    if (!Array.isArray(items)) throw invalidRequest('batch', 'expected an array of messages');
    checkBatch(items.length, 0);
    // Dropping it in silence would break the order of its key, so this holds without validation.
    const keyed = items.findIndex((item?: NewMessage) => item?.shardingKey !== undefined);
    if (keyed >= 0) {
      const advice =
        'a batch has one, beside its messages: publishBatch(messages, { shardingKey })';
      throw invalidRequest('batch', `[${keyed}].shardingKey: ${advice}`);
    }
    if (this.rules.validates()) verify(batchItemsSchema, items, 'batch');
  }

  #admit(
    queue: QueueFacts,
    items: readonly BatchItem[],
    shardingKey: string | undefined,
    audience?: string,
  ): Publication {
    const { maxMessageBytes } = queue;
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
      checkBatch(index, sizeBytes);
    }
    this.#checkRoom(drafts.length, sizeBytes);
    this.#count(drafts.length, sizeBytes);
    const bucket = shardingKey === undefined ? 0 : this.rules.bucketOf(shardingKey);
    return new Publication(drafts, sizeBytes, bucket, keyed, audience);
  }

  #checkRoom(messages: number, bytes: number): void {
    const maxBytes = Math.max(MIN_IN_FLIGHT_BYTES, this.rules.limitBytes() / 2);
    const { lightBytes = 0 } = this.rules;
    const room = heldBytes(messages, bytes) < lightBytes ? 2 : 1;
    const fits =
      this.#messages + messages <= room * MAX_IN_FLIGHT_MESSAGES &&
      this.#bytes + bytes <= room * maxBytes;
    if (fits || this.#messages === 0) return;
    const refusal = new SpillwayError(
      'OVERLOADED',
      `${this.#messages} messages of ${formatBytes(this.#bytes)} wait to be stored, and the limits ` +
        `are ${MAX_IN_FLIGHT_MESSAGES} and ${formatBytes(maxBytes)}. Await some publishes first.`,
    );
    if (lightBytes === 0) this.#overloaded = refusal;
    throw refusal;
  }

  #count(messages: number, bytes: number): void {
    this.#messages += messages;
    this.#bytes += bytes;
    this.account.add(heldBytes(messages, bytes));
  }
}
