import { setTimeout as delay } from 'node:timers/promises';
import { type ErrorCode, expected, SpillwayError } from '../../../protocols/errors.js';
import { MAX_BUNDLE_MESSAGES } from '../../../protocols/limits.js';
import type { BatchItem } from '../../../protocols/messages.js';
import { printable } from '../../../protocols/text.js';
import type { Answerer, StoredBatch, WireBatch } from '../../net/socket/events.js';
import { stdout } from '../terminal.js';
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
function batchesOf(entries: readonly Entry[]): WireBatch[] {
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
    private readonly session: Answerer,
    private readonly queue: string,
    private readonly printsIds: boolean,
  ) {}

  /** A refused batch is sent again in halves, down to the one line that is the cause. */
  async send(entries: readonly Entry[]): Promise<void> {
    const countBefore = this.count;
    let most = MAX_BUNDLE_MESSAGES;
    let overloads = 0;
    for (let next = 0; next < entries.length; next = this.count - countBefore) {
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
    const request = { type: 'publish', queue: this.queue, batches: batchesOf(entries) } as const;
    const { stored, refusal } = await this.session.ask(request);
    const count = stored.reduce((sum, { ids }) => sum + ids.length, 0);
    this.count += count;
    this.duplicates += stored.reduce((sum, { duplicates }) => sum + duplicates.length, 0);
    this.lastLine = entries[count - 1]?.line ?? this.lastLine;
    if (this.printsIds) await stdout.print(stored.flatMap(describeIds));
    if (refusal) throw new SpillwayError(refusal.code, refusal.message);
  }
}

function describeIds({ shard, ids, duplicates }: StoredBatch): string[] {
  const lines = ids.map((id) => `${printable(shard)}:${id}`);
  for (const index of duplicates) lines[index] += ' duplicate';
  return lines;
}
