/** Every metric. docs/metrics.md lists them for users. */
import { type Metric, Registry } from 'prom-client';
import type { ClusterNodeDetails, DumpNode } from '../../protocols/dump.js';
import type { MemberDetails } from '../../protocols/groups.js';
import type { ClientTypeUsage } from '../../protocols/spilling.js';
import type { ActorSystem } from '../actor-system.js';
import { collected, DurationHistogram, type Sample } from './collectors.js';
import { takeDump } from './dump.js';
import type { Meters, MethodMeter, QueueMeter } from './meters.js';
import { allNodes, listIn, numberIn } from './nodes.js';
import { diskWaitMs } from './trouble.js';

type Nodes = (kind?: string) => DumpNode[];

const callsOf = ({ calls }: MethodMeter): number => calls.reduce((sum, count) => sum + count, 0);

function requestMetrics(meters: Meters): Metric[] {
  const used = (): MethodMeter[] =>
    meters.methods.filter((meter) => callsOf(meter) > 0 && meters.measures(meter.role));
  return [
    collected('requests_total', 'Requests answered.', ['role', 'method'], () =>
      used().map((meter) => [{ role: meter.role, method: meter.method }, callsOf(meter)]),
    ),
    collected('request_errors_total', 'Requests that failed.', ['role', 'method', 'code'], () =>
      used().flatMap(({ role, method, errors }) =>
        [...errors].map(([code, count]): Sample => [{ role, method, code }, count]),
      ),
    ),
    new DurationHistogram(used),
  ];
}

function queueMetrics(meters: Meters, nodes: Nodes): Metric[] {
  const counter = (name: string, help: string, field: keyof QueueMeter): Metric =>
    collected(name, help, ['queue'], () =>
      [...meters.queues].map(([queue, meter]) => [{ queue }, meter[field]]),
    );
  const gauge = (name: string, help: string, detail: string): Metric =>
    collected(name, help, ['queue', 'shard'], () =>
      nodes('Shard').flatMap(({ name: shard, children }) =>
        children.map((node): Sample => [{ queue: node.name, shard }, numberIn(node, detail)]),
      ),
    );
  return [
    counter('messages_published_total', 'Messages acknowledged to publishers.', 'published'),
    counter('messages_duplicate_total', 'Messages whose deduplication key was held.', 'duplicates'),
    counter('messages_delivered_total', 'Messages read for subscribers and groups.', 'delivered'),
    gauge('queue_messages', 'Messages retained.', 'messages'),
    gauge('queue_bytes', 'Payloads, keys and metadata retained.', 'bytes'),
    gauge('queue_ram_bytes', 'Memory held by the shard.', 'ramBytes'),
    gauge('queue_disk_bytes', 'Size of the journal.', 'diskBytes'),
    gauge('queue_spilled_bytes', 'Frames handed to the SpillingService.', 'spilledBytes'),
  ];
}

function groupMetrics(meters: Meters, nodes: Nodes): Metric[] {
  const ofActors = (name: string, help: string, read: (node: DumpNode) => number): Metric =>
    collected(name, help, ['queue', 'group'], () =>
      nodes('ConsumerGroup')
        .filter(({ details }) => 'group' in details)
        .map((node) => [
          { queue: node.details.queue as string, group: node.details.group as string },
          read(node),
        ]),
    );
  const detail = (name: string, help: string, key: string): Metric =>
    ofActors(name, help, (node) => numberIn(node, key));
  const ofWorkers = (
    name: string,
    help: string,
    field: 'handled' | 'failures' | 'deadLetters',
  ): Metric =>
    collected(name, help, ['queue', 'group'], () =>
      [...meters.groups.values()].map((meter) => [
        { queue: meter.queue, group: meter.group },
        meter[field],
      ]),
    );
  const members = (node: DumpNode): readonly MemberDetails[] => listIn(node, 'members');
  const stuck = (node: DumpNode): number =>
    members(node).flatMap(({ troubles = [] }) => troubles.filter(({ forever }) => forever)).length;
  return [
    detail('group_lag', 'Retained messages that the group has not committed.', 'lag'),
    detail('group_missed_total', 'Messages that retention dropped before their commit.', 'missed'),
    detail('group_rebalances_total', 'Rebalances.', 'rebalances'),
    detail('group_evictions_total', 'Members evicted as silent or slow.', 'evictions'),
    ofActors('group_members', 'Members, waiting ones included.', (node) => members(node).length),
    ofActors(
      'group_stuck_messages',
      'Messages past their retries, that no dead-letter queue takes.',
      stuck,
    ),
    ofWorkers('group_handled_total', 'Handler calls that succeeded.', 'handled'),
    ofWorkers('group_handler_failures_total', 'Handler calls that threw.', 'failures'),
    ofWorkers('group_dead_letters_total', 'Messages moved to a dead-letter queue.', 'deadLetters'),
  ];
}

function spillMetrics(meters: Meters, nodes: Nodes): Metric[] {
  const counter = (
    name: string,
    help: string,
    field: 'written' | 'writtenBytes' | 'read' | 'readBytes',
  ): Metric =>
    collected(name, help, ['client_type'], () =>
      [...meters.spills].map(([type, meter]) => [{ client_type: type }, meter[field]]),
    );
  // A type that has come and gone shows as 0.
  const gauge = (name: string, help: string, field: 'blobs' | 'diskBytes'): Metric =>
    collected(name, help, ['client_type'], () => [
      ...[...meters.spills.keys()].map((type): Sample => [{ client_type: type }, 0]),
      ...nodes('SpillingService')
        .flatMap((node) => listIn<ClientTypeUsage>(node, 'byType'))
        .map((usage): Sample => [{ client_type: usage.type }, usage[field]]),
    ]);
  return [
    counter('spill_blobs_written_total', 'Blobs written.', 'written'),
    counter('spill_written_bytes_total', 'Size of the blobs written.', 'writtenBytes'),
    counter('spill_blobs_read_total', 'Blobs read.', 'read'),
    counter('spill_read_bytes_total', 'Size of the blobs read.', 'readBytes'),
    gauge('spill_blobs', 'Blobs stored.', 'blobs'),
    gauge('spill_disk_bytes', 'Size of the spill parts.', 'diskBytes'),
    collected('spill_errors_total', 'Spill requests that failed.', ['client_type', 'code'], () =>
      [...meters.spills].flatMap(([type, { errors }]) =>
        [...errors].map(([code, count]): Sample => [{ client_type: type, code }, count]),
      ),
    ),
  ];
}

function actorMetrics(nodes: Nodes): Metric[] {
  const total = (name: string, help: string, kind: string, detail: string): Metric =>
    collected(name, help, [], () => nodes(kind).map((node) => [{}, numberIn(node, detail)]));
  const oldest = (name: string, help: string, ageMs: (node: DumpNode) => number): Metric =>
    collected(name, help, [], () => [
      [{}, nodes().reduce((longest, node) => Math.max(longest, ageMs(node)), 0) / 1000],
    ]);
  const byKind = (name: string, help: string, read: (node: DumpNode) => number): Metric =>
    collected(name, help, ['kind'], () => nodes().map((node) => [{ kind: node.kind }, read(node)]));
  return [
    total('memory_used_bytes', 'Memory accounted for.', 'MemoryController', 'usedBytes'),
    total('memory_limit_bytes', 'The memory budget.', 'MemoryController', 'limitBytes'),
    total(
      'spill_quota_bytes',
      'spilling.max_total_size, or 0 for no limit.',
      'SpillingService',
      'quotaBytes',
    ),
    total('spill_queued_tasks', 'Requests that wait for an IOWorker.', 'SpillingService', 'queued'),
    total('open_descriptors', 'Files that the IOWorkers have open.', 'IOWorker', 'descriptors'),
    oldest('disk_wait_seconds', 'Age of the oldest unanswered disk operation.', diskWaitMs),
    oldest('unsynced_seconds', 'Age of the oldest acknowledged write that is not synced.', (node) =>
      numberIn(node, 'unsyncedMs'),
    ),
    byKind('actor_restarts_total', 'Restarts after a crash.', ({ restarts }) => restarts),
    byKind('actors_failed', 'Actors that refuse all requests.', ({ status }) =>
      Number(status === 'failed'),
    ),
    byKind('actor_mailbox_events', 'Events that wait in mailboxes.', ({ mailbox }) => mailbox),
  ];
}

function clusterMetrics(nodes: Nodes): Metric[] {
  const cluster = (value: (node: DumpNode) => Sample[]) => (): Sample[] =>
    nodes('Cluster').flatMap(value);
  const members = (node: DumpNode): readonly ClusterNodeDetails[] => listIn(node, 'nodes');
  return [
    collected(
      'cluster_nodes',
      'Nodes that have a lease.',
      [],
      cluster((node) => [[{}, members(node).length]]),
    ),
    collected(
      'cluster_owner',
      '1 for the node that has a role.',
      ['role', 'node'],
      cluster((node) =>
        members(node).flatMap(({ name, roles }) =>
          roles.map((role): Sample => [{ role, node: name }, 1]),
        ),
      ),
    ),
    collected(
      'cluster_unowned_roles',
      'Roles that no node has.',
      [],
      cluster((node) => [[{}, listIn(node, 'unowned').length]]),
    ),
    collected(
      'cluster_postgres_up',
      '0 from a request that PostgreSQL left unanswered until it answers one.',
      [],
      cluster(({ details }) => [[{}, Number(details.postgres)]]),
    ),
    collected(
      'cluster_etcd_up',
      '1 while etcd answers.',
      [],
      cluster(({ details }) => [[{}, Number(details.etcd)]]),
    ),
  ];
}

export function createRegistry(system: ActorSystem): Registry {
  // One scrape collects every metric in one tick, and needs only one dump.
  let cached: DumpNode[] | undefined;
  const nodes: Nodes = (kind) => {
    if (!cached) queueMicrotask(() => (cached = undefined));
    cached ??= allNodes(takeDump(system).root);
    return cached.filter((node) => kind === undefined || node.kind === kind);
  };
  const { meters } = system;
  const metrics = [
    ...requestMetrics(meters),
    ...queueMetrics(meters, nodes),
    ...groupMetrics(meters, nodes),
    ...spillMetrics(meters, nodes),
    ...actorMetrics(nodes),
    ...(system.cluster ? clusterMetrics(nodes) : []),
  ];
  const registry = new Registry();
  for (const metric of metrics) registry.registerMetric(metric);
  return registry;
}
