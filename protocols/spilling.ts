/**
 * A client picks an id, sends `write` and is free until `written` arrives; `read` and `delete` work
 * the same way. One client's requests take effect, and are answered, in the order sent. `close`
 * deletes all of a client's blobs. If the service restarts, every blob is gone.
 */
import { types } from 'node:util';
import { z } from 'zod';
import { nameSchema } from './check.js';
import type { Exchange } from './exchange.js';
import { MAX_BLOB_ID_LENGTH } from './limits.js';

/** Compared by value and type: `1` is not `'1'`. */
export type BlobId = string | number;

/**
 * Raw senders share a client by its name. Handles and actors use a symbol, which nobody else can
 * name, and whose requests wait where a raw one would be refused.
 */
export type ClientKey = string | symbol;

/** What metrics tell apart. A name would make a label for every task. */
export type ClientType = 'raw' | 'store' | 'queue' | 'channel' | 'sort' | 'groupBy' | 'join';

const clientTypes = new WeakMap<symbol, ClientType>();

export function newClientKey(type: ClientType, name: string): symbol {
  const key = Symbol(name);
  clientTypes.set(key, type);
  return key;
}

export function clientTypeOf(key: ClientKey): ClientType {
  return typeof key === 'string' ? 'raw' : (clientTypes.get(key) ?? 'store');
}

/** In the dump: what the clients of one type hold. */
export interface ClientTypeUsage {
  readonly type: ClientType;
  clients: number;
  blobs: number;
  diskBytes: number;
}

const blobIdSchema = z.union([z.string().max(MAX_BLOB_ID_LENGTH), z.number()], {
  error: `expected a finite number or a string of at most ${MAX_BLOB_ID_LENGTH} characters`,
});
/** A buffer that was transferred looks empty, until it is read. */
function isReadable(bytes: Uint8Array): boolean {
  try {
    bytes.at(0);
    return true;
  } catch {
    return false;
  }
}

const blobSchema = z
  .custom<Uint8Array>(types.isUint8Array, 'expected a Buffer or a Uint8Array')
  .refine(isReadable, 'its memory was transferred');

/** The requests of a client whose key is checked by `client`. */
function requestSchema<Key extends ClientKey>(client: z.ZodType<Key>): z.ZodType<SpillRequest> {
  const target = { client, blobId: blobIdSchema };
  return z.discriminatedUnion('type', [
    z.strictObject({ type: z.literal('write'), ...target, blob: blobSchema }),
    z.strictObject({ type: z.literal('read'), ...target, remove: z.boolean().optional() }),
    z.strictObject({ type: z.literal('delete'), ...target }),
    z.strictObject({ type: z.literal('close'), client }),
  ]);
}

export const rawSpillRequestSchema = z.lazy(() => requestSchema(nameSchema));
export const handleSpillRequestSchema = z.lazy(() => requestSchema(z.symbol()));

export interface WriteBlob {
  readonly type: 'write';
  readonly client: ClientKey;
  readonly blobId: BlobId;
  /** The sender leaves it alone until the reply. */
  readonly blob: Uint8Array;
}

export interface BlobWritten {
  readonly type: 'written';
  readonly blobId: BlobId;
}

export interface ReadBlob {
  readonly type: 'read';
  readonly client: ClientKey;
  readonly blobId: BlobId;
  /** Deletes the blob once it has been read. */
  readonly remove?: boolean;
  /** @internal Where an actor wants the bytes. It is at least as large as the blob. */
  readonly into?: Buffer;
}

export interface BlobRead {
  readonly type: 'blob';
  readonly blobId: BlobId;
  readonly blob: Buffer;
}

export interface DeleteBlob {
  readonly type: 'delete';
  readonly client: ClientKey;
  readonly blobId: BlobId;
}

export interface BlobDeleted {
  readonly type: 'deleted';
  readonly blobId: BlobId;
}

export interface CloseClient {
  readonly type: 'close';
  readonly client: ClientKey;
}

export interface ClientClosed {
  readonly type: 'closed';
}

export type SpillingProtocol =
  | Exchange<WriteBlob, BlobWritten>
  | Exchange<ReadBlob, BlobRead>
  | Exchange<DeleteBlob, BlobDeleted>
  | Exchange<CloseClient, ClientClosed>;

export type SpillRequest = SpillingProtocol['event'];
