/** The two uses of Spillway: a sort, and a group-by whose results are sorted in turn. */
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { OnProgress, Spillway } from 'spillway';
import type { Field, Scalar } from './field.js';
import { drawBar } from './progress-bar.js';
import type { JsonLinesFile } from './records.js';

const TOP_GROUPS = 10;

export interface Input {
  readonly file: JsonLinesFile;
  readonly sizeBytes: number;
  readonly by: Field;
  readonly sum: Field | undefined;
  readonly signal: AbortSignal;
}

export interface Summary {
  readonly groupCount: number;
  /** The groups with the most lines. */
  readonly top: [key: Scalar, totals: { lines: number; sum: number }][];
}

export async function sortLines(sw: Spillway, input: Input, output: string): Promise<number> {
  const { file, sizeBytes, by, signal } = input;
  let lineCount = 0;
  const onProgress: OnProgress = ({ received, delivered, spilledBytes }) => {
    lineCount = received;
    if (delivered > 0) drawBar('Writing', delivered / received, spilledBytes);
    else drawBar('Sorting', file.readBytes / sizeBytes, spilledBytes);
  };
  // Only the key and the text are needed, and they spill faster than the parsed value would.
  async function* batches(): AsyncGenerator<{ key: Scalar; text: string }[]> {
    for await (const lines of file.batches()) {
      yield lines.map((line) => ({ key: by.keyOf(line), text: line.text }));
    }
    by.checkSeen();
  }
  const sorted = sw.spill.sort({ batches }, { key: ({ key }) => key, signal, onProgress });
  async function* pieces(): AsyncGenerator<string> {
    for await (const lines of sorted.batches()) yield lines.map(({ text }) => `${text}\n`).join('');
  }
  await pipeline(pieces, createWriteStream(output));
  return lineCount;
}

export async function summarize(sw: Spillway, input: Input): Promise<Summary> {
  const { file, sizeBytes, by, sum, signal } = input;
  let groupCount = 0;
  const groups = sw.spill.groupBy(file, {
    key: (line) => by.keyOf(line),
    init: () => ({ lines: 0, sum: 0 }),
    add: (totals, line) => ({
      lines: totals.lines + 1,
      sum: totals.sum + (sum?.numberOf(line) ?? 0),
    }),
    merge: (one, other) => ({ lines: one.lines + other.lines, sum: one.sum + other.sum }),
    signal,
    onProgress: ({ delivered, spilledBytes }) => {
      groupCount = delivered;
      drawBar('Grouping', file.readBytes / sizeBytes, spilledBytes);
    },
  });
  const top: Summary['top'] = [];
  for await (const group of sw.spill.sort(groups, { key: ([key, { lines }]) => [-lines, key] })) {
    if (top.push(group) === TOP_GROUPS) break;
  }
  by.checkSeen();
  sum?.checkSeen();
  return { groupCount, top };
}
