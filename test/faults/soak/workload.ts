import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import type { BatchItem, Config, Spillway, Worker } from '../../../system/index.js';
import { Random } from '../../support/random.js';

const BATCH_MESSAGES = 50;
const BATCH_PAUSE_MS = 50;
const STATE_KEYS = 5000;
const JOB_KEYS = 64;
const PADDING = 'x'.repeat(200);

interface Job {
  readonly sequence: number;
  readonly padding: string;
}

export function soakConfig(directory: string, maxAgeS: number): Config {
  return {
    data_dir: `${directory}/data`,
    memory: { limit: '16MiB' },
    spilling: { root: `${directory}/spill` },
    sharding: { routing: { a: { buckets: [[1, 1500]] }, b: { buckets: [[1501, 3000]] } } },
    queues: [
      { name: 'events', deduplication_mode: 'extended', retention: { max_age: maxAgeS } },
      { name: 'state', deduplication_mode: 'keep_latest', storage: 'disk' },
      { name: 'jobs', wal: { mode: 'fsync' }, retention: { consumed: true, min_age: 0 } },
      {
        name: 'overflow',
        wal: { mode: 'none' },
        retention: { max_bytes: maxAgeS * 1_000_000, overflow: 'drop_oldest' },
      },
    ],
  };
}

function batchOf(item: (index: number) => BatchItem): BatchItem[] {
  return Array.from({ length: BATCH_MESSAGES }, (_, index) => item(index));
}

/** Paced traffic on four kinds of queue. Each loop throws when a promise is broken. */
export class Workload {
  published = 0;
  handled = 0;
  joins = 0;
  readonly #random = new Random(1);
  /** By sharding key: how many jobs have been published, and how many handled. */
  readonly #sentJobs = new Array<number>(JOB_KEYS).fill(0);
  readonly #handledJobs = new Array<number>(JOB_KEYS).fill(0);

  constructor(
    private readonly system: Spillway,
    private readonly signal: AbortSignal,
  ) {}

  async run(): Promise<void> {
    await Promise.all([
      this.#pace((round) => this.#publishEvents(round)),
      this.#pace(() => this.#publishState()),
      this.#pace(() => this.#publishJobs()),
      this.#pace(() => this.#publishOverflow()),
      this.#readEvents(),
      this.#churnWorkers(),
    ]);
    const last = this.#startWorker();
    while ((await this.system.queue('jobs').stats()).groups.workers!.lag > 0) await delay(100);
    await last.close();
    assert.deepEqual(this.#handledJobs, this.#sentJobs, 'a job was never handled');
    assert(
      (await this.system.queue('state').stats()).messages <= STATE_KEYS,
      'a key is held twice',
    );
  }

  async #pace(publish: (round: number) => Promise<unknown>): Promise<void> {
    for (let round = 0; !this.signal.aborted; round++) {
      await Promise.all([publish(round), delay(BATCH_PAUSE_MS)]);
      this.published += BATCH_MESSAGES;
    }
  }

  /** A main and a standby publisher both send everything. */
  async #publishEvents(round: number): Promise<void> {
    const batch = batchOf((index) => ({ payload: PADDING, deduplicationKey: `${round}/${index}` }));
    const options = { shardingKey: `${round % JOB_KEYS}` };
    const send = async (): Promise<number[]> =>
      (await this.system.queue('events').publishBatch(batch, options)).map(({ id }) => id);
    const [first, second] = await Promise.all([send(), send()]);
    assert.deepEqual(second, first, 'a duplicate was stored');
  }

  #publishState(): Promise<unknown> {
    const key = (): string => `${this.#random.int(1, STATE_KEYS)}`;
    const batch = batchOf(() => ({ payload: PADDING, deduplicationKey: key() }));
    return this.system.queue('state').publishBatch(batch);
  }

  #publishJobs(): Promise<unknown> {
    const publishOne = (): Promise<unknown> => {
      const key = this.#random.int(0, JOB_KEYS - 1);
      const payload: Job = { sequence: this.#sentJobs[key]!++, padding: PADDING };
      return this.system.queue('jobs').publish({ payload, shardingKey: `${key}` });
    };
    return Promise.all(Array.from({ length: BATCH_MESSAGES }, publishOne));
  }

  #publishOverflow(): Promise<unknown> {
    const payload = Buffer.alloc(2000);
    return this.system.queue('overflow').publishBatch(batchOf(() => ({ payload })));
  }

  async #readEvents(): Promise<void> {
    const { signal } = this;
    for await (const batch of this.system.queue('events').joinGroup('readers', { signal })) {
      await batch.commit().catch((error: unknown) => signal.aborted || Promise.reject(error));
    }
  }

  /** Three workers, of which the oldest is replaced every few seconds. */
  async #churnWorkers(): Promise<void> {
    const workers = [this.#startWorker(), this.#startWorker()];
    while (!this.signal.aborted) {
      workers.push(this.#startWorker());
      await delay(3000);
      await workers.shift()!.close();
    }
    for (const worker of workers) await worker.close();
  }

  /** A job that is skipped stops its key's count for good, which the end of the run reports. */
  #startWorker(): Worker {
    this.joins += 1;
    return this.system.queue<Job>('jobs').consume('workers', ({ payload, shardingKey }) => {
      const key = Number(shardingKey);
      if (payload.sequence === this.#handledJobs[key]) this.#handledJobs[key] += 1;
      this.handled += 1;
    });
  }
}
