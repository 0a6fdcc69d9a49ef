/** A segment's file: its name, and the eight bytes before its frames. */
import { checkFormatVersion, FORMAT_VERSION } from '../../../protocols/format.js';

export const SEGMENT_HEADER_BYTES = 8;
const MAGIC = 'SPWJ';
const NAME = /^(\d{10})-(\d{10})-(\d+)\.seg$/;

/**
 * Segments are numbered as they are begun. Compaction replaces a run of them by one that has the
 * whole range of their numbers, and a generation above theirs.
 */
export interface SegmentName {
  readonly first: number;
  readonly last: number;
  readonly generation: number;
}

export function formatSegmentName({ first, last, generation }: SegmentName): string {
  const padded = (number: number): string => String(number).padStart(10, '0');
  return `${padded(first)}-${padded(last)}-${generation}.seg`;
}

export function parseSegmentName(name: string): SegmentName | undefined {
  const match = NAME.exec(name);
  if (!match) return undefined;
  return { first: Number(match[1]), last: Number(match[2]), generation: Number(match[3]) };
}

export function segmentHeader(): Buffer {
  const header = Buffer.alloc(SEGMENT_HEADER_BYTES, MAGIC);
  header.writeUInt32LE(FORMAT_VERSION, MAGIC.length);
  return header;
}

export function isSegmentHeader(header: Buffer, path: string): boolean {
  if (header.length < SEGMENT_HEADER_BYTES) return false;
  if (header.toString('latin1', 0, MAGIC.length) !== MAGIC) return false;
  const version = header.readUInt32LE(MAGIC.length);
  checkFormatVersion(version, path);
  return version > 0;
}
