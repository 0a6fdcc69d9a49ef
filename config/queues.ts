import { MiB } from '../protocols/limits.js';
import { quote } from '../protocols/text.js';
import { mention, type Report } from './report.js';
import { name } from './schema/fields.js';
import { queue, type QueueConfig } from './schema/queue.js';
import { readMilliseconds } from './schema/units.js';
import type { QueueSettings, WalMode } from './settings.js';
import { closest, find, isMap, itemsOf, type Node } from './tree.js';
import { valueOf } from './values.js';

const DEFAULT_MAX_BATCH = 100;
const DEFAULT_MIN_BATCH = 10;

export function queueNameOf(entry: Node): string | undefined {
  return valueOf(isMap(entry) ? find(entry, 'name') : entry, name);
}

/** Checks what the schema cannot see in one value alone. */
export function checkQueues(list: Node | undefined, report: Report): void {
  const seen = new Map<string, Node>();
  for (const entry of itemsOf(list)) {
    checkBatchSizes(entry, report);
    const queueName = queueNameOf(entry);
    if (queueName === undefined) continue;
    const first = seen.get(queueName);
    if (first)
      report.add(entry, `the queue ${quote(queueName)} is already at ${mention(first)}. Keep one.`);
    else seen.set(queueName, entry);
  }
}

function checkBatchSizes(entry: Node, report: Report): void {
  const written = find(entry, 'poll_max_batch');
  const maximum = written ? valueOf(written, queue.shape.poll_max_batch) : DEFAULT_MAX_BATCH;
  const minimum = valueOf(find(entry, 'poll_min_batch'), queue.shape.poll_min_batch);
  if (minimum === undefined || maximum === undefined || minimum <= maximum) return;
  report.add(
    closest(entry, 'poll_min_batch'),
    `${minimum} is above poll_max_batch, which is ${maximum}. Lower it, or raise the maximum.`,
  );
}

export function queueSettings(entry: string | QueueConfig, walMode: WalMode): QueueSettings {
  const config: QueueConfig = typeof entry === 'string' ? { name: entry } : entry;
  const { retention = {} } = config;
  const pollMaxBatch = config.poll_max_batch ?? DEFAULT_MAX_BATCH;
  return {
    name: config.name,
    storage: config.storage ?? 'memory',
    walMode: config.wal?.mode ?? walMode,
    deduplicationMode: config.deduplication_mode ?? 'basic',
    latencyMs: config.latency ?? 1,
    pollMaxBatch,
    pollMinBatch: config.poll_min_batch ?? Math.min(DEFAULT_MIN_BATCH, pollMaxBatch),
    consumeMinBatch: config.poll_min_batch ?? 1,
    pollBatchTimeoutMs: readMilliseconds(config.poll_batch_timeout ?? 0.5, 's'),
    pollYieldEvery: config.poll_yield_every ?? 512,
    disabledFilters: [...new Set(config.disabled_filters_by)].sort(),
    maxMessageBytes: config.max_message_size ?? 16 * MiB,
    retention: {
      maxAgeMs: readMilliseconds(retention.max_age ?? Infinity, 's'),
      maxBytes: retention.max_bytes ?? Infinity,
      overflow: retention.overflow ?? 'reject',
      consumed: retention.consumed ?? false,
      minAgeMs: readMilliseconds(retention.min_age ?? 600, 's'),
    },
  };
}
