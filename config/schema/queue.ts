import { z } from 'zod';
import { MAX_BATCH_BYTES, MAX_BATCH_MESSAGES } from '../../protocols/limits.js';
import { choice, duration, flag, integer, name, section, sectionWith, size } from './fields.js';

/** Ages are compared with timestamps, so no timer limits them. This is about 300 years. */
const MAX_AGE_MS = 1e13;

export const walMode = choice('write', 'fsync', 'none');

const retention = section({
  /** Drops messages older than this. Seconds, or a string such as `7d`. Default: no limit. */
  max_age: duration('s', 1, MAX_AGE_MS),
  /** Drops what every group has committed. Default: false. */
  consumed: flag,
  /** How long `consumed` keeps a message in any case. Seconds. Default: 600. */
  min_age: duration('s', 0, MAX_AGE_MS),
  /** The most that the queue holds. Bytes, or a string such as `1GiB`. Default: no limit. */
  max_bytes: size(1),
  /** At `max_bytes`, whether to refuse publishes or drop old messages. Default: `reject`. */
  overflow: choice('reject', 'drop_oldest'),
});

export const queue = sectionWith(
  {
    /** Any well-formed text of 1 to 255 characters. */
    name,
  },
  {
    /** `memory` keeps messages in RAM while the budget allows; `disk`, only a tail. Default: `memory`. */
    storage: choice('memory', 'disk'),
    /** What a repeated `deduplicationKey` does. Default: `basic`, which refuses it. */
    deduplication_mode: choice('basic', 'extended', 'keep_first', 'keep_latest'),
    /** The least time between two wake-ups of a waiting subscriber. Milliseconds. Default: 1. */
    latency: duration('ms', 0),
    /** The most messages in one batch. Default: 100. */
    poll_max_batch: integer(1, MAX_BATCH_MESSAGES),
    /** A poll returns as soon as this many match. Default: 10, or `poll_max_batch` if that is less. */
    poll_min_batch: integer(1, MAX_BATCH_MESSAGES),
    /** How long a poll waits for `poll_min_batch` messages. Seconds. Default: 0.5. */
    poll_batch_timeout: duration('s', 0),
    /** A scan gives way to other work after this many messages. Default: 512. */
    poll_yield_every: integer(1),
    /** Fields that subscribers may not filter by. Default: none. */
    disabled_filters_by: z.array(choice('routing_key', 'sharding_key')),
    /** Bytes, or a string such as `1MiB`; at most 256 MiB. Default: 16 MiB. */
    max_message_size: size(1, MAX_BATCH_BYTES),
    /** Overrides the global `wal.mode` for this queue. */
    wal: section({ mode: walMode }),
    /** Default: everything is kept. */
    retention,
  },
);

export const queueEntry = z.union([name, queue]);
export const queues = z.array(queueEntry);

export type QueueConfig = z.output<typeof queue>;
