import type { SpillingSettings } from '../../config/settings.js';
import { SpillwayError } from '../../protocols/errors.js';
import { MIN_PART_BYTES } from '../../protocols/limits.js';
import { quote } from '../../protocols/text.js';

export interface Usage {
  readonly clientBytes: number;
  readonly totalBytes: number;
}

/** The key of the limit that a write would pass, if any. */
export function exceededKey(
  settings: SpillingSettings,
  usage: Usage,
  sizeBytes: number,
): 'max_file_size' | 'max_total_size' | undefined {
  if (usage.clientBytes + sizeBytes > settings.maxClientBytes) return 'max_file_size';
  if (usage.totalBytes + sizeBytes > settings.maxTotalBytes) return 'max_total_size';
  return undefined;
}

export function quotaError(
  settings: SpillingSettings,
  usage: Usage,
  sizeBytes: number,
  client: string,
): SpillwayError | undefined {
  const key = exceededKey(settings, usage, sizeBytes);
  if (!key) return undefined;
  const [usedBytes, limitBytes] =
    key === 'max_file_size'
      ? [usage.clientBytes, settings.maxClientBytes]
      : [usage.totalBytes, settings.maxTotalBytes];
  return new SpillwayError(
    'SPILL_LIMIT',
    `${quote(client)} cannot spill ${sizeBytes} more bytes: spilling.${key} is ${limitBytes} ` +
      `and ${usedBytes} are in use. Raise the limit, or free some: the metrics show what holds it.`,
  );
}

/** Parts grow with their client, so that deleting frees disk early and few files are needed. */
export function partSize(settings: SpillingSettings, liveBytes: number): number {
  return Math.min(settings.maxPartBytes, Math.max(MIN_PART_BYTES, liveBytes / 4));
}
