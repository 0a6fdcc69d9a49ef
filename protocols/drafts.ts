/**
 * A message between its publisher and the journal: checked against the limits that protect the
 * store, and out of the publisher's reach. These checks hold with validation turned off too.
 */
// The global of this name is a getter.
import { Buffer } from 'node:buffer';
import { types } from 'node:util';
import type { Arena } from './arena.js';
import { invalidRequest, SpillwayError } from './errors.js';
import {
  MAX_BATCH_BYTES,
  MAX_BATCH_MESSAGES,
  MAX_KEY_BYTES,
  MAX_METADATA_BYTES,
} from './limits.js';
import { type BatchItem, isMetadata } from './messages.js';
import { localPrototype } from './realms.js';
import { formatBytes } from './text.js';
import { copyAdvice } from './value-inspection.js';
import { encodeChecked } from './values.js';

export const PayloadKind = { bytes: 0, text: 1, value: 2 } as const;
export type PayloadKind = (typeof PayloadKind)[keyof typeof PayloadKind];

// These two are classes for speed. Once a burst has kept many objects of one literal alive, V8 puts
// all its later ones in the old generation, where each costs several times as much.

export class Draft {
  constructor(
    readonly kind: PayloadKind,
    /** Has the payload's bytes from `payloadStart` on. */
    readonly payload: Buffer,
    readonly payloadStart: number,
    readonly payloadBytes: number,
    readonly routingKey: string | undefined,
    readonly shardingKey: string | undefined,
    readonly deduplicationKey: string | undefined,
    /** As JSON. */
    readonly metadata: string | undefined,
    /** Payload, keys and metadata: what limits and statistics count. */
    readonly sizeBytes: number,
  ) {}
}

/** The messages of one `publish` or `publishBatch`, which are stored together or not at all. */
export class Publication {
  /** A dead letter. Until it is stored, its message is not committed, and keeps disk from being freed. */
  urgent = false;

  constructor(
    readonly drafts: readonly Draft[],
    readonly sizeBytes: number,
    /** Its sharding key's bucket, or 0 if it has none. */
    readonly bucket: number,
    /** Whether any message has a deduplication key. */
    readonly keyed: boolean,
    /** The one group that is to see these messages. They pass deduplication. */
    readonly audience: string | undefined,
  ) {}
}

function tooLarge(what: string, sizeBytes: number, limit: string): SpillwayError {
  return new SpillwayError('TOO_LARGE', `The ${what} has ${sizeBytes} bytes; ${limit}.`);
}

export function keyBytes(key: unknown, field: string): number {
  if (key === undefined) return 0;
  if (typeof key !== 'string') throw invalidRequest('message', `${field}: expected a string`);
  if (!key.isWellFormed()) throw invalidRequest('message', `${field}: has a lone surrogate`);
  const sizeBytes = Buffer.byteLength(key);
  if (sizeBytes <= MAX_KEY_BYTES) return sizeBytes;
  throw tooLarge(field, sizeBytes, `a key may have ${formatBytes(MAX_KEY_BYTES)}`);
}

export function encodeMetadata(metadata: unknown): string {
  const prototype: unknown = metadata && Object.getPrototypeOf(metadata);
  const plain =
    metadata &&
    (prototype === Object.prototype ||
      prototype === null ||
      localPrototype(prototype) === Object.prototype);
  if (plain && Object.keys(metadata).length > MAX_METADATA_BYTES / '"":"",'.length)
    throw new SpillwayError(
      'TOO_LARGE',
      `The metadata has more fields than fit in ${formatBytes(MAX_METADATA_BYTES)}.`,
    );
  // The copy has no `toJSON`, and reads each getter once.
  const fields = plain ? { ...metadata } : undefined;
  if (!isMetadata(fields)) {
    throw invalidRequest(
      'message',
      `metadata: expected a plain object whose values are strings${plain ? '' : copyAdvice(metadata)}`,
    );
  }
  const json = JSON.stringify(fields);
  const sizeBytes = Buffer.byteLength(json);
  if (sizeBytes <= MAX_METADATA_BYTES) return json;
  throw tooLarge('metadata', sizeBytes, `it may have ${formatBytes(MAX_METADATA_BYTES)}`);
}

export function fieldBytesOf(
  routingKey: unknown,
  deduplicationKey: unknown,
  metadata: string | undefined,
): number {
  const metadataBytes = metadata === undefined ? 0 : Buffer.byteLength(metadata);
  return (
    keyBytes(routingKey, 'routingKey') +
    keyBytes(deduplicationKey, 'deduplicationKey') +
    metadataBytes
  );
}

/** `shardingKeyBytes` is from `keyBytes`: a batch measures its one sharding key once. */
export function toDraft(
  item: BatchItem,
  shardingKey: string | undefined,
  shardingKeyBytes: number,
  maxBytes: number,
  arena: Arena,
): Draft {
  if (typeof item !== 'object' || item === null)
    throw invalidRequest('message', 'expected an object');
  const { payload: given, routingKey, deduplicationKey } = item;
  const metadata = item.metadata === undefined ? undefined : encodeMetadata(item.metadata);
  const fieldBytes = shardingKeyBytes + fieldBytesOf(routingKey, deduplicationKey, metadata);
  const kind = kindOf(given);
  const content =
    kind === PayloadKind.value
      ? encodeChecked(given, 'payload', maxBytes)
      : (given as Uint8Array | string);
  // What is surely too large is measured, not copied.
  const payloadBytes = content.length > maxBytes ? Buffer.byteLength(content) : arena.copy(content);
  const sizeBytes = payloadBytes + fieldBytes;
  checkSize(sizeBytes, maxBytes);
  return new Draft(
    kind,
    arena.slab,
    arena.start,
    payloadBytes,
    routingKey,
    shardingKey,
    deduplicationKey,
    metadata,
    sizeBytes,
  );
}

export function checkSize(sizeBytes: number, maxBytes: number): void {
  if (sizeBytes <= maxBytes) return;
  throw tooLarge('message', sizeBytes, `the queue's max_message_size is ${maxBytes}`);
}

export function checkBatch(messages: number, sizeBytes: number): void {
  if (messages <= MAX_BATCH_MESSAGES && sizeBytes <= MAX_BATCH_BYTES) return;
  const limit =
    messages > MAX_BATCH_MESSAGES ? `${MAX_BATCH_MESSAGES} messages` : formatBytes(MAX_BATCH_BYTES);
  throw new SpillwayError('TOO_LARGE', `A batch may have ${limit}. Split it.`);
}

export function kindOf(payload: unknown): PayloadKind {
  if (types.isUint8Array(payload)) return PayloadKind.bytes;
  if (payload === undefined) throw invalidRequest('message', 'payload: is missing');
  if (typeof payload === 'string' && payload.isWellFormed()) return PayloadKind.text;
  return PayloadKind.value;
}
