import { isUtf8 } from 'node:buffer';
import { MAX_BATCH_MESSAGES, MAX_READ_AHEAD_BATCHES } from '../../../protocols/limits.js';
import { filterOf, type From, type Message } from '../../../protocols/messages.js';
import type { Polled } from '../../../protocols/router.js';
import { printable, quote } from '../../../protocols/text.js';
import { newReaderKey } from '../../api/link.js';
import { QueueEnd } from '../../api/queue-end.js';
import { Exit, Failure } from '../failure.js';
import { jsonMessage } from '../../json/stringify.js';
import { toJson } from '../json-line.js';
import type { PlaceOptions } from '../place.js';
import { openSession } from '../session.js';
import { untilStopped } from '../signals.js';
import { remark, stderr, stdout } from '../terminal.js';

const NEWLINE = Buffer.from('\n');
/** V8 maps new pages for each string of over 128 KiB. */
const PRINTED_AT_ONCE = 200;

interface Options extends PlaceOptions {
  readonly from?: From;
  readonly follow: boolean;
  readonly count?: number;
  readonly routingKey?: string[];
  readonly shardingKey?: string[];
  readonly json?: boolean;
  readonly payloads?: boolean;
  readonly cursor?: boolean;
}

function showPayload({ payload }: Message): string {
  if (typeof payload === 'string') return printable(payload);
  if (!Buffer.isBuffer(payload)) return toJson(payload);
  return isUtf8(payload) ? printable(payload.toString()) : `base64:${payload.toString('base64')}`;
}

function showMessage(message: Message): string {
  const { timestamp, shard, id, routingKey, shardingKey, deduplicationKey, metadata } = message;
  const keys = { routing: routingKey, sharding: shardingKey, deduplication: deduplicationKey };
  const heading = [
    new Date(timestamp).toISOString(),
    `${printable(shard)}:${id}`,
    ...Object.entries(keys).flatMap(([name, key]) =>
      key === undefined ? [] : `${name}=${quote(key)}`,
    ),
    ...(metadata ? [`metadata=${toJson(metadata)}`] : []),
  ];
  return `${stdout.paint('dim', heading.join(' '))}  ${showPayload(message)}`;
}

function messageJson(message: Message): string {
  return toJson(jsonMessage(message));
}

/** Bytes stay as they are, and all else is text. */
function payloadLine({ payload }: Message): Buffer | string {
  return Buffer.isBuffer(payload) || typeof payload === 'string' ? payload : toJson(payload);
}

function print(messages: readonly Message[], { json, payloads }: Options): Promise<void> {
  if (payloads && !process.stdout.isTTY) {
    const lines = messages.map(payloadLine);
    if (lines.every((line) => typeof line === 'string')) return stdout.print(lines);
    return stdout.write(Buffer.concat(lines.flatMap((line) => [Buffer.from(line), NEWLINE])));
  }
  return stdout.print(messages.map(json ? messageJson : payloads ? showPayload : showMessage));
}

export async function run(queue: string, options: Options): Promise<void> {
  const { follow, routingKey, shardingKey } = options;
  let from = options.from ?? (follow ? 'end' : 'start');
  let cursor: string | undefined;
  if (!follow && from === 'end') {
    throw new Failure(Exit.usage, '--from end with --no-follow has nothing to print.');
  }
  await using session = await openSession(options, { lasting: follow || stdout.piped });
  const { link } = session.client;
  const reader = newReaderKey();
  const filter = filterOf({ routingKey, shardingKey });
  const request = {
    type: 'poll',
    queue,
    filter,
    reader,
    minBatch: 1,
    patient: follow,
    atOnce: !follow,
  } as const;
  let end: QueueEnd | undefined;
  const findEnd = { type: 'findEnd', queue } as const;
  const poll = async (from: From, left: number, batchSize = left): Promise<Polled> => {
    const maxBatch = Math.min(left, MAX_BATCH_MESSAGES);
    // All of them are printed at once, so none waits as a subscription's batches do.
    const batches = left > MAX_READ_AHEAD_BATCHES * batchSize ? MAX_READ_AHEAD_BATCHES : 1;
    try {
      const stretch = { from, maxBatch, batches, endIds: end?.ids };
      return await link.askAgainAfterCrash('router', { ...request, ...stretch });
    } catch (error) {
      if (follow && options.url && !link.closed && link.outlasts(error))
        return poll(from, left, batchSize);
      throw error;
    }
  };
  const read = async (stopped: AbortSignal): Promise<void> => {
    if (!follow) end = QueueEnd.of(link, queue, await link.ask('router', findEnd));
    if (from === 'end') {
      from = (await link.ask('router', findEnd)).cursor;
      remark('Waiting for new messages. --from start shows the stored ones too.');
    }
    let left = options.count ?? Infinity;
    for (let next: Promise<Polled> | undefined; !stopped.aborted;) {
      const batch: Polled = await (next ?? poll(from, left));
      const cut = end?.cut(batch);
      end = cut?.end;
      const { messages } = batch;
      left = cut?.last ? 0 : left - messages.length;
      from = batch.cursor;
      // The next is read while this one is printed, and is not waited for after a stop.
      if (left > 0) (next = poll(from, left, batch.batchSize)).catch(() => undefined);
      for (let start = 0; start < messages.length; start += PRINTED_AT_ONCE)
        await print(messages.slice(start, start + PRINTED_AT_ONCE), options);
      cursor = (cut ?? batch).cursor;
      if (left === 0) return;
    }
  };
  try {
    // A script must not take part of the queue for all of it.
    if ((await untilStopped(session, read)) && !follow) process.exitCode = Exit.interrupted;
  } finally {
    if (options.cursor && cursor) await stderr.print([cursor]);
  }
}
