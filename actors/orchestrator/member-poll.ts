import { invalidRequest, notAMember } from '../../protocols/errors.js';
import type { GroupPolled, Offset, PollGroup } from '../../protocols/groups.js';
import type { Filter, GroupMessage } from '../../protocols/messages.js';
import { emptyWaitMs, type Gathered } from '../../protocols/router.js';
import type { Selection } from '../../protocols/shard.js';
import { Signal, type Task } from '../runtime/task.js';
import { type GroupTools, queueOf } from './group-tools.js';
import type { Holding } from './holding.js';
import type { Member } from './member.js';

interface Reading {
  readonly holding: Holding;
  /** The grant under which it was read. */
  readonly epoch: number;
  readonly ids: number[];
}

/** Stands apart, so that V8 compiles it after the first poll and keeps it when the rest changes. */
function noteIds(messages: readonly GroupMessage[], byPartition: readonly Reading[]): void {
  for (const { partition, id } of messages) byPartition[partition]!.ids.push(id);
}

/** One poll of one member. It follows the member's partitions as they change under it. */
export class MemberPoll {
  interrupted = false;
  readonly #woken = new Signal();
  #restarted = false;

  constructor(
    private readonly tools: GroupTools,
    private readonly member: Member,
    private readonly filter: Filter,
    private readonly request: PollGroup,
  ) {}

  /** Ends the wait that is under way. */
  restart(): void {
    this.#restarted = true;
    this.#woken.fire();
    this.tools.scope.tell(this.tools.router, { type: 'cancel', reader: this.member.reader });
  }

  *run(): Task<GroupPolled> {
    const { member } = this;
    if (member.poll)
      throw invalidRequest('poll', 'the member has one open already; wait for its reply');
    member.poll = this;
    member.setProcessing(false);
    try {
      for (;;) {
        this.#restarted = false;
        const polled = yield* this.#read();
        if (member.gone) throw notAMember();
        if (polled.messages.length > 0) member.setProcessing(true);
        else if (this.#restarted && !this.interrupted) continue;
        return polled;
      }
    } finally {
      member.poll = undefined;
    }
  }

  *#read(): Task<GroupPolled> {
    const { member, tools } = this;
    const { skip, patient, outlet, batches } = this.request;
    const { settings, shards } = queueOf(tools);
    if (member.pacer.pauses && settings.latencyMs > 0) yield* this.#sleep(settings.latencyMs);
    const holdings = member.active.filter(({ partition }) => !skip?.includes(partition.id));
    if (this.#restarted || holdings.length === 0) {
      if (!this.#restarted) yield* this.#sleep(emptyWaitMs(settings.pollBatchTimeoutMs, patient));
      member.pacer.note(0, false);
      return { type: 'polled', messages: [], offsets: [], sizeBytes: 0 };
    }
    const readings = holdings.map((holding): Reading => ({
      holding,
      epoch: holding.epoch,
      ids: [],
    }));
    const { minBatch, maxBatch, pipelined } = member.options;
    const gathered = yield* tools.scope.ask(tools.router, {
      type: 'gather',
      queue: tools.queue,
      selections: shards.map((_, shard) => this.#select(holdings, shard)),
      firstShard: member.nextShard,
      minBatch: minBatch ?? (pipelined ? settings.consumeMinBatch : undefined),
      maxBatch,
      reader: member.reader,
      patient,
      outlet,
      batches,
    });
    member.nextShard = gathered.nextShard;
    // A partition that was left out, or that has just come, may have a backlog.
    const readAll = !skip?.length && !this.#restarted;
    if (pipelined) member.pacer.note(gathered.messages.length, gathered.trickled && readAll);
    return this.#deliver(readings, gathered);
  }

  /** A restart ends it early. */
  *#sleep(delayMs: number): Task {
    const cancel = this.tools.scope.after(delayMs, () => this.#woken.fire());
    yield* this.#woken.wait();
    cancel();
  }

  #select(holdings: readonly Holding[], shard: number): Selection | undefined {
    const positions: [number, number][] = [];
    let position = Infinity;
    let done: readonly number[] = [];
    for (const { partition, delivered, done: ids } of holdings) {
      if (partition.shard !== shard) continue;
      positions.push([partition.id, delivered]);
      position = Math.min(position, delivered);
      if (ids.length > 0) done = done.concat(ids);
    }
    if (positions.length === 0) return undefined;
    return { filter: this.filter, position, group: { name: this.tools.group, positions, done } };
  }

  #deliver(readings: readonly Reading[], gathered: Gathered): GroupPolled {
    let messages = gathered.messages as GroupMessage[];
    const kept = readings.filter(
      ({ holding, epoch }) =>
        holding.state === 'held' && holding.epoch === epoch && !this.member.gone,
    );
    const byPartition: Reading[] = [];
    for (const reading of kept) byPartition[reading.holding.partition.id] = reading;
    if (kept.length < readings.length) {
      messages = messages.filter(({ partition }) => byPartition[partition]);
      this.#restarted = true;
    }
    noteIds(messages, byPartition);
    const offsets: Offset[] = [];
    for (const { holding, epoch, ids } of kept) {
      const { id: partition, shard } = holding.partition;
      holding.deliver(gathered.positions[shard]!, ids);
      if (ids.length > 0) offsets.push({ partition, epoch, position: holding.delivered });
    }
    const { sizeBytes, batchSize, stampMs } = gathered;
    if (!this.request.batches) return { type: 'polled', messages, offsets, sizeBytes };
    return { type: 'polled', messages, offsets, sizeBytes, batchSize, stampMs };
  }
}
