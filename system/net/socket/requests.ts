/** Checks requests as network input, whatever `validation_enabled` says. */
import { z } from 'zod';
import { invalidRequest, verify } from '../../../protocols/check.js';
import { MAX_BATCH_MESSAGES } from '../../../protocols/limits.js';
import { type BatchItem, readOptionsShape } from '../../../protocols/messages.js';
import { unpackContent } from './content.js';
import type { WireRequest } from './events.js';

const bytes = z.instanceof(Uint8Array);
const key = z.string().optional();
const queue = z.string();
const group = z.string();

const itemSchema = z.strictObject({
  payload: z.union([z.string(), bytes, z.strictObject({ value: bytes })]),
  routingKey: key,
  deduplicationKey: key,
  metadata: z.array(z.tuple([z.string(), z.string()])).optional(),
});

const batchSchema = z.strictObject({ messages: z.array(itemSchema).min(1), shardingKey: key });

const requestSchema = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('listQueues') }),
  z.strictObject({
    type: z.literal('publish'),
    queue,
    batches: z.array(batchSchema).max(MAX_BATCH_MESSAGES),
  }),
  z.strictObject({ type: z.literal('poll'), queue, wait: z.boolean(), ...readOptionsShape }),
  z.strictObject({ type: z.literal('stats'), queue }),
  z.strictObject({ type: z.literal('seek'), queue, group, to: readOptionsShape.from.unwrap() }),
  z.strictObject({ type: z.literal('deleteGroup'), queue, group }),
  z.strictObject({ type: z.literal('redrive'), queue, group, deadLetter: z.string() }),
  z.strictObject({ type: z.literal('dump') }),
  z.strictObject({ type: z.literal('trace'), path: z.string().optional() }),
  z.strictObject({ type: z.literal('readTrace') }),
  z.strictObject({ type: z.literal('backup'), directory: z.string() }),
]);

/** What a frame needs for a reply to be possible. */
export const envelopeSchema = z.looseObject({ requestId: z.union([z.int(), z.string().max(64)]) });

export function readRequest(event: unknown): WireRequest {
  verify(requestSchema, event, 'event');
  const request = event as z.output<typeof requestSchema>;
  if (request.type !== 'publish') return request;
  try {
    const batches = request.batches.map(({ messages, shardingKey }) => ({
      messages: messages.map(unpackContent<BatchItem>),
      shardingKey,
    }));
    return { ...request, batches };
  } catch {
    throw invalidRequest('event', "a payload's value is not MessagePack");
  }
}
