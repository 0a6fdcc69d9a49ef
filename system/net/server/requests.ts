/** Checks requests as network input, whatever `validation_enabled` says. */
import { z } from 'zod';
import { countSchema as count, listOf, nameSchema, verify } from '../../../protocols/check.js';
import type { Addressed, Addressee } from '../../../protocols/gateway.js';
import { groupOptionsShape, offsetSchema } from '../../../protocols/groups.js';
import {
  MAX_BATCH_MESSAGES,
  MAX_ERROR_LENGTH,
  MAX_READ_AHEAD_BATCHES,
  MAX_SHARDS,
  MAX_SIFTED_MESSAGES,
} from '../../../protocols/limits.js';
import { filterKeysSchema, filterOf, readOptionsShape } from '../../../protocols/messages.js';
import { invalidRequest } from '../../../protocols/errors.js';
import type { ShardRequest } from '../../cluster/node-events.js';
import type { NodeAddressed } from '../../cluster/node-visit.js';
import type { BodyReader } from '../wire/frame.js';
import { packedPublicationsSchema, unpackPublications } from '../wire/publications.js';
import { ShortForm, shortText, type StoreReading } from '../wire/short-forms.js';
import { unpackCommit, unpackStore } from '../wire/short-forms.js';

const counts = listOf(count).max(10 * MAX_BATCH_MESSAGES);
const queue = z.string();
const group = nameSchema;
const member = shortText;
const patient = z.boolean().optional();
const batches = count.min(1).max(MAX_READ_AHEAD_BATCHES).optional();
const reader = count;
const error = z.string().max(MAX_ERROR_LENGTH);
const place = { member, partition: count, epoch: count };
const { from, minBatch, maxBatch } = readOptionsShape;

function event<const Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape, z.core.$strict> {
  return z.strictObject({ type: z.literal(type), ...shape });
}

const routerSchema = z.discriminatedUnion('type', [
  event('poll', {
    ...{ queue, from, minBatch, maxBatch, reader, patient, batches },
    atOnce: z.boolean().optional(),
    endIds: listOf(count.nullable()).max(MAX_SHARDS).optional(),
    filter: z.strictObject({ routingKeys: filterKeysSchema, shardingKeys: filterKeysSchema }),
  }),
  event('cancel', { reader }),
  event('findEnd', { queue, reader: reader.optional() }),
  event('stats', { queue }),
  event('purge', { queue }),
]);

const trouble = z.strictObject({
  ...{ partition: count, id: count, attempts: count },
  ...{ error, forever: z.boolean() },
  refusal: shortText.optional(),
});
const report = z.strictObject({ troubles: listOf(trouble).max(100), runningMs: z.number() });

const orchestratorSchema = z.discriminatedUnion('type', [
  event('poll', { member, patient, batches, skip: counts.optional() }),
  event('sync', { member, report: report.optional() }),
  event('join', {
    ...{ queue, group, ...groupOptionsShape, reader: reader.optional() },
    ...{ pipelined: z.boolean().optional(), lineage: shortText.optional() },
    deadLetter: queue.optional(),
  }),
  event('leave', { member }),
  event('interrupt', { member }),
  event('unread', { member, from: listOf(offsetSchema) }),
  event('release', place),
  event('reread', { ...place, id: count }),
  event('sift', { member, places: listOf(z.tuple([count, count])).max(MAX_SIFTED_MESSAGES) }),
  event('bury', { ...place, id: count, deadLetter: queue, attempts: count, error }),
  event('seek', { queue, group, to: from.unwrap() }),
  event('deleteGroup', { queue, group }),
  event('redrive', { queue, group, deadLetter: queue }),
]);

const systemSchema = z.discriminatedUnion('type', [
  event('dump', {}),
  event('trace', { path: z.string().optional() }),
  event('readTrace', {}),
  event('backup', { directory: z.string().min(1) }),
  event('deleteQueue', { queue }),
]);

const SCHEMAS: Record<Addressee, z.ZodType> = {
  router: routerSchema,
  orchestrator: orchestratorSchema,
  system: systemSchema,
};

/** What a frame needs for a reply to be possible. */
export function isEnvelope(head: unknown): head is [id: number, to: unknown, request: unknown] {
  return Array.isArray(head) && head.length === 3 && Number.isSafeInteger(head[0]) && head[0] > 0;
}

/** A node has this release's code and all rights, so only what finds the shard is checked. */
const shardSchema = z.looseObject({
  type: z.enum([
    'append',
    'scan',
    'survey',
    'locate',
    'sift',
    'record',
    'listGroups',
    'measure',
    'purge',
    'shed',
  ]),
  queue,
  shard: count,
  publications: packedPublicationsSchema.optional(),
});

const nodeSchema = z.discriminatedUnion('type', [
  shardSchema,
  event('gauge', { queues: listOf(queue), shard: count }),
]);

export interface Reading extends StoreReading {
  readonly isNode: boolean;
}

export function readRequest(
  to: unknown,
  given: unknown,
  body: BodyReader,
  reading: Reading,
): NodeAddressed {
  if (to === ShortForm.store) return { to: 'router', request: unpackStore(given, body, reading) };
  if (to === ShortForm.commit) return { to: 'orchestrator', request: unpackCommit(given) };
  if (reading.isNode && to === 'shard') {
    verify(nodeSchema, given, 'event');
    const request = given as z.output<typeof nodeSchema>;
    if (request.type === 'gauge') return { to, request };
    const publications =
      request.publications && unpackPublications(request.publications, body, reading.bucketOf);
    return { to, request: { ...request, publications } as unknown as ShardRequest };
  }
  if (typeof to !== 'string' || !Object.hasOwn(SCHEMAS, to))
    throw invalidRequest('event', 'it is for nobody who can be reached');
  verify(SCHEMAS[to as Addressee], given, 'event');
  const request = given as z.output<typeof routerSchema>;
  if (to !== 'router' || request.type !== 'poll') return { to, request } as Addressed;
  const { routingKeys: routingKey, shardingKeys: shardingKey } = request.filter;
  return { to, request: { ...request, filter: filterOf({ routingKey, shardingKey }) } };
}
