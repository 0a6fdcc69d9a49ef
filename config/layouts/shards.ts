import type { Report } from '../report.js';
import { DEFAULT_BUCKET_COUNT } from '../routing.js';
import { sharding } from '../schema/native.js';
import { treeFromObject } from '../source/object.js';
import { closest, entriesOf, find, put, type Node } from '../tree.js';
import { valueOf } from '../values.js';
import type { Instance } from './instances.js';

/** Without a routing map, the storage replica sets share the buckets evenly, in name order. */
export function withReplicasetShards(
  root: Node,
  instances: readonly Instance[],
  report: Report,
): Node {
  if (entriesOf(find(root, 'sharding', 'routing')).size > 0) return root;
  const storages = instances.filter(({ shardingRoles }) => shardingRoles.includes('storage'));
  const shards = [...new Set(storages.flatMap(({ names }) => names.replicaset_name ?? []))].sort();
  if (shards.length === 0) return root;

  const countNode = find(root, 'sharding', 'bucket_count');
  const bucketCount = valueOf(countNode, sharding.shape.bucket_count) ?? DEFAULT_BUCKET_COUNT;
  if (bucketCount < shards.length) {
    report.add(
      closest(root, 'sharding', 'bucket_count'),
      `must be at least ${shards.length}, one bucket for each storage replica set.`,
    );
    return root;
  }
  const share = Math.floor(bucketCount / shards.length);
  const bucketsBefore = (index: number): number =>
    index * share + Math.min(index, bucketCount % shards.length);
  const routing = Object.fromEntries(
    shards.map((name, index) => [
      name,
      { buckets: [[bucketsBefore(index) + 1, bucketsBefore(index + 1)]] },
    ]),
  );
  return put(root, ['sharding', 'routing'], treeFromObject(routing, report, ['groups']));
}
