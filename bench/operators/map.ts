/** What a program with all the heap that it wants would do. */

import type { OperatorContender, Totals } from './contender.js';
import { readBatches } from './json-lines.js';
import type { Order, User } from './records.js';

export const contender: OperatorContender = {
  async groupBy(task) {
    const groups = new Map<string, Totals>();
    for await (const batch of readBatches<Order>(task.orders)) {
      for (const { user, cents } of batch) {
        let sum = groups.get(user);
        if (!sum) groups.set(user, (sum = { count: 0, cents: 0 }));
        sum.count += 1;
        sum.cents += cents;
      }
    }
    const totals = { count: groups.size, cents: 0 };
    for (const { cents } of groups.values()) totals.cents += cents;
    return totals;
  },

  /** It relies on the users being distinct, which a general join cannot. */
  async join(task) {
    const users = new Map<string, User>();
    for await (const batch of readBatches<User>(task.users)) {
      for (const user of batch) users.set(user.user, user);
    }
    const totals = { count: 0, cents: 0 };
    for await (const batch of readBatches<Order>(task.orders)) {
      for (const order of batch) {
        const user = users.get(order.user);
        if (!user) continue;
        totals.count += 1;
        totals.cents += order.cents + user.credit;
      }
    }
    return totals;
  },
};
