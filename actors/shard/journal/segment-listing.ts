import { join } from 'node:path';
import { SpillwayError } from '../../../protocols/errors.js';
import type { ListedFile } from '../../../protocols/files.js';
import { corrupt } from '../../../protocols/format.js';
import { formatSegmentName, parseSegmentName, type SegmentName } from '../format/segment-file.js';

export interface SegmentFile<File = ListedFile> extends SegmentName {
  readonly file: File;
}

/** A directory's segments in order. Where two start alike, the newer generation comes first. */
export function listSegments<File extends { readonly name: string }>(
  files: readonly File[],
): SegmentFile<File>[] {
  return files
    .flatMap((file) => {
      const name = parseSegmentName(file.name);
      return name ? [{ ...name, file }] : [];
    })
    .sort((left, right) => left.first - right.first || right.generation - left.generation);
}

/**
 * The segments that follow on from `number` and reach furthest. A failed compaction may have left
 * an output that is whole, and that ends in the middle of a later one.
 */
export function chainFrom<Named extends SegmentName>(
  listed: readonly Named[],
  number: number,
): Named[] {
  const best = new Map<number, { segment: Named; reach: number }>();
  for (const segment of listed.toReversed()) {
    const reach = best.get(segment.last + 1)?.reach ?? segment.last;
    if (reach >= (best.get(segment.first)?.reach ?? 0)) best.set(segment.first, { segment, reach });
  }
  const chain: Named[] = [];
  for (let link = best.get(number); link; link = best.get(link.segment.last + 1)) {
    chain.push(link.segment);
  }
  return chain;
}

export function missingJournal(directory: string): Error {
  const advice = 'Restore them from a backup, or start it empty with `spillway verify --salvage`.';
  return new SpillwayError('CORRUPT', `All files of the shard in ${directory} are gone. ${advice}`);
}

export function missingSegment(directory: string, number: number): Error {
  const name = formatSegmentName({ first: number, last: number, generation: 0 });
  return corrupt(join(directory, name), 0, 'the file is missing');
}
