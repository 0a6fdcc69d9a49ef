import type { Publication } from '../../../protocols/drafts.js';
import { expected, SpillwayError } from '../../../protocols/errors.js';
import type { Shed } from '../../../protocols/shard.js';
import { quote } from '../../../protocols/text.js';
import { Slots } from '../../runtime/slots.js';
import type { Task } from '../../runtime/task.js';
import type { Log } from '../log/log.js';
import type { ShardTools } from '../shard-tools.js';
import type { Retention } from './retention.js';

/** `retention.max_bytes`, which is for all shards of the queue together. */
export class SizeLimit {
  /** Admitted and not yet in the log. */
  #pendingBytes = 0;
  #enforcing = false;
  readonly #turn = new Slots(1);

  constructor(
    private readonly tools: ShardTools,
    private readonly log: Log,
    private readonly retention: Retention,
  ) {}

  get applies(): boolean {
    return this.#maxBytes() < Infinity;
  }

  /** Whether `dropOldest` has work to do. */
  get overflows(): boolean {
    return this.applies && this.#dropsOldest() && this.#excessBytes(0) > 0;
  }

  /**
   * Drops at once what is committed and would go for these one by one. Not if one has a key: that
   * may be a duplicate, and its first message must not go for those behind it.
   */
  *prepare(publications: readonly Publication[]): Task {
    const maxBytes = this.#maxBytes();
    const plain = ({ keyed, sizeBytes }: Publication): boolean => !keyed && sizeBytes <= maxBytes;
    if (publications.length < 2 || this.#dropsOldest() || !publications.every(plain)) return;
    yield* this.#shedCommitted(publications.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0));
  }

  /** Makes room for the `sizeBytes` that a publication stores by dropping what is committed, or refuses it. */
  *admit({ audience }: Publication, sizeBytes: number, growthBytes: number): Task {
    const limit = (): string =>
      `retention.max_bytes of ${quote(this.tools.settings().name)} is ${this.#maxBytes()}`;
    if (sizeBytes > this.#maxBytes()) {
      const problem = `The publish has ${sizeBytes} bytes, and ${limit()}.`;
      throw new SpillwayError('TOO_LARGE', `${problem} Split it, or raise the limit.`);
    }
    // A letter is redriven once, so it must not push out those before it.
    if (this.#dropsOldest() && audience === undefined) return;
    if (growthBytes > 0 && this.#excessBytes(growthBytes) > 0) {
      yield* this.#shedCommitted(growthBytes);
      if (this.#excessBytes(growthBytes) > 0) {
        const advice =
          audience === undefined
            ? 'Let its groups catch up, raise the limit, or set overflow: drop_oldest.'
            : 'Let its groups catch up or raise the limit, and redrive the rest.';
        throw new SpillwayError('QUEUE_FULL', `The queue is full: ${limit()}. ${advice}`);
      }
    }
    this.#pendingBytes += growthBytes;
    this.publish();
  }

  /** The append has ended, well or not. */
  settle(): void {
    this.#pendingBytes = 0;
    this.publish();
  }

  /** Tells the queue's other shards how much this one holds. */
  publish(): void {
    const { shardIndex, queueShards } = this.tools;
    queueShards.bytes[shardIndex] = this.log.bytes + this.#pendingBytes;
    if (queueShards.oldestMs[shardIndex] === Infinity) queueShards.oldestMs[shardIndex] = 0;
  }

  /** Runs `dropOldest` in the background, once at a time. */
  enforce(): void {
    if (this.overflows && !this.#enforcing) this.tools.scope.attempt(this.#enforce());
  }

  /** Committed messages go first, and then the oldest, whichever shard has them. */
  *dropOldest(): Task {
    const { scope, queueShards } = this.tools;
    yield* this.#shedCommitted(0);
    while (this.overflows) {
      const { shard, timeMs } = this.#oldest();
      if (shard < 0) return;
      const bytes = queueShards.bytes[shard];
      try {
        yield* this.#order(shard, undefined, false);
      } catch (error) {
        const { code, message } = expected(error);
        scope.logger.warn({ code }, message);
        queueShards.oldestMs[shard] = Infinity;
      }
      // Its node may have a higher limit, and then would never drop anything.
      const next = this.#oldest();
      if (next.shard === shard && next.timeMs === timeMs && queueShards.bytes[shard] === bytes)
        return;
    }
  }

  /** Does this shard's part, for whichever shard found the queue full. */
  shed({ bytes, committedOnly }: Omit<Shed, 'type'>): Task {
    if (bytes !== undefined) return this.retention.shedCommitted(bytes);
    return this.#turn.run(this.#shedExcess(committedOnly));
  }

  *#enforce(): Task {
    this.#enforcing = true;
    try {
      yield* this.dropOldest();
    } finally {
      this.#enforcing = false;
    }
  }

  /** Several shards may ask for the same excess, so it is measured again in this one's turn. */
  *#shedExcess(committedOnly: boolean): Task {
    if (!this.overflows) return;
    if (committedOnly) return yield* this.retention.shedCommitted(this.#excessBytes(0));
    const { shardIndex, queueShards } = this.tools;
    const untilMs = this.#oldest(shardIndex).timeMs;
    const oldestMs = yield* this.retention.shedUntil(this.#excessBytes(0), untilMs);
    queueShards.oldestMs[shardIndex] = oldestMs;
  }

  /** The shard that may have the oldest message. This one has the newest, so it loses a tie. */
  #oldest(except = -1): { shard: number; timeMs: number } {
    const { bytes, oldestMs } = this.tools.queueShards;
    let oldest = { shard: -1, timeMs: Infinity };
    for (let step = 1; step <= bytes.length; step++) {
      const shard = (this.tools.shardIndex + step) % bytes.length;
      const timeMs = oldestMs[shard]!;
      if (shard !== except && bytes[shard]! > 0 && timeMs < oldest.timeMs)
        oldest = { shard, timeMs };
    }
    return oldest;
  }

  #maxBytes(): number {
    return this.tools.settings().retention.maxBytes;
  }

  #dropsOldest(): boolean {
    return this.tools.settings().retention.overflow === 'drop_oldest';
  }

  #excessBytes(growthBytes: number): number {
    const totalBytes = this.tools.queueShards.bytes.reduce((sum, bytes) => sum + bytes, 0);
    return totalBytes + growthBytes - this.#maxBytes();
  }

  *#shedCommitted(growthBytes: number): Task {
    const { scope, queueShards, shardIndex } = this.tools;
    if (this.log.groups.count === 0) return;
    for (let step = 0; step < queueShards.refs.length; step++) {
      const excessBytes = this.#excessBytes(growthBytes);
      if (excessBytes <= 0) return;
      const shard = (shardIndex + step) % queueShards.refs.length;
      yield* scope.tolerate(this.#order(shard, growthBytes > 0 ? excessBytes : undefined, true));
    }
  }

  #order(shard: number, bytes: Shed['bytes'], committedOnly: boolean): Task<unknown> {
    const { scope, queueShards, shardIndex } = this.tools;
    const order: Shed = { type: 'shed', bytes, committedOnly };
    return shard === shardIndex ? this.shed(order) : scope.ask(queueShards.refs[shard]!, order);
  }
}
