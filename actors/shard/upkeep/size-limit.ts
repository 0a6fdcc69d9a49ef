import { SpillwayError } from '../../../protocols/errors.js';
import { quote } from '../../../protocols/text.js';
import type { Task } from '../../runtime/task.js';
import type { Log } from '../log/log.js';
import type { ShardTools } from '../shard-tools.js';
import type { Retention } from './retention.js';

/** `retention.max_bytes`, which is for all shards of the queue together. */
export class SizeLimit {
  /** Admitted and not yet in the log. */
  #pendingBytes = 0;

  constructor(
    private readonly tools: ShardTools,
    private readonly log: Log,
    private readonly retention: Retention,
  ) {}

  get applies(): boolean {
    return this.#maxBytes < Infinity;
  }

  /** Whether `dropOldest` has work to do. */
  get overflows(): boolean {
    return this.applies && this.#dropsOldest && this.#excessBytes(0) > 0;
  }

  /** Makes room for a publication by dropping what is committed, or refuses it. */
  *admit(sizeBytes: number, growthBytes: number): Task {
    const limit = (): string =>
      `retention.max_bytes of ${quote(this.tools.settings().name)} is ${this.#maxBytes}`;
    if (sizeBytes > this.#maxBytes) {
      const problem = `The publish has ${sizeBytes} bytes, and ${limit()}.`;
      throw new SpillwayError('TOO_LARGE', `${problem} Split it, or raise the limit.`);
    }
    if (this.#dropsOldest) return;
    if (growthBytes > 0 && this.#excessBytes(growthBytes) > 0) {
      yield* this.#shedCommitted(growthBytes);
      if (this.#excessBytes(growthBytes) > 0) {
        const advice = 'Let its groups catch up, raise the limit, or set overflow: drop_oldest.';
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
    this.tools.queueShards.bytes[this.tools.shardIndex] = this.log.bytes + this.#pendingBytes;
  }

  /** Committed messages go first, and then the oldest of the shards that hold most. */
  *dropOldest(): Task {
    const { bytes } = this.tools.queueShards;
    yield* this.#shedCommitted(0);
    for (let tries = 0; tries < bytes.length && this.#excessBytes(0) > 0; tries++) {
      const largest = bytes.indexOf(Math.max(...bytes));
      const aboveShare = bytes[largest]! - this.#maxBytes / bytes.length;
      yield* this.#shed(largest, Math.min(this.#excessBytes(0), aboveShare), false);
    }
  }

  get #maxBytes(): number {
    return this.tools.settings().retention.maxBytes;
  }

  get #dropsOldest(): boolean {
    return this.tools.settings().retention.overflow === 'drop_oldest';
  }

  #excessBytes(growthBytes: number): number {
    const totalBytes = this.tools.queueShards.bytes.reduce((sum, bytes) => sum + bytes, 0);
    return totalBytes + growthBytes - this.#maxBytes;
  }

  *#shedCommitted(growthBytes: number): Task {
    const { queueShards, shardIndex } = this.tools;
    if (this.log.groups.count === 0) return;
    for (let step = 0; step < queueShards.refs.length; step++) {
      const excessBytes = this.#excessBytes(growthBytes);
      if (excessBytes <= 0) return;
      yield* this.#shed((shardIndex + step) % queueShards.refs.length, excessBytes, true);
    }
  }

  *#shed(shard: number, bytes: number, committedOnly: boolean): Task {
    const { scope, queueShards, shardIndex } = this.tools;
    if (shard === shardIndex) return yield* this.retention.shed(bytes, committedOnly);
    yield* scope.tolerate(
      scope.ask(queueShards.refs[shard]!, { type: 'shed', bytes, committedOnly }),
    );
  }
}
