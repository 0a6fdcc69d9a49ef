import assert from 'node:assert/strict';
import { connect } from '../library.js';
import { startCluster } from '../../scripts/servers/cluster.js';
import { PARTITIONS, until } from '../groups/contender.js';
import { FETCH_BATCH, type ServedQueue } from './contender.js';
import { POSTGRES_SETTINGS } from './servers.js';

const GROUP = 'workers';
const KEYS = 1000;

/** Three nodes with a shard each. The keys spread the calls over all of them. */
export async function openServedQueue(): Promise<ServedQueue> {
  const config = { queues: [{ name: 'orders', poll_max_batch: FETCH_BATCH }] };
  const cluster = await startCluster({ shards: 3, config, postgresSettings: POSTGRES_SETTINGS });
  const client = await connect(cluster.urls);
  const queue = client.queue('orders');
  let calls = 0;
  const nextKey = (): string => `key-${calls++ % KEYS}`;
  return {
    postgres: cluster.postgres,
    nodePids: cluster.nodes.map(({ pid }) => pid!),
    publish: (payloads) =>
      queue.publishBatch(
        payloads.map((payload) => ({ payload })),
        { shardingKey: nextKey() },
      ),
    publishOne: (payload) => queue.publish({ payload, shardingKey: nextKey() }),
    async work(handler) {
      const worker = queue.consume(GROUP, ({ payload }) => handler(payload as string));
      // A failure that ends the worker has to end the trial too.
      void worker.done.catch(assert.ifError);
      await until(() => worker.partitions.length === PARTITIONS);
    },
    done: () => until(async () => (await queue.stats()).groups[GROUP]?.lag === 0),
    close: () => client.close().finally(() => cluster.stop()),
  };
}
