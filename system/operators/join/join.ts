import { MAX_TABLE_ENTRIES } from '../../../protocols/limits.js';
import { type ItemCodec, itemCodec } from '../encoding/item-codec.js';
import { KeyEncoder } from '../encoding/key-encoder.js';
import { fanOut, Partitions } from '../hashing/partitions.js';
import type { Batches } from '../job/batch.js';
import type { Feed } from '../job/feed.js';
import type { Job } from '../job/job.js';
import type { HashJoinOptions } from '../options.js';
import type { RecordSink } from '../runs/record.js';
import { RunReader } from '../runs/run-reader.js';
import { Run } from '../runs/run.js';
import { JoinTable, tableBytes } from './join-table.js';
import { Probe } from './probe.js';
import { opposite, type Pair, Pairing, type Side, type Task, taskOf } from './sides.js';
import { crossProduct, hasSingleKey } from './single-key.js';

/**
 * A grace hash join. While the right side fits in a table, the left streams past it. Otherwise both
 * are partitioned by key, and each pair of partitions is joined with the smaller one in the table.
 */
export class Join<Left, Right> {
  readonly #codec: ItemCodec<Left | Right>;
  readonly #keys: KeyEncoder;
  readonly #pairing: Pairing;
  readonly #pending: Task[] = [];
  #cuts = 0;

  constructor(
    private readonly job: Job,
    private readonly options: HashJoinOptions<Left, Right>,
  ) {
    this.#keys = new KeyEncoder(job.own('key'));
    this.#codec = itemCodec(job.own('item'), options.codec);
    this.#pairing = new Pairing(this.#codec, options.type ?? 'inner');
  }

  async *run(left: Feed<Left>, right: Feed<Right>): Batches<Pair> {
    yield* this.#consume(left, right);
    for (let task; (task = this.#pending.pop());) yield* this.#perform(task);
  }

  async *#consume(left: Feed<Left>, right: Feed<Right>): Batches<Pair> {
    const { job } = this;
    const { leftKey, rightKey } = this.options;
    const limitBytes = job.budget.plan();
    const table = new JoinTable(job);
    await this.#fill(right, rightKey, table, () => table.exceeds(limitBytes));

    const unprobed = new Run(job);
    if (right.done) {
      const probe = new Probe(job, this.#pairing, this.#pending, table, 'left');
      for (let roomy = true; roomy; roomy &&= !job.budget.crowded) {
        const enoughBytes = unprobed.sizeBytes + job.budget.blockBytes;
        await this.#fill(left, leftKey, unprobed, () => unprobed.sizeBytes >= enoughBytes);
        roomy = yield* probe.matches(unprobed.seal());
        if (roomy && left.done) return yield* probe.leftovers();
      }
    }

    const [lefts, rights] = this.#newPartitions(fanOut(job, limitBytes));
    await table.moveTo(rights);
    await this.#partition(right, rightKey, rights);
    await new RunReader(job, unprobed).copyTo(lefts);
    lefts.seal();
    yield [];
    await this.#partition(left, leftKey, lefts);
    this.#postpone(lefts, rights);
  }

  #fill<Item extends Left | Right>(
    feed: Feed<Item>,
    keyOf: (item: Item) => unknown,
    sink: RecordSink,
    isFull: () => boolean,
  ): Promise<void> {
    return feed.fill((item) => {
      sink.append(this.#keys.encode(keyOf(item)), this.#codec.encode(item), false);
      return isFull();
    });
  }

  async #partition<Item extends Left | Right>(
    feed: Feed<Item>,
    keyOf: (item: Item) => unknown,
    partitions: Partitions,
  ): Promise<void> {
    while (!feed.done) {
      this.job.budget.plan();
      await this.#fill(feed, keyOf, partitions, () => false);
      partitions.relieve();
    }
    partitions.seal();
  }

  #newPartitions(count: number): [lefts: Partitions, rights: Partitions] {
    const seed = ++this.#cuts;
    return [new Partitions(this.job, count, seed), new Partitions(this.job, count, seed)];
  }

  #postpone(lefts: Partitions, rights: Partitions): void {
    lefts.runs.forEach((left, index) => {
      this.#pending.push({ left, right: rights.runs[index]! });
    });
  }

  async *#perform(task: Task): Batches<Pair> {
    const { job } = this;
    const small: Side = tableBytes(task.left) < tableBytes(task.right) ? 'left' : 'right';
    const count = task[small].empty ? 0 : task[small].count;
    const neededBytes = tableBytes(task[small]);
    const limitBytes = job.budget.plan();
    if (count === 0 && !this.#pairing.keepsUnmatched(opposite(small))) {
      task[opposite(small)].discard();
    } else if (count <= 1 || (neededBytes <= limitBytes && count <= MAX_TABLE_ENTRIES)) {
      yield* this.#joinInTable(task, small);
    } else if (await hasSingleKey(job, task)) {
      yield* crossProduct(job, this.#pairing, task);
    } else await this.#cut(task, fanOut(job, limitBytes, neededBytes));
  }

  async *#joinInTable(task: Task, tableSide: Side): Batches<Pair> {
    const { job } = this;
    const probeSide = opposite(tableSide);
    const table = new JoinTable(job);
    await new RunReader(job, task[tableSide]).copyTo(table);
    const probe = new Probe(job, this.#pairing, this.#pending, table, probeSide);
    if (yield* probe.matches(task[probeSide])) return yield* probe.leftovers();
    const records = new Run(job);
    await table.moveTo(records);
    this.#pending.push(taskOf(tableSide, records.seal(), task[probeSide]));
    yield [];
  }

  async #cut({ left, right }: Task, count: number): Promise<void> {
    const [lefts, rights] = this.#newPartitions(count);
    await new RunReader(this.job, left).copyTo(lefts);
    lefts.seal();
    await new RunReader(this.job, right).copyTo(rights);
    rights.seal();
    this.#postpone(lefts, rights);
  }
}
