/** Publications on the wire. The reading end takes nothing on trust, and copies no payload. */
import { z } from 'zod';
import { checkBatch, Draft, encodeMetadata, fieldBytesOf } from '../../../protocols/drafts.js';
import { keyBytes, PayloadKind, Publication } from '../../../protocols/drafts.js';
import { invalidRequest } from '../../../protocols/errors.js';
import { MAX_BATCH_MESSAGES, MAX_BUNDLE_MESSAGES } from '../../../protocols/limits.js';
import { MAX_METADATA_BYTES } from '../../../protocols/limits.js';
import type { BodyReader, BodyWriter, TextColumn } from './frame.js';

/** A payload's size and kind make one number. */
export const KINDS = 4;

const MOST_MESSAGES = MAX_BUNDLE_MESSAGES + MAX_BATCH_MESSAGES;
const count = z.int().nonnegative();
const column = z.tuple([z.array(z.int().min(-1)).max(MOST_MESSAGES), count]).optional();

export const packedPublicationsSchema = z.tuple([
  z.array(count).max(MOST_MESSAGES),
  z.array(count).max(MOST_MESSAGES),
  ...([column, column, column, column, column] as const),
]);

type Column = TextColumn | undefined;

export type PackedPublications = readonly [
  counts: readonly number[],
  payloads: readonly number[],
  shardingKeys?: Column,
  audiences?: Column,
  routingKeys?: Column,
  deduplicationKeys?: Column,
  metadata?: Column,
];

export function packPublications(
  publications: readonly Publication[],
  body: BodyWriter,
): PackedPublications {
  const drafts: Draft[] = [];
  for (const publication of publications) for (const one of publication.drafts) drafts.push(one);
  const columns = [
    body.addColumn(publications, (one) => one.drafts[0]?.shardingKey),
    body.addColumn(publications, ({ audience }) => audience),
    body.addColumn(drafts, ({ routingKey }) => routingKey),
    body.addColumn(drafts, ({ deduplicationKey }) => deduplicationKey),
    body.addColumn(drafts, ({ metadata }) => metadata),
  ] as const;
  const payloads = drafts.map(({ kind, payload, payloadStart, payloadBytes }) => {
    body.addRange(payload, payloadStart, payloadStart + payloadBytes);
    return payloadBytes * KINDS + kind;
  });
  return [publications.map((one) => one.drafts.length), payloads, ...columns];
}

export function unpackPublications(
  [counts, payloads, ...packed]: PackedPublications,
  body: BodyReader,
  bucketOf: (shardingKey: string) => number,
): Publication[] {
  const [shardingKeys, audiences, routingKeys, deduplicationKeys, metadatas] = packed.map((one) =>
    body.column(one),
  );
  let next = 0;
  const publications = counts.map((messages, index): Publication => {
    const shardingKey = shardingKeys?.[index];
    const audience = audiences?.[index];
    const shardingKeyBytes = keyBytes(shardingKey, 'shardingKey');
    if (next + messages > payloads.length) throw mismatch();
    const drafts = new Array<Draft>(messages);
    let totalBytes = 0;
    let keyed = false;
    for (let place = 0; place < messages; place++, next++) {
      const kind = (payloads[next]! % KINDS) as PayloadKind;
      if (kind > PayloadKind.value) throw mismatch();
      const payloadBytes = (payloads[next]! - kind) / KINDS;
      const routingKey = routingKeys?.[next];
      const deduplicationKey = deduplicationKeys?.[next];
      const metadata = checkMetadata(metadatas?.[next]);
      const sizeBytes =
        payloadBytes + shardingKeyBytes + fieldBytesOf(routingKey, deduplicationKey, metadata);
      drafts[place] = new Draft(
        kind,
        body.bytes,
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
    return new Publication(drafts, totalBytes, bucket, keyed, audience);
  });
  if (next < payloads.length || !body.atEnd) throw mismatch();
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
