import { join } from 'node:path';
import type { ListedFile } from '../../../protocols/files.js';
import { corrupt } from '../../../protocols/format.js';
import { formatSegmentName, parseSegmentName, type SegmentName } from '../format/segment-file.js';

export interface SegmentFile extends SegmentName {
  readonly file: ListedFile;
}

/** A directory's segments in order. Where two start alike, the newer generation comes first. */
export function listSegments(files: readonly ListedFile[]): SegmentFile[] {
  return files
    .flatMap((file) => {
      const name = parseSegmentName(file.name);
      return name ? [{ ...name, file }] : [];
    })
    .sort((left, right) => left.first - right.first || right.generation - left.generation);
}

/** The segments that follow on from `number`, up to the first gap. */
export function chainFrom(listed: readonly SegmentFile[], number: number): SegmentFile[] {
  const chain: SegmentFile[] = [];
  for (const segment of listed) {
    if (segment.first === (chain.at(-1)?.last ?? number - 1) + 1) chain.push(segment);
  }
  return chain;
}

export function missingSegment(directory: string, number: number): Error {
  const name = formatSegmentName({ first: number, last: number, generation: 0 });
  return corrupt(join(directory, name), 0, 'the file is missing');
}
