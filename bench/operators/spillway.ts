import type { Source, Spillway } from '../../dist/system/index.js';
import { start } from '../library.js';
import type { OperatorContender, Task, Totals } from './contender.js';
import { readBatches, writeBatches } from './json-lines.js';
import type { Order, User } from './records.js';

const userOf = ({ user }: Order | User): string => user;

function fileSource<Item>(path: string): Source<Item> {
  return { batches: () => readBatches<Item>(path) };
}

function startFor({ directory, memoryLimitBytes }: Task): Promise<Spillway> {
  return start({ memory: { limit: memoryLimitBytes }, spilling: { root: directory } });
}

export const contender: OperatorContender = {
  async sort(task, output) {
    await using sw = await startFor(task);
    const sorted = sw.spill.sort(fileSource<Order>(task.orders), { key: userOf });
    await writeBatches(output, sorted.batches());
  },

  async groupBy(task) {
    await using sw = await startFor(task);
    const groups = sw.spill.groupBy(fileSource<Order>(task.orders), {
      key: userOf,
      init: (): Totals => ({ count: 0, cents: 0 }),
      add: (sum, { cents }) => ((sum.count += 1), (sum.cents += cents), sum),
      merge: (sum, { count, cents }) => ((sum.count += count), (sum.cents += cents), sum),
    });
    const totals = { count: 0, cents: 0 };
    for await (const batch of groups.batches()) {
      totals.count += batch.length;
      for (const [, { cents }] of batch) totals.cents += cents;
    }
    return totals;
  },

  async join(task) {
    await using sw = await startFor(task);
    const keys = { leftKey: userOf, rightKey: userOf };
    const pairs = sw.spill.join(fileSource<Order>(task.orders), fileSource<User>(task.users), keys);
    const totals = { count: 0, cents: 0 };
    for await (const batch of pairs.batches()) {
      totals.count += batch.length;
      for (const [order, user] of batch) totals.cents += order.cents + user.credit;
    }
    return totals;
  },
};
