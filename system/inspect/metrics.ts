import { Counter, Gauge, Histogram, type Metric, Registry } from 'prom-client';
import { invalidRequest } from '../../protocols/check.js';
import type { DumpNode } from '../../protocols/dump.js';
import type { ActorSystem } from '../actor-system.js';
import { allNodes, numberIn } from './nodes.js';
import { DURATION_BOUNDS_MS, type MethodMeter, type QueueMeter } from './meters.js';

type Labels = Record<string, string>;
type Sample = readonly [labels: Labels, value: number];
type HistogramData = Awaited<ReturnType<Histogram['get']>>;

/** A metric whose samples are read at each scrape. */
function collected(
  type: 'counter' | 'gauge',
  name: string,
  help: string,
  labelNames: readonly string[],
  samples: () => readonly Sample[],
): Metric {
  function collect(this: Counter | Gauge): void {
    this.reset();
    for (const [labels, value] of samples()) this.inc(labels, value);
  }
  const configuration = { name: `spillway_${name}`, help, labelNames, registers: [], collect };
  return type === 'counter' ? new Counter(configuration) : new Gauge(configuration);
}

const callsOf = ({ calls }: MethodMeter): number => calls.reduce((sum, count) => sum + count, 0);

/** prom-client's own `observe` costs a tenth of a publish, so the buckets are counted in meters.ts. */
class DurationHistogram extends Histogram {
  constructor(private readonly used: () => readonly MethodMeter[]) {
    const help = 'Time from a request to its reply.';
    super({ name: 'spillway_request_duration_seconds', help, registers: [] });
  }

  /** What the registry calls for the text format. `get` is built on it. */
  getForPromString(): Promise<HistogramData> {
    const { name, help, type, aggregator } = this as unknown as HistogramData;
    const values = this.used().flatMap((meter) => {
      const labels = { role: meter.role, method: meter.method };
      let within = 0;
      const buckets = meter.calls.map((calls, index) => {
        const boundMs = DURATION_BOUNDS_MS[index];
        const le = boundMs === undefined ? '+Inf' : boundMs / 1000;
        return {
          metricName: `${name}_bucket`,
          labels: { ...labels, le },
          value: (within += calls),
        };
      });
      const sum = { metricName: `${name}_sum`, labels, value: meter.totalMs / 1000 };
      return [...buckets, sum, { metricName: `${name}_count`, labels, value: within }];
    });
    return Promise.resolve({ name, help, type, aggregator, values, collect: () => undefined });
  }
}

function createMetrics({ runtime, meters }: ActorSystem): Metric[] {
  // One scrape collects every metric in one tick, and needs only one dump.
  let cached: DumpNode[] | undefined;
  const nodes = (kind?: string): DumpNode[] => {
    if (!cached) queueMicrotask(() => (cached = undefined));
    cached ??= allNodes(runtime.describe());
    return cached.filter((node) => kind === undefined || node.kind === kind);
  };
  const used = (): MethodMeter[] => meters.methods.filter((meter) => callsOf(meter) > 0);
  const perQueue = (name: string, help: string, field: keyof QueueMeter): Metric =>
    collected('counter', name, help, ['queue'], () =>
      [...meters.queues].map(([queue, meter]) => [{ queue }, meter[field]]),
    );
  const perShard = (name: string, help: string, detail: string): Metric =>
    collected('gauge', name, help, ['queue', 'shard'], () =>
      nodes('Shard').flatMap(({ name: shard, children }) =>
        children.map((node): Sample => [{ queue: node.name, shard }, numberIn(node, detail)]),
      ),
    );
  const total = (name: string, help: string, kind: string, detail: string): Metric =>
    collected('gauge', name, help, [], () =>
      nodes(kind).map((node) => [{}, numberIn(node, detail)]),
    );

  return [
    collected('counter', 'requests_total', 'Requests answered.', ['role', 'method'], () =>
      used().map((meter) => [{ role: meter.role, method: meter.method }, callsOf(meter)]),
    ),
    collected(
      'counter',
      'request_errors_total',
      'Requests that failed.',
      ['role', 'method', 'code'],
      () =>
        used().flatMap(({ role, method, errors }) =>
          [...errors].map(([code, count]): Sample => [{ role, method, code }, count]),
        ),
    ),
    new DurationHistogram(used),
    perQueue('messages_published_total', 'Messages acknowledged to publishers.', 'published'),
    perQueue(
      'messages_duplicate_total',
      'Messages whose deduplication key was held.',
      'duplicates',
    ),
    perQueue('messages_delivered_total', 'Messages read for subscribers and groups.', 'delivered'),
    perShard('queue_messages', 'Messages retained.', 'messages'),
    perShard('queue_bytes', 'Payloads, keys and metadata retained.', 'bytes'),
    perShard('queue_ram_bytes', 'Memory held by the shard.', 'ramBytes'),
    perShard('queue_disk_bytes', 'Size of the journal.', 'diskBytes'),
    perShard('queue_spilled_bytes', 'Frames handed to the SpillingService.', 'spilledBytes'),
    total('memory_used_bytes', 'Memory accounted for.', 'MemoryController', 'usedBytes'),
    total('memory_limit_bytes', 'The memory budget.', 'MemoryController', 'limitBytes'),
    total('spill_blobs', 'Blobs stored.', 'SpillingService', 'blobs'),
    total('spill_disk_bytes', 'Size of the spill parts.', 'SpillingService', 'diskBytes'),
    total('spill_queued_tasks', 'Requests that wait for an IOWorker.', 'SpillingService', 'queued'),
    total('open_descriptors', 'Files that the IOWorkers have open.', 'IOWorker', 'descriptors'),
    collected('counter', 'actor_restarts_total', 'Restarts after a crash.', ['kind'], () =>
      nodes().map(({ kind, restarts }) => [{ kind }, restarts]),
    ),
  ];
}

/** The part of the host's prom-client registry that Spillway uses. */
export type HostRegistry = Pick<
  Registry,
  'registerMetric' | 'getSingleMetric' | 'removeSingleMetric'
>;

/** Returns a registry of the system's own. The host's has the same metrics until the system closes. */
export function registerMetrics(system: ActorSystem, host: HostRegistry | undefined): Registry {
  const own = new Registry();
  for (const metric of createMetrics(system)) own.registerMetric(metric);
  if (!host) return own;
  const names = own.getMetricsAsArray().map(({ name }) => name);
  if (names.some((name) => host.getSingleMetric(name))) {
    throw invalidRequest('registry', 'it has the metrics of another Spillway; give each its own');
  }
  for (const name of names) host.registerMetric(own.getSingleMetric(name)!);
  system.afterClose.add(() => names.forEach((name) => host.removeSingleMetric(name)));
  return own;
}
