import { setTimeout as delay } from 'node:timers/promises';
import { type ErrorCode, expected } from '../../../protocols/errors.js';
import { MAX_BUNDLE_MESSAGES } from '../../../protocols/limits.js';
import type { BatchItem, PublishResult } from '../../../protocols/messages.js';
import { printable } from '../../../protocols/text.js';
import type { Client } from '../../api/client.js';
import { stdout } from '../terminal.js';
import { type KeyedBatch, publishInOrder } from './in-order.js';
import { BadLine } from './lines.js';
import type { Entry } from './parser.js';

/** Refusals that one message of a batch can cause. */
const OF_ONE_MESSAGE = new Set<ErrorCode>([
  'INVALID_REQUEST',
  'TOO_LARGE',
  'DUPLICATE',
  'PAYLOAD_MISMATCH',
  'QUEUE_FULL',
]);
const OVERLOAD_PAUSE_MS = 20;
const OVERLOAD_ATTEMPTS = 500;

/** Neighbours with one sharding key make one batch. */
function batchesOf(entries: readonly Entry[]): KeyedBatch[] {
  const batches: { messages: BatchItem[]; shardingKey: string | undefined }[] = [];
  for (const { item, shardingKey } of entries) {
    const last = batches.at(-1);
    if (last && last.shardingKey === shardingKey) last.messages.push(item);
    else batches.push({ messages: [item], shardingKey });
  }
  return batches;
}

/** Stores entries in their order, so that those before a refused one are stored and no others. */
export class Sender {
  count = 0;
  duplicates = 0;
  /** Of the last entry that was stored, and of the last that was sent. */
  lastLine = 0;
  lastSentLine = 0;

  constructor(
    private readonly client: Client,
    private readonly queue: string,
    private readonly printsIds: boolean,
    private readonly interrupted: AbortSignal,
  ) {}

  /** A refused batch is sent again in halves, down to the one line that is the cause. */
  async send(entries: readonly Entry[]): Promise<void> {
    const countBefore = this.count;
    let most = MAX_BUNDLE_MESSAGES;
    let overloads = 0;
    for (let next = 0; next < entries.length; next = this.count - countBefore) {
      if (this.interrupted.aborted) throw new DOMException('Interrupted.', 'AbortError');
      const slice = entries.slice(next, next + most);
      try {
        await this.#store(slice);
        overloads = 0;
      } catch (error) {
        const { code } = expected(error);
        if (code === 'OVERLOADED' && ++overloads < OVERLOAD_ATTEMPTS)
          await delay(OVERLOAD_PAUSE_MS);
        else if (OF_ONE_MESSAGE.has(code) && slice.length > 1) most = Math.ceil(slice.length / 2);
        else throw new BadLine(entries[this.count - countBefore]!.line, code, { cause: error });
      }
    }
  }

  async #store(entries: readonly Entry[]): Promise<void> {
    this.lastSentLine = entries.at(-1)!.line;
    const { stored, refusal } = await publishInOrder(this.client, this.queue, batchesOf(entries));
    this.count += stored.length;
    this.duplicates += stored.filter(({ duplicate }) => duplicate).length;
    this.lastLine = entries[stored.length - 1]?.line ?? this.lastLine;
    if (this.printsIds) await stdout.print(stored.map(describeId));
    if (refusal) throw refusal;
  }
}

function describeId({ shard, id, duplicate }: PublishResult): string {
  return `${printable(shard)}:${id}${duplicate ? ' duplicate' : ''}`;
}
