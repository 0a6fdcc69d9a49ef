import type { Config } from '../../config/index.js';
import type { Random } from '../support/random.js';
import { DATA } from './world/world.js';

export const MAX_AGE_MS = 1500;
export const MAX_BYTES = 12_000;

const RETENTIONS = {
  none: {},
  age: { max_age: MAX_AGE_MS / 1000 },
  consumed: { consumed: true, min_age: 0 },
  full: { max_bytes: MAX_BYTES },
  ring: { max_bytes: MAX_BYTES, overflow: 'drop_oldest' },
} as const;

export interface QueuePlan {
  readonly name: string;
  readonly wal: 'write' | 'fsync' | 'none';
  readonly deduplication: 'basic' | 'extended' | 'keep_first' | 'keep_latest';
  readonly retention: keyof typeof RETENTIONS;
  /** How many deduplication keys go with each sharding key. */
  readonly keys: number;
  /** How its one group reads. */
  readonly group: 'members' | 'workers';
}

export interface Scenario {
  readonly queues: readonly QueuePlan[];
  readonly config: Config;
}

function planQueue(random: Random, name: string): QueuePlan {
  return {
    name,
    wal: random.pick(['write', 'write', 'fsync', 'fsync', 'none']),
    deduplication: random.pick(['basic', 'extended', 'keep_first', 'keep_latest', 'keep_latest']),
    retention: random.pick(['none', 'none', 'none', 'age', 'consumed', 'full', 'ring']),
    keys: random.pick([0, 2, 8, 100]),
    group: random.pick(['members', 'members', 'workers']),
  };
}

export function pickScenario(random: Random): Scenario {
  const queues = random.pick([['a'], ['a'], ['a', 'b']]).map((name) => planQueue(random, name));
  const config: Config = {
    data_dir: DATA,
    features: { metrics_enabled: false },
    memory: { limit: random.pick([24_000, 64_000, 1_000_000]) },
    queues: queues.map(({ name, wal, deduplication, retention }) => ({
      name,
      wal: { mode: wal },
      deduplication_mode: deduplication,
      retention: RETENTIONS[retention],
      storage: random.pick(['memory', 'disk']),
      poll_max_batch: random.pick([5, 30, 100]),
      poll_min_batch: random.pick([1, 5]),
      poll_batch_timeout: 0.3,
      poll_yield_every: random.pick([4, 512]),
    })),
    ...(random.chance(0.4) && {
      sharding: { routing: { s1: { buckets: [[1, 1500]] }, s2: { buckets: [[1501, 3000]] } } },
    }),
    orchestrator: { partitions: random.int(2, 5), rebalance_timeout: 0.02 },
    spilling: {
      max_total_size: random.pick([0, 0, 30_000]),
      io_thread_pool: { workers_count: random.int(1, 3) },
    },
  };
  return { queues, config };
}
