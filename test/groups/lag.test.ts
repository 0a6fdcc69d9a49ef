import assert from 'node:assert/strict';
import { Random } from '../support/random.js';
import { useSandbox } from '../support/sandbox.js';
import { groupConfig, lagOf, nextBatch, range } from './support.js';

describe("a group's lag", () => {
  const sandbox = useSandbox();

  for (const filter of [{}, { routingKey: 'even' }]) {
    it(`is exact at every call, as commits and replacements cut a segment, with ${JSON.stringify(filter)}`, async () => {
      const config = groupConfig({ queue: { deduplication_mode: 'keep_latest' } });
      const queue = (await sandbox().start(config)).queue('jobs');
      const random = new Random(1);
      const owed = new Set();
      const publish = async (key, routingKey) => {
        const keys = { deduplicationKey: `${key}`, shardingKey: `${key % 50}`, routingKey };
        await queue.publish({ payload: key, ...keys });
        if (routingKey === (filter.routingKey ?? routingKey)) owed.add(key);
        else owed.delete(key);
      };
      await Promise.all(range(3000).map((key) => publish(key, key % 2 ? 'odd' : 'even')));
      await using member = queue.joinGroup('g', { ...filter, maxBatch: 30 });
      for (let step = 0; step < 40; step++) {
        if (step > 0 && random.chance(0.5)) await publish(random.int(0, 2999), 'odd');
        else {
          const batch = await nextBatch(member);
          await batch.commit();
          for (const { payload } of batch.messages) owed.delete(payload);
        }
        assert.deepEqual([await lagOf(queue), await lagOf(queue)], [owed.size, owed.size]);
      }
    });
  }
});
