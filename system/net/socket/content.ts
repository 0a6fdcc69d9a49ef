/** A message's content on the wire, in forms that plain MessagePack does not alter. */
import { MAX_BATCH_BYTES } from '../../../protocols/limits.js';
import type { BatchItem } from '../../../protocols/messages.js';
import { decodeValue, encodeChecked } from '../../../protocols/values.js';

interface PackedContent {
  /** Any other value travels as the bytes that the journal has of it. */
  readonly payload: string | Uint8Array | { readonly value: Uint8Array };
  readonly metadata?: readonly (readonly [string, string])[] | undefined;
}

export type Packed<Item> = Omit<Item, keyof PackedContent> & PackedContent;

function isPlain(payload: unknown): payload is string | Uint8Array {
  return typeof payload === 'string' ? payload.isWellFormed() : payload instanceof Uint8Array;
}

export function packContent<Item extends BatchItem>(item: Item): Packed<Item> {
  const { payload, metadata } = item;
  if (isPlain(payload) && !metadata) return item as Packed<Item>;
  return {
    ...item,
    payload: isPlain(payload)
      ? payload
      : { value: encodeChecked(payload, 'payload', MAX_BATCH_BYTES) },
    ...(metadata && { metadata: Object.entries(metadata) }),
  };
}

export function unpackContent<Item extends BatchItem>(packed: Packed<Item>): Item {
  const { payload, metadata } = packed;
  const plain = typeof payload === 'string' || payload instanceof Uint8Array;
  if (plain && !metadata) return packed as Item;
  return {
    ...packed,
    payload: plain ? payload : decodeValue(payload.value),
    ...(metadata && { metadata: Object.fromEntries(metadata) }),
  } as Item;
}
