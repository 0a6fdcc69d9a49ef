import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as delay } from 'node:timers/promises';
import type { Spillway } from '../../../system/index.js';

/** Together they are larger than the memory budget. */
const ROWS = 20_000;
const PADDING = 'x'.repeat(1000);
const PAUSE_MS = 5000;

interface Row {
  readonly key: number;
  readonly padding: string;
}

/** Each key once, out of order. */
function* rows(): Generator<Row> {
  for (let index = 0; index < ROWS; index++) yield { key: (index * 7919) % ROWS, padding: PADDING };
}

const key = (row: Row): number => row.key;

async function expectAll<Item>(
  items: AsyncIterable<Item>,
  right: (item: Item, index: number) => boolean,
): Promise<void> {
  let count = 0;
  for await (const item of items) assert(right(item, count++), 'an operator gave a wrong item');
  assert.equal(count, ROWS, 'an operator lost items');
}

const OPERATORS: readonly ((system: Spillway) => Promise<void>)[] = [
  ({ spill }) => expectAll(spill.sort(rows(), { key }), (row, index) => row.key === index),
  ({ spill }) => {
    const add = (text: string, { padding }: Row): string => text + padding;
    const merge = (earlier: string, later: string): string => earlier + later;
    const groups = spill.groupBy(rows(), { key, init: () => '', add, merge });
    return expectAll(groups, ([, text]) => text === PADDING);
  },
  ({ spill }) => {
    const pairs = spill.join(rows(), rows(), { leftKey: key, rightKey: key });
    return expectAll(pairs, ([left, right]) => left.key === right.key);
  },
  async ({ spill }) => {
    const channel = spill.channel({ objectMode: true });
    const expected = rows();
    await pipeline(Readable.from(rows()), channel);
    await expectAll<Row>(channel, (row) => row.key === key(expected.next().value as Row));
  },
];

/** Runs the operators in turn, and returns how many ran. */
export async function runOperators(system: Spillway, signal: AbortSignal): Promise<number> {
  let runs = 0;
  while (!signal.aborted) {
    await OPERATORS[runs++ % OPERATORS.length]!(system);
    await delay(PAUSE_MS);
  }
  return runs;
}
