/** Values as MessagePack. Whatever would not come back equal is refused instead. */
import type * as Msgpackr from 'msgpackr';
// This entry loads no native module. `start` adds msgpackr's, which then serves both.
import * as portable from 'msgpackr/pack';
import { localCopy } from './realms.js';
import { ValueInspection } from './value-inspection.js';

// The entry's own declarations do not resolve.
const { Packr } = portable as unknown as typeof Msgpackr;

/** What every encoder of inspected values needs. Its results share no memory with their bytes. */
export const PACKR_OPTIONS: Readonly<Msgpackr.Options> = {
  moreTypes: true,
  useBigIntExtension: true,
  useToJSON: false,
  // No encoder writes references, and a few from another process could stand for any size.
  structuredClone: false,
  copyBuffers: true,
};

const plain = new Packr({
  ...PACKR_OPTIONS,
  useRecords: false,
  mapsAsObjects: true,
  variableMapSize: true,
});

const sharing = new Packr({ useRecords: false, copyBuffers: false, structuredClone: false });

/**
 * MessagePack has one type for both objects and Maps. A value with a Map in it therefore has its
 * objects written as msgpackr's records, after the one byte that MessagePack never uses.
 */
const withRecords = new Packr({ ...PACKR_OPTIONS, useRecords: true, mapsAsObjects: false });
const RECORDS_MARK = 0xc1;
/** After that byte twice, each string and key has this before it, which shields a byte order mark. */
const SHIELD = ' ';
/** Records name each shape's keys once. From this many objects on, that is also the faster way. */
const MANY_OBJECTS = 20;

/** Encodes a caller's value, or throws unless it would come back equal. */
export function encodeChecked(given: unknown, what: string, maxBytes: number): Buffer {
  const inspection = new ValueInspection(what, maxBytes, 'Split it, or raise max_message_size.');
  const value = inspection.inspect(given);
  if (inspection.altered) inspection.refuse(inspection.altered);
  const { hasMap, hasNumberedFields, hasByteOrderMark, plainObjects } = inspection;
  if (hasByteOrderMark) {
    const shielded = withRecords.pack(localCopy(value, (text) => SHIELD + text));
    return Buffer.concat([Buffer.of(RECORDS_MARK, RECORDS_MARK), shielded]);
  }
  if (!hasMap && (hasNumberedFields || plainObjects < MANY_OBJECTS)) return plain.pack(value);
  return Buffer.concat([Buffer.of(RECORDS_MARK), withRecords.pack(value)]);
}

/** Encodes a value which is known to come back equal and holds no Map. */
export function encodeValue(value: unknown): Buffer {
  return plain.pack(value);
}

/** The result shares no memory with `bytes`. */
export function decodeValue(bytes: Uint8Array, start = 0, end = bytes.length): unknown {
  if (bytes[start] !== RECORDS_MARK) return plain.unpack(bytes, { start, end });
  if (bytes[start + 1] !== RECORDS_MARK)
    return withRecords.unpack(bytes, { start: start + 1, end });
  const shielded: unknown = withRecords.unpack(bytes, { start: start + 2, end });
  return localCopy(shielded, (text) => text.slice(SHIELD.length));
}

/** Decodes what `encodeValue` made. Its Buffers are views on `bytes`, and cost no allocation each. */
export function decodeSharing(bytes: Buffer): unknown {
  return sharing.unpack(bytes);
}
