import type { z } from 'zod';
import { check } from '../../../protocols/check.js';
import { SpillwayError } from '../../../protocols/errors.js';
import { MAX_JSON_BODY_BYTES } from '../../../protocols/limits.js';
import type { BatchItem, PublishResult } from '../../../protocols/messages.js';
import { payloadOfJson } from '../../json/parse.js';
import { HttpMistake } from '../page/reply.js';
import type { Call } from './call.js';
import { ADD_JSON_TYPE, contentOf, decodeText, queryOf } from './input.js';
import * as schemas from './schemas.js';

const JSON_LIMIT = {
  maxBytes: MAX_JSON_BODY_BYTES,
  fix: 'Split the batch, or send a large message as a raw body.',
};

const MESSAGE_START =
  /^\s*\{\s*"(payload(Base64)?|(routing|sharding|deduplication)Key|metadata)"\s*:/;

function isLikeAMessage(text: string): boolean {
  const [, firstKey] = MESSAGE_START.exec(text) ?? [];
  if (firstKey !== 'metadata') return firstKey !== undefined;
  // Many other documents start so.
  try {
    const document = JSON.parse(text.trimStart()) as object;
    return 'payload' in document || 'payloadBase64' in document;
  } catch {
    return false;
  }
}

/** `fetch` calls any string text/plain, and the message would be stored as its own payload. */
function refuseMessage({ request }: Call, payload: string | Buffer): void {
  const asText = typeof payload === 'string' || /json/i.test(request.headers['content-type']!);
  if (!asText || !isLikeAMessage(payload.toString())) return;
  const problem = 'The body is declared as a raw payload, but looks like a message in JSON.';
  const raw = 'To store it as it is, use application/octet-stream.';
  throw new HttpMistake(415, `${problem} ${ADD_JSON_TYPE} ${raw}`);
}

interface Batch {
  readonly items: readonly BatchItem[];
  readonly shardingKey: string | undefined;
}

function toItem(given: z.output<typeof schemas.batchItem>, index?: number): BatchItem {
  const { routingKey, deduplicationKey, metadata } = given;
  const payload = payloadOfJson(given, 'body', index === undefined ? '' : `messages[${index}]: `);
  return { payload, routingKey, deduplicationKey, metadata };
}

async function readMessage(call: Call): Promise<Batch> {
  const content = contentOf(call.request);
  if (content === 'json') {
    const message = await call.json(schemas.newMessage, JSON_LIMIT);
    return { items: [toItem(message)], shardingKey: message.shardingKey };
  }
  if (content === 'none') {
    const raw = 'For a raw payload, use text/plain or application/octet-stream.';
    throw new HttpMistake(415, `The body has no type, or that of a form. ${ADD_JSON_TYPE} ${raw}`);
  }
  const { shardingKey, ...keys } = check(schemas.rawKeys, queryOf(call.request), 'query');
  const maxBytes = call.desk.queue(call.subject).maxMessageBytes;
  const body = await call.body({
    maxBytes,
    fix: "Split it, or raise the queue's max_message_size.",
  });
  const payload = content === 'text' ? decodeText(body) : body;
  refuseMessage(call, payload);
  return { items: [{ payload, ...keys }], shardingKey };
}

async function readBatch(call: Call): Promise<Batch> {
  const { messages, shardingKey } = await call.json(schemas.newBatch, JSON_LIMIT);
  return { items: messages.map(toItem), shardingKey };
}

async function store(call: Call, read: (call: Call) => Promise<Batch>): Promise<PublishResult[]> {
  const { desk, subject: queue } = call;
  await desk.tryPublishing(queue);
  try {
    const { items, shardingKey } = await read(call);
    // Not awaited here, so that the parsed body is let go while its copy waits for the disk.
    return desk.store(queue, desk.here.gate.admitBatch(desk.queue(queue), items, shardingKey));
  } catch (error) {
    if (error instanceof SpillwayError) desk.here.countRefusedPublish(error.code);
    throw error;
  }
}

export async function publish(call: Call): Promise<PublishResult> {
  return (await store(call, readMessage))[0]!;
}

export async function publishBatch(call: Call): Promise<{ results: PublishResult[] }> {
  return { results: await store(call, readBatch) };
}
