import { quote } from '../protocols/text.js';
import { isWellFormed, MALFORMED_URL } from './database-url.js';
import { readAddress } from './listen.js';
import type { Report } from './report.js';
import { layoutOf } from './routing.js';
import type { NativeConfig } from './schema/native.js';
import { readMilliseconds } from './schema/units.js';
import type { ClusterSettings, EtcdSettings, Layout } from './settings.js';
import { entriesOf, find, isMap, type Node } from './tree.js';

type ClusterConfig = NonNullable<NativeConfig['cluster']>;

/** Runs once the values themselves are known to be right. */
export function checkCluster(root: Node, config: NativeConfig, report: Report): void {
  const host = readAddress(config.listen)?.host;
  if (config.cluster && !config.cluster.advertise && (host === '0.0.0.0' || host === '[::]')) {
    const problem =
      'needs "advertise", since other nodes cannot connect to an address that stands for all.';
    report.add(find(root, 'cluster')!, problem);
  }
  const journal = find(root, 'cluster', 'journal');
  if (!journal) return;
  const given = config.cluster!.journal;
  const urls = typeof given === 'string' ? [given] : Object.values(given);
  if (!urls.every(isWellFormed)) report.add(journal, MALFORMED_URL);
  if (!isMap(journal)) return;
  const { shards } = layoutOf(config.sharding, config.orchestrator?.partitions);
  const names = shards.map(({ name }) => name);
  const mapped = entriesOf(journal);
  for (const [name, node] of mapped) {
    if (!names.includes(name)) report.add(node, 'is not a shard. See sharding.routing.');
  }
  for (const name of names.filter((one) => !mapped.has(one))) {
    report.add(journal, `has no database for the shard ${quote(name)}.`);
  }
}

export function etcdSettings(etcd: ClusterConfig['etcd']): EtcdSettings {
  const { endpoints, prefix, username, password, ssl } = etcd;
  return { endpoints, prefix: prefix.replace(/\/+$/, ''), username, password, ssl };
}

export function clusterSettings(cluster: ClusterConfig, { shards }: Layout): ClusterSettings {
  const { journal, advertise } = cluster;
  const urlOf = (shard: string): string =>
    typeof journal === 'string' ? journal : journal[shard]!;
  return {
    etcd: etcdSettings(cluster.etcd),
    journals: new Map(shards.map(({ name }) => [name, urlOf(name)])),
    leaseTtlMs: readMilliseconds(cluster.lease_ttl ?? 3, 's'),
    advertise,
  };
}
