import { join } from 'node:path';
import { sort, type Store } from 'external-merge-sort';
import type { OperatorContender } from './contender.js';
import { LineWriter, oneByOne, readBatches, writeBatches } from './json-lines.js';
import type { Order } from './records.js';

/** Gives it about Spillway's peak memory. The row prints both. */
const ORDERS_PER_CHUNK = 50_000;

function fileStore(directory: string): Store<Order> {
  let files = 0;
  return {
    async write(chunk) {
      const path = join(directory, `chunk-${files++}.jsonl`);
      // With no `maxFiles` there is a single pass, and every chunk is an array.
      await writeBatches(path, [chunk as Order[]]);
      return oneByOne(readBatches<Order>(path));
    },
    dispose: () => Promise.resolve(),
  };
}

export const contender: OperatorContender = {
  async sort({ orders, directory }, output) {
    // Its declaration leaves async sources out, which its code and its manual take.
    const source = oneByOne(readBatches<Order>(orders)) as unknown as Iterable<Order>;
    const sorted = sort(source, {
      maxSize: ORDERS_PER_CHUNK,
      comparer: (left, right) => (left.user < right.user ? -1 : left.user > right.user ? 1 : 0),
      store: fileStore(directory),
    });
    const writer = await LineWriter.create(output);
    for await (const order of sorted) if (writer.add(order)) await writer.flush();
    await writer.close();
  },
};
