import type { Layout } from '../../config/settings.js';
import type { RunningQueue } from '../../config/topology.js';
import type { CursorPosition } from '../../protocols/cursor.js';
import { closedError, expected } from '../../protocols/errors.js';
import { BULKY_SCAN_BYTES, MAX_POLL_BYTES, MAX_SHORT_POLLS_BYTES } from '../../protocols/limits.js';
import type { Message } from '../../protocols/messages.js';
import type { Cancel } from '../../protocols/ports.js';
import { emptyWaitMs, type Gather, type Poll } from '../../protocols/router.js';
import { type Scan, START } from '../../protocols/shard.js';
import type { Scope } from '../runtime/context.js';
import type { Task } from '../runtime/task.js';
import type { Feed } from './feed.js';
import { interestsOf } from './interest.js';

export type PollOrder = Omit<Gather, 'type' | 'queue'> & Pick<Poll, 'endIds'>;

/** Arranges for `wake` to be called, and returns what undoes that. */
type Waiting = (wake: () => void) => Cancel;

/** To pass the mailbox costs time, which only a scan that has copied much is worth. */
function isBulky({ weightBytes }: { readonly weightBytes: number }): boolean {
  return weightBytes >= BULKY_SCAN_BYTES;
}

function among(sleepers: Set<() => void>): Waiting {
  return (wake) => {
    sleepers.add(wake);
    return () => void sleepers.delete(wake);
  };
}

/** One poll: scans the shards in turn, and waits for more until its batch is ready. */
export class OpenPoll {
  messages: Message[] = [];
  positions: number[];
  /** By shard, like the positions. The scans fill in those that are 0. */
  readonly identities: number[];
  readonly stamps: number[];
  /** See `CursorPosition`. */
  readonly neededIds: (number | undefined)[];
  /** See `Polled`. */
  readonly ends: (number | null)[] | undefined;
  nextShard: number;
  readonly minBatch: number;
  readonly maxBatch: number;
  sizeBytes = 0;
  /** When it first had messages, but too few. */
  shortSinceMs: number | undefined = undefined;
  /** See `Gathered`. */
  trickled = false;
  #weightBytes = 0;
  #cancelled = false;
  #wake: (() => void) | undefined;
  /** What it counts for in its outlet. */
  #claimedBytes = 0;
  /** Its part of `short`. */
  #shortBytes = 0;

  constructor(
    private readonly scope: Scope,
    readonly queue: RunningQueue,
    private readonly feed: Feed,
    readonly order: PollOrder,
    /** Empty for a group, whose cursors are in the journal. */
    from: readonly CursorPosition[],
    private readonly layout: Layout,
    /** What all polls hold while they wait for a fuller batch. */
    private readonly short: { bytes: number },
  ) {
    const { pollMinBatch, pollMaxBatch } = queue.settings;
    this.maxBatch = Math.min(pollMaxBatch, order.maxBatch ?? Infinity);
    this.minBatch = Math.min(this.maxBatch, order.minBatch ?? pollMinBatch);
    this.positions = order.selections.map((selection) => selection?.position ?? 0);
    this.identities = order.selections.map((_, shard) => from[shard]?.identity ?? 0);
    this.stamps = order.selections.map((_, shard) => from[shard]?.stampMs ?? 0);
    this.neededIds = from.map(({ neededId }) => neededId);
    this.ends = order.atOnce ? order.selections.map(() => null) : undefined;
    this.nextShard = order.firstShard;
  }

  cancel(): void {
    this.#cancelled = true;
    this.#wake?.();
  }

  /** Its messages are the outlet's owner's to count from here on. */
  end(): void {
    if (this.#wake) this.order.outlet?.sleepers.delete(this.#wake);
    this.#claim(0);
    this.#holdShort(0);
  }

  /**
   * Gives its batch away. The tables that a Map has outgrown still list the poll, and would keep
   * a fifth of all messages alive until they reach V8's old generation.
   */
  takeMessages(): Message[] {
    const { messages } = this;
    this.messages = [];
    return messages;
  }

  /** By shard: where a reader stands after each of its batches but the last. */
  positionsBetween(): number[][] {
    const between: number[][] = [];
    let { positions } = this;
    for (let end = this.messages.length; end > this.maxBatch;) {
      const start = end - (end % this.maxBatch || this.maxBatch);
      between.push((positions = this.#positionsBefore(start, end, positions)));
      end = start;
    }
    return between.reverse();
  }

  *run(): Task {
    yield* this.#collect();
    if (this.positions.includes(START)) yield* this.#noteEnds();
    // A batch that is too short has to wait for more, so it cannot follow a full one.
    const { length } = this.messages;
    const rest = length % this.maxBatch;
    if (length < this.maxBatch || rest === 0 || rest >= this.minBatch) return;
    this.positions = this.#positionsBefore(length - rest, length, this.positions);
    this.messages.length -= rest;
  }

  /** Of the shards that the reader has yet to come to. */
  #noteEnds(): Task<unknown> {
    const unknown = this.neededIds.flatMap((id, shard) =>
      this.positions[shard] === START && !id ? [this.#noteEnd(shard)] : [],
    );
    return this.scope.all(unknown);
  }

  *#noteEnd(shard: number): Task {
    try {
      const request = { type: 'locate', notBeforeMs: Infinity } as const;
      this.neededIds[shard] = (yield* this.scope.ask(this.queue.shards[shard]!, request)).position;
    } catch (error) {
      // The poll that comes to this shard reports it.
      expected(error);
    }
  }

  /** Steps back over the messages from `start` up to `end`, from the positions that are `behind` them. */
  #positionsBefore(start: number, end: number, behind: readonly number[]): number[] {
    const { messages, layout } = this;
    const positions = behind.slice();
    for (let index = end - 1; index >= start; index--) {
      const { shard, id } = messages[index]!;
      if (index > start && messages[index - 1]!.shard === shard) continue;
      positions[layout.shards.findIndex(({ name }) => name === shard)] = id;
    }
    return positions;
  }

  *#collect(): Task {
    const { clock } = this.scope;
    const { outlet, atOnce } = this.order;
    const timeoutMs = this.queue.settings.pollBatchTimeoutMs;
    let deadlineMs = clock.elapsedMs() + emptyWaitMs(timeoutMs, this.order.patient);
    for (let held = 0, scans = 1; ; scans++) {
      while (outlet?.full) {
        // Messages in hand count against the outlet too, so they must not wait for it for ever.
        const leftMs = held > 0 ? deadlineMs - clock.elapsedMs() : Infinity;
        if (atOnce && this.#cancelled) throw closedError();
        if (leftMs <= 0 || this.#cancelled) return;
        yield* this.#sleep(leftMs, among(outlet.sleepers));
      }
      const { version } = this.feed;
      const maxBytes = outlet?.pollBytes ?? MAX_POLL_BYTES;
      this.#claim(MAX_POLL_BYTES);
      const state = yield* this.#scanShards(maxBytes);
      this.#claim(this.sizeBytes);
      const { length } = this.messages;
      this.trickled = scans === 1 && state === 'atEnd' && length > 0;
      if (state === 'full' || atOnce || this.#cancelled || length >= this.minBatch) return;
      if (length > held) {
        this.#holdShort(this.#weightBytes);
        if (this.short.bytes > MAX_SHORT_POLLS_BYTES) return;
        const oldest = this.messages
          .slice(held)
          .reduce((min, { timestamp }) => Math.min(min, timestamp), Infinity);
        // A clock that stepped back must not make the wait longer than the timeout.
        const dueMs = clock.elapsedMs() + Math.min(timeoutMs, oldest + timeoutMs - clock.now());
        deadlineMs = held === 0 ? dueMs : Math.min(deadlineMs, dueMs);
        held = length;
        this.shortSinceMs ??= clock.elapsedMs();
      }
      const nowMs = clock.elapsedMs();
      const leftMs = deadlineMs - nowMs;
      if (leftMs <= 0) return;
      const idle = held === 0 && this.order.patient;
      const sleepMs = idle ? leftMs + this.feed.crowdMs : leftMs;
      if (state === 'atEnd') yield* this.#waitForMore(sleepMs, version);
      // The next poll of a patient reader does the scan.
      if (this.#cancelled || (idle && clock.elapsedMs() >= nowMs + sleepMs)) return;
    }
  }

  /** `version` is the feed's from before the last scans. */
  *#waitForMore(leftMs: number, version: number): Task {
    const { feed } = this;
    const interests = interestsOf(this.order.selections, this.layout.partitions);
    if (interests) yield* this.#sleep(leftMs, (wake) => feed.watch(this, interests, version, wake));
    else if (version === feed.version) yield* this.#sleep(leftMs, among(feed.sleepers));
  }

  *#scanShards(maxBytes: number): Task<'full' | 'more' | 'atEnd'> {
    const { shards } = this.queue;
    let more = false;
    for (let step = 0; step < shards.length; step++) {
      const shard = this.nextShard % shards.length;
      const selection = this.order.selections[shard];
      this.nextShard = (shard + 1) % shards.length;
      if (!selection) continue;
      const position = this.positions[shard]!;
      const held = this.messages.length;
      try {
        const scan: Scan = {
          type: 'scan',
          selection: position === selection.position ? selection : { ...selection, position },
          identity: this.identities[shard]!,
          stampMs: this.stamps[shard]!,
          neededId: this.neededIds[shard],
          endId: this.order.endIds?.[shard] ?? undefined,
          minCount: this.minBatch - held,
          maxCount: this.maxBatch * (this.order.batches ?? 1) - held,
          maxBytes: Math.max(0, maxBytes - this.#weightBytes),
          emptyHanded: held === 0,
          encoded: this.order.outlet !== undefined,
          watcher: this.feed.watchers[shard]!,
        };
        const scanned = yield* this.scope.ask(shards[shard]!, scan, isBulky);
        if (held === 0) this.messages = scanned.messages;
        else for (const message of scanned.messages) this.messages.push(message);
        this.sizeBytes += scanned.sizeBytes;
        this.#weightBytes += scanned.weightBytes;
        this.positions[shard] = scanned.position;
        this.identities[shard] = scanned.identity;
        this.stamps[shard] = scanned.stampMs;
        if (this.ends && !scanned.more) this.ends[shard] = scanned.position;
        if (scanned.full) return 'full';
        more ||= scanned.more;
      } catch (error) {
        if (held === 0) throw error;
        // What is in hand is delivered. The next poll starts at this shard, and reports it.
        expected(error);
        this.nextShard = shard;
        return 'full';
      }
    }
    return more ? 'more' : 'atEnd';
  }

  #claim(bytes: number): void {
    this.order.outlet?.add(bytes - this.#claimedBytes);
    this.#claimedBytes = bytes;
  }

  #holdShort(bytes: number): void {
    this.short.bytes += bytes - this.#shortBytes;
    this.#shortBytes = bytes;
  }

  *#sleep(delayMs: number, wait: Waiting): Task {
    yield (resume) => {
      const wake = (): void => {
        stopTimer();
        stopWaiting();
        this.#wake = undefined;
        resume();
      };
      const stopTimer = this.scope.after(delayMs, wake);
      const stopWaiting = wait((this.#wake = wake));
    };
  }
}
