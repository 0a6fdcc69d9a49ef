/** Publications on the wire. The reading end takes nothing on trust, and copies no payload. */
import { z } from 'zod';
import { countSchema as count } from '../../../protocols/check.js';
import { checkBatch, Draft, encodeMetadata, fieldBytesOf } from '../../../protocols/drafts.js';
import { keyBytes, PayloadKind, Publication } from '../../../protocols/drafts.js';
import { invalidRequest } from '../../../protocols/errors.js';
import { MAX_BATCH_MESSAGES, MAX_BUNDLE_MESSAGES } from '../../../protocols/limits.js';
import { MAX_METADATA_BYTES } from '../../../protocols/limits.js';
import { Column, type ColumnBytes, readColumn } from './column.js';
import { type BodyReader, type BodyWriter, NUMBER_BYTES } from './frame.js';

/** A payload's size and kind make one number. */
export const KINDS = 4;

const MOST_MESSAGES = MAX_BUNDLE_MESSAGES + MAX_BATCH_MESSAGES;
const column = count.optional();

export const packedPublicationsSchema = z.tuple([
  count.max(MOST_MESSAGES),
  count.max(MOST_MESSAGES),
  ...([column, column, column, column, column] as const),
]);

/**
 * The body has the columns, a u32 for each publication with its number of messages, one for each
 * message with its payload's size and kind, and then the payloads.
 */
export type PackedPublications = readonly [
  publications: number,
  messages: number,
  shardingKeys?: ColumnBytes,
  audiences?: ColumnBytes,
  routingKeys?: ColumnBytes,
  deduplicationKeys?: ColumnBytes,
  metadata?: ColumnBytes,
];

export function packPublications(
  publications: readonly Publication[],
  body: BodyWriter,
): PackedPublications {
  let messages = 0;
  let bare = true;
  for (const { drafts, audience } of publications) {
    messages += drafts.length;
    bare &&= audience === undefined && drafts.every(isBare);
  }
  const columns = bare ? [] : packColumns(publications, messages, body);
  const table = body.addTable((publications.length + messages) * NUMBER_BYTES);
  let countAt = 0;
  let sizeAt = publications.length * NUMBER_BYTES;
  for (const { drafts } of publications) {
    table.setUint32(countAt, drafts.length, true);
    countAt += NUMBER_BYTES;
    for (const { kind, payload, payloadStart, payloadBytes } of drafts) {
      table.setUint32(sizeAt, payloadBytes * KINDS + kind, true);
      sizeAt += NUMBER_BYTES;
      body.addRange(payload, payloadStart, payloadStart + payloadBytes);
    }
  }
  return [publications.length, messages, ...(columns as [])];
}

function isBare({ routingKey, shardingKey, deduplicationKey, metadata }: Draft): boolean {
  return (routingKey ?? shardingKey ?? deduplicationKey ?? metadata) === undefined;
}

function packColumns(
  publications: readonly Publication[],
  messages: number,
  body: BodyWriter,
): ColumnBytes[] {
  const shardingKeys = new Column(publications.length);
  const audiences = new Column(publications.length);
  const routingKeys = new Column(messages);
  const deduplicationKeys = new Column(messages);
  const metadatas = new Column(messages);
  for (let index = 0, next = 0; index < publications.length; index++) {
    const { drafts, audience } = publications[index]!;
    shardingKeys.set(index, drafts[0]?.shardingKey);
    audiences.set(index, audience);
    for (const { routingKey, deduplicationKey, metadata } of drafts) {
      routingKeys.set(next, routingKey);
      deduplicationKeys.set(next, deduplicationKey);
      metadatas.set(next++, metadata);
    }
  }
  const columns = [shardingKeys, audiences, routingKeys, deduplicationKeys, metadatas];
  return columns.map((one) => one.addTo(body));
}

export function unpackPublications(
  packed: PackedPublications,
  body: BodyReader,
  bucketOf: (shardingKey: string) => number,
): Publication[] {
  const [publicationCount, messageCount] = packed;
  const shardingKeys = readColumn(body, publicationCount, packed[2]);
  const audiences = readColumn(body, publicationCount, packed[3]);
  const routingKeys = readColumn(body, messageCount, packed[4]);
  const deduplicationKeys = readColumn(body, messageCount, packed[5]);
  const metadatas = readColumn(body, messageCount, packed[6]);
  const { bytes } = body;
  const table = body.table((publicationCount + messageCount) * NUMBER_BYTES);
  const publications = new Array<Publication>(publicationCount);
  let next = 0;
  for (let index = 0; index < publicationCount; index++) {
    const messages = table.getUint32(index * NUMBER_BYTES, true);
    const shardingKey = shardingKeys?.[index];
    const audience = audiences?.[index];
    const shardingKeyBytes = keyBytes(shardingKey, 'shardingKey');
    if (next + messages > messageCount) throw mismatch();
    const drafts = new Array<Draft>(messages);
    let totalBytes = 0;
    let keyed = false;
    for (let place = 0; place < messages; place++, next++) {
      const sizeAndKind = table.getUint32((publicationCount + next) * NUMBER_BYTES, true);
      const kind = (sizeAndKind % KINDS) as PayloadKind;
      if (kind > PayloadKind.value) throw mismatch();
      const payloadBytes = (sizeAndKind - kind) / KINDS;
      const routingKey = routingKeys?.[next];
      const deduplicationKey = deduplicationKeys?.[next];
      const metadata = checkMetadata(metadatas?.[next]);
      const sizeBytes =
        payloadBytes + shardingKeyBytes + fieldBytesOf(routingKey, deduplicationKey, metadata);
      drafts[place] = new Draft(
        kind,
        bytes,
        body.take(payloadBytes),
        payloadBytes,
        routingKey,
        shardingKey,
        deduplicationKey,
        metadata,
        sizeBytes,
      );
      totalBytes += sizeBytes;
      keyed ||= deduplicationKey !== undefined && audience === undefined;
    }
    checkBatch(messages, totalBytes);
    const bucket = shardingKey === undefined ? 0 : bucketOf(shardingKey);
    publications[index] = new Publication(drafts, totalBytes, bucket, keyed, audience);
  }
  if (next < messageCount || !body.atEnd) throw mismatch();
  return publications;
}

function checkMetadata(json: string | undefined): string | undefined {
  if (json === undefined) return undefined;
  let parsed: unknown;
  try {
    if (json.length <= MAX_METADATA_BYTES) parsed = JSON.parse(json);
  } catch {
    // Refused below, like any other that is no map of strings.
  }
  return encodeMetadata(parsed);
}

function mismatch(): Error {
  return invalidRequest('event', 'its head does not describe its body');
}
