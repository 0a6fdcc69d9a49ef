import { isDeepStrictEqual } from 'node:util';
import type { SpillwayError } from '../../../protocols/errors.js';
import type { Message, PublishResult } from '../../../protocols/messages.js';
import type { History } from '../history.js';
import { MAX_AGE_MS, MAX_BYTES, type QueuePlan } from '../scenario.js';
import type { World } from '../world/world.js';
import { Sent, serialOf } from './sent.js';

/** About the most that a message's keys and encoding add to its payload. */
const OVERHEAD_BYTES = 40;

/** Holds every answer about one queue's messages against the promises. */
export class QueueBook {
  readonly sent: Sent[] = [];
  /** Those that the group has tried to commit, which retention may therefore drop. */
  readonly consumed = new Set<Sent>();
  /** How far the wall clock has been stepped, in either direction. */
  skewMs = 0;
  readonly #history: History;
  readonly #byPlace = new Map<string, Sent>();
  readonly #byKey = new Map<string | undefined, Sent[]>();
  #totalBytes = 0;
  /** Under `wal.mode: none`, nothing is promised of what was sent before this moment. */
  #wipedAt = 0;

  constructor(
    readonly plan: QueuePlan,
    private readonly world: World,
  ) {
    this.#history = world.history;
  }

  compose(sizeBytes: number, shardingKey: string | undefined, key: string | undefined): Sent {
    const sent = new Sent(this.sent.length, sizeBytes, shardingKey, key);
    this.sent.push(sent);
    if (key !== undefined) this.#byKey.set(key, [...this.#sharingKey(sent), sent]);
    return sent;
  }

  /** Returns the moment of the attempt. */
  sending(batch: readonly Sent[]): number {
    const at = this.#history.moment();
    for (const sent of batch) {
      sent.chances += 1;
      this.#totalBytes += sent.sizeBytes * 1.25 + OVERHEAD_BYTES;
      if (sent.attempts++ > 0) continue;
      Object.assign(sent, { batch, sentAt: at, sentMs: this.world.loop.elapsedMs() });
    }
    return at;
  }

  acknowledged(batch: readonly Sent[], results: readonly PublishResult[], sentAt: number): void {
    const mode = this.plan.deduplication;
    this.#history.note(`acknowledged ${batch[0]} as ${JSON.stringify(results)}`);
    this.#check(results.length === batch.length, 'a batch got the wrong number of results');
    batch.forEach((sent, index) => {
      const result = results[index]!;
      if (result.duplicate) {
        this.#history.count('path: duplicate');
        const possible = this.#hasRival(sent) || sent.attempts > 1;
        this.#check(possible, `${sent} is called a duplicate of nothing`);
      } else this.#checkKeyWasFree(sent, sentAt);
      if (result.duplicate && mode === 'keep_first') this.#refuse(sent);
      else this.#promise(sent, result);
    });
  }

  refused(batch: readonly Sent[], { code }: SpillwayError): void {
    this.#history.note(`refused ${batch[0]} and ${batch.length - 1} more: ${code}`);
    if (code === 'DUPLICATE' || code === 'PAYLOAD_MISMATCH') {
      this.#history.count('path: duplicate');
      const possible = batch.some((sent) => this.#hasRival(sent));
      this.#check(possible, `${batch[0]} is refused as a duplicate of nothing`);
    }
    if (code !== 'OUTCOME_UNKNOWN') for (const sent of batch) this.#refuse(sent);
  }

  /** Checks a message that any reader got. Having been delivered, it must be kept. */
  delivered(message: Message): Sent {
    const sent = this.sent[serialOf(message)];
    if (!sent) throw new Error(`${message.shard}:${message.id} was never sent`);
    const { payload, deduplicationKey, routingKey, shardingKey } = message;
    const intact = isDeepStrictEqual({ payload, deduplicationKey, routingKey }, sent.item);
    this.#check(intact && shardingKey === sent.shardingKey, `${sent} is altered`);
    this.#check(sent.chances > 0, `${sent} was refused, and is delivered`);
    this.#promise(sent, message);
    return sent;
  }

  /** What must be in the queue from now on, unless it is trimmed or replaced. */
  get promised(): Sent[] {
    return this.sent.filter((sent) => sent.promised);
  }

  /** Power is lost, and only what was promised by `syncedMs` had to be on the device. */
  losePower(syncedMs: number): void {
    if (this.plan.wal === 'fsync') return;
    for (const sent of this.promised) if (sent.promised!.ms > syncedMs) sent.promised = undefined;
  }

  /** The process or a shard has lost its RAM. */
  loseMemory(): void {
    if (this.plan.wal !== 'none') return;
    this.#wipedAt = this.#history.moment();
    for (const sent of this.sent) sent.promised = undefined;
  }

  /** Whether retention can have dropped it by now. */
  mayBeTrimmed(sent: Sent): boolean {
    switch (this.plan.retention) {
      case 'none':
        return false;
      case 'age':
        return this.world.loop.elapsedMs() - sent.sentMs + this.skewMs + 2 >= MAX_AGE_MS;
      case 'consumed':
        return this.consumed.has(sent);
      case 'full':
        return this.consumed.has(sent) && this.#totalBytes > MAX_BYTES;
      case 'ring':
        return this.#totalBytes > MAX_BYTES;
    }
  }

  /** Whether `keep_latest` can have replaced it. */
  mayBeReplaced(sent: Sent): boolean {
    const later = (other: Sent): boolean => other.chances > 0 && other.sentAt >= sent.sentAt;
    return (
      this.plan.deduplication === 'keep_latest' &&
      this.#sharingKey(sent).some((other) => other.serial > sent.serial && later(other))
    );
  }

  #sharingKey({ key }: Sent): Sent[] {
    return this.#byKey.get(key) ?? [];
  }

  #hasRival(sent: Sent): boolean {
    return this.#sharingKey(sent).some((other) => other !== sent && other.chances > 0);
  }

  #checkKeyWasFree(sent: Sent, sentAt: number): void {
    if (sentAt < this.#wipedAt) return;
    const holder = this.#sharingKey(sent).find(
      (other) =>
        (other.promised?.at ?? Infinity) < sentAt &&
        !this.mayBeTrimmed(other) &&
        (this.plan.retention === 'none' || !this.mayBeReplaced(other)),
    );
    if (holder) this.#check(false, `${sent} is stored as new, though ${holder} holds its key`);
  }

  #refuse(sent: Sent): void {
    sent.chances -= 1;
    this.#check(sent.chances > 0 || !sent.place, `${sent} was delivered, and is refused`);
  }

  #promise(sent: Sent, { shard, id }: Pick<Message, 'shard' | 'id'>): void {
    const owner = this.#byPlace.get(`${shard}:${id}`) ?? sent;
    if (owner !== sent) this.#check(false, `${sent} has the id of ${owner}`);
    this.#byPlace.set(`${shard}:${id}`, sent);
    const moved = sent.place !== undefined && sent.place.id !== id;
    this.#check(!moved || sent.attempts > 1, `${sent} is also at ${id}`);
    if (moved && id < sent.place!.id) return;
    sent.place = { shard, id };
    if (moved) sent.promised = undefined;
    if (sent.sentAt < this.#wipedAt) return;
    sent.promised ??= { at: this.#history.moment(), ms: this.world.loop.elapsedMs() };
  }

  #check(holds: boolean, problem: string): void {
    if (!holds) this.#history.violate(`queue ${this.plan.name}: ${problem}`);
  }
}
