/** The bodies of the API. They check each request, and the OpenAPI document is made from them. */
import { z } from 'zod';
import { countSchema as count, listOf, nameSchema } from '../../../protocols/check.js';
import { groupOptionsShape, offsetSchema } from '../../../protocols/groups.js';
import { MAX_BATCH_MESSAGES } from '../../../protocols/limits.js';
import { newMessageSchema, readOptionsShape } from '../../../protocols/messages.js';

/** Each stands in the document under its `id`. */
export const components = z.registry<{ id: string }>();

function named<Schema extends z.ZodType>(id: string, schema: Schema): Schema {
  components.add(schema, { id });
  return schema;
}

const { routingKey, shardingKey, deduplicationKey, metadata } = newMessageSchema.shape;
const content = {
  payload: z.unknown().optional().describe('Any JSON value. A message has this or payloadBase64.'),
  payloadBase64: z.base64().optional().describe('A payload of bytes.'),
  routingKey,
  deduplicationKey,
  metadata: metadata.meta({ type: 'object', additionalProperties: { type: 'string' } }),
};

export const batchItem = named('BatchItem', z.strictObject(content));
export const newMessage = named('NewMessage', z.strictObject({ ...content, shardingKey }));
export const newBatch = named(
  'NewBatch',
  z.strictObject({ messages: listOf(batchItem).max(MAX_BATCH_MESSAGES), shardingKey }),
);
export const rawKeys = z.strictObject({
  routingKey,
  shardingKey,
  // An unset variable in a script would make all messages duplicates of the first.
  deduplicationKey: deduplicationKey.refine(
    (key) => key !== '',
    'is empty. Leave it out, or fill it',
  ),
});

export const time = z.iso.datetime({ offset: true });
const from = z
  .string()
  .optional()
  .describe('"start" (the default), "end", a cursor, or a time such as "2030-01-01T00:00:00Z".');

export const poll = named('Poll', z.strictObject({ ...readOptionsShape, from }));
export const join = named(
  'Join',
  z.strictObject({ group: nameSchema, ...groupOptionsShape, from }),
);

const RECEIVED = "the `batch` of the last poll's reply that arrived, and 0 at first";
export const memberPoll = named(
  'MemberPoll',
  z.strictObject({
    received: z.int(`expected ${RECEIVED}`).nonnegative().describe(`This is ${RECEIVED}.`),
  }),
);

const offsets = listOf(named('Offset', offsetSchema.clone()));
export const commit = named('Commit', z.strictObject({ offsets }));
export const nothing = named('Nothing', z.strictObject({}));

// Replies. A later version may add keys to them.

export const published = named(
  'PublishResult',
  z.object({ id: count, shard: z.string(), duplicate: z.boolean() }),
);
export const batchPublished = named('BatchResults', z.object({ results: z.array(published) }));

const message = named(
  'Message',
  z.object({
    ...{ id: count, shard: z.string(), bucket: count },
    timestamp: z.number().describe('When it was stored, in ms since 1970.'),
    ...{ ...content, shardingKey },
  }),
);
const groupMessage = named('GroupMessage', message.extend({ partition: count }));

export const polled = named(
  'Polled',
  z.object({
    messages: z.array(message),
    cursor: z.string().describe("The next poll's `from`."),
  }),
);

const syncTimeoutMs = z
  .number()
  .describe('A member that makes no request for this long is evicted.');
export const joined = named('Joined', z.object({ member: z.string(), syncTimeoutMs }));
export const synced = named('Synced', z.object({ partitions: z.array(count), syncTimeoutMs }));
export const memberPolled = named(
  'MemberPolled',
  z.object({
    batch: count.describe("The next poll's `received`."),
    messages: z.array(groupMessage),
    offsets,
  }),
);
export const done = named('Done', z.object({}));

const groupStats = z.object({ lag: count, missed: count, partitions: z.array(count) });
export const stats = named(
  'QueueStats',
  z.object({ messages: count, bytes: count, groups: z.record(z.string(), groupStats) }),
);

export const queues = named(
  'Queues',
  z.object({
    queues: z.array(
      z.object({ name: z.string(), maxMessageBytes: count, deduplicationMode: z.string() }),
    ),
  }),
);

export const document = named('OpenApiDocument', z.looseObject({ openapi: z.string() }));

export const failure = named(
  'Failure',
  z.object({
    error: z.object({
      code: z.string().describe('Such as FENCED or OVERLOADED.'),
      message: z.string(),
      retryable: z
        .boolean()
        .describe('Whether the same request is safe to send again, and may succeed.'),
    }),
  }),
);
