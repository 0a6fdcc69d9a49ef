import { GiB, MiB } from '../protocols/limits.js';
import type { CheckedConfig } from './check.js';
import { clusterSettings } from './cluster.js';
import { credentialsOf } from './credentials.js';
import { readAddress } from './listen.js';
import { queueSettings } from './queues.js';
import { layoutOf } from './routing.js';
import { metricsByLayer, type NativeConfig } from './schema/native.js';
import { readMilliseconds } from './schema/units.js';
import type { FeatureSettings, Settings, SpillingSettings } from './settings.js';
import { warningsAbout } from './warnings.js';

/** Fills in the defaults. */
export function settingsOf(config: CheckedConfig): Settings {
  const { memory = {}, orchestrator = {}, wal = {}, tls, credentials, cluster } = config;
  const queues = (config.queues ?? []).map((entry) => queueSettings(entry, wal.mode ?? 'write'));
  const listen = readAddress(config.listen);
  const layout = layoutOf(config.sharding, orchestrator.partitions);
  return {
    dataDir: config.data_dir,
    memory: {
      limitBytes: memory.limit ?? 256 * MiB,
      spillingPercent: memory.spilling_percent ?? 80,
    },
    features: featureSettings(config),
    queues: new Map(queues.map((queue) => [queue.name, queue])),
    layout,
    spilling: spillingSettings(config),
    orchestrator: {
      rebalanceTimeoutMs: readMilliseconds(orchestrator.rebalance_timeout ?? 0.1, 's'),
      syncTimeoutMs: readMilliseconds(orchestrator.sync_timeout ?? 10, 's'),
    },
    ...(listen && { listen }),
    ...(typeof tls === 'object' && {
      tls: { certFile: tls.cert_file, keyFile: tls.key_file, caFile: tls.ca_file },
    }),
    ...(credentials && { credentials: credentialsOf(credentials) }),
    ...(cluster && { cluster: clusterSettings(cluster, layout) }),
    ignored: config.ignored ?? [],
    warnings: warningsAbout(config),
  };
}

function featureSettings({ features = {} }: NativeConfig): FeatureSettings {
  const metrics = metricsByLayer(features.metrics_enabled);
  return {
    validation: features.validation_enabled ?? true,
    routerMetrics: metrics.router,
    storageMetrics: metrics.storage,
  };
}

function spillingSettings({ spilling = {} }: NativeConfig): SpillingSettings {
  return {
    enabled: spilling.enable ?? true,
    root: spilling.root ?? '',
    maxTotalBytes: (spilling.max_total_size ?? 20 * GiB) || Infinity,
    maxClientBytes: spilling.max_file_size || Infinity,
    maxPartBytes: spilling.max_file_part_size ?? 100 * MiB,
    workersCount: spilling.io_thread_pool?.workers_count ?? 2,
    queueSize: spilling.io_thread_pool?.queue_size ?? 1000,
    inline: spilling.io_thread_pool?.inline ?? true,
  };
}
