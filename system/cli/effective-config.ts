/** A configuration in its own keys, with every default filled in and no secret. */
import type { Config } from '../../config/index.js';
import { shownName } from '../../config/secrets.js';
import type { QueueSettings, Settings } from '../../config/settings.js';
import { KiB } from '../../protocols/limits.js';

const HIDDEN = '(hidden)';
/** A parameter's name may be percent-encoded. */
const SECRET_PARAMETER = /[?&][^=&?]*(password|%)/i;
const UNITS = ['', 'KiB', 'MiB', 'GiB', 'TiB'];

/** In the largest unit that keeps it exact. No limit is 0. */
function size(bytes: number): string | number {
  if (bytes === Infinity) return 0;
  const power = UNITS.findLastIndex((_, index) => bytes % KiB ** index === 0);
  return power > 0 ? `${bytes / KiB ** power}${UNITS[power]}` : bytes;
}

function duration(durationMs: number): string {
  const units = { d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 };
  const exact = Object.entries(units).find(
    ([, unitMs]) => durationMs > 0 && durationMs % unitMs === 0,
  );
  return exact ? `${durationMs / exact[1]}${exact[0]}` : `${durationMs}ms`;
}

function effectiveQueue({ retention, ...queue }: QueueSettings): object {
  return {
    name: queue.name,
    storage: queue.storage,
    wal: { mode: queue.walMode },
    deduplication_mode: queue.deduplicationMode,
    latency: duration(queue.latencyMs),
    poll_max_batch: queue.pollMaxBatch,
    poll_min_batch: queue.pollMinBatch,
    poll_batch_timeout: duration(queue.pollBatchTimeoutMs),
    poll_yield_every: queue.pollYieldEvery,
    disabled_filters_by: queue.disabledFilters,
    max_message_size: size(queue.maxMessageBytes),
    retention: {
      ...(retention.maxAgeMs < Infinity && { max_age: duration(retention.maxAgeMs) }),
      ...(retention.consumed && { consumed: true, min_age: duration(retention.minAgeMs) }),
      ...(retention.maxBytes < Infinity && {
        max_bytes: size(retention.maxBytes),
        overflow: retention.overflow,
      }),
    },
  };
}

function showUser([name, user]: [string, { readonly password?: unknown }]): [string, object] {
  return [user.password ? name : shownName(name), user];
}

/** An address can hold a password too, before its host or as a parameter. */
function withoutSecrets(section: Config): object {
  const users = section.credentials?.users ?? {};
  const hide = (key: string, value: unknown): unknown => {
    if (value === users) return Object.fromEntries(Object.entries(users).map(showUser));
    if (typeof value !== 'string') return value;
    if (key === 'password' || SECRET_PARAMETER.test(value)) return HIDDEN;
    return value.replace(/^(\w+:\/\/)?([^:/]*):.*@/s, `$1$2:${HIDDEN}@`);
  };
  return JSON.parse(JSON.stringify(section, hide)) as object;
}

export function effectiveConfig(config: Config, settings: Settings): object {
  const { memory, features, layout, orchestrator, spilling } = settings;
  const resolved = {
    data_dir: settings.dataDir,
    memory: { limit: size(memory.limitBytes), spilling_percent: memory.spillingPercent },
    features: {
      metrics_enabled: { router: features.routerMetrics, storage: features.storageMetrics },
      validation_enabled: features.validation,
    },
    queues: [...settings.queues.values()].map(effectiveQueue),
    sharding: {
      bucket_count: layout.bucketCount,
      routing: Object.fromEntries(layout.shards.map(({ name, buckets }) => [name, { buckets }])),
    },
    orchestrator: {
      partitions: layout.partitions,
      rebalance_timeout: duration(orchestrator.rebalanceTimeoutMs),
      sync_timeout: duration(orchestrator.syncTimeoutMs),
    },
    spilling: {
      enable: spilling.enabled,
      root: spilling.root,
      max_total_size: size(spilling.maxTotalBytes),
      max_file_size: size(spilling.maxClientBytes),
      max_file_part_size: size(spilling.maxPartBytes),
      io_thread_pool: {
        workers_count: spilling.workersCount,
        queue_size: spilling.queueSize,
        inline: spilling.inline,
      },
    },
  };
  // Each queue has its own `wal` above. The other sections have no defaults.
  const others = Object.entries(config).filter(
    ([key]) => !(key in resolved) && key !== 'wal' && key !== 'ignored',
  );
  return { ...resolved, ...withoutSecrets(Object.fromEntries(others)) };
}
