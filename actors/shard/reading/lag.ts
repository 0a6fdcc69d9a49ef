import { DISK_CACHE_BYTES } from '../../../protocols/limits.js';
import { type Filter, isFiltered } from '../../../protocols/messages.js';
import type { GroupState } from '../../../protocols/shard.js';
import { Slots } from '../../runtime/slots.js';
import type { Task } from '../../runtime/task.js';
import { uncommitted } from '../log/group-cursors.js';
import type { Segment } from '../log/segment.js';
import { type Source, Walk } from './walk.js';

/** To walk so few costs about as much as to remember them. */
const FEW_IDS = 256;

/** A segment's count for one group. */
interface Remembered {
  /** What the segment held, and which of its ids were counted. */
  readonly circumstances: string;
  readonly filter: Filter;
  readonly counts: readonly number[];
}

/** Counts exactly what groups have not committed, reading only the segments that it must. */
export class LagCounter {
  readonly #remembered = new WeakMap<Segment, Map<string, Remembered>>();
  readonly #turn = new Slots(1);

  constructor(private readonly source: Source) {}

  /** By partition index, for the ids from `fromId` up to `endId`. */
  *count(group: GroupState, fromId: number, endId: number): Task<number[]> {
    const { log, tools } = this.source;
    const lags = tools.partitions.map(() => 0);
    let position = Math.max(fromId, uncommitted(group).position);
    while ((position = Math.max(position, log.firstId)) < endId) {
      const segment = log.segmentAt(position);
      const end = Math.min(endId, segment.endId);
      const counts = yield* this.#countSegment(group, segment, position, end);
      counts.forEach((count, index) => (lags[index]! += count));
      position = end;
    }
    return lags;
  }

  *#countSegment(
    group: GroupState,
    segment: Segment,
    fromId: number,
    endId: number,
  ): Task<readonly number[]> {
    const { filter, positions } = group;
    const oldestId = Math.max(segment.fromId, this.source.log.firstId);
    const cutsThrough = ([, position]: readonly [number, number], index: number): boolean =>
      position > oldestId &&
      position < endId &&
      segment.partitionMessages[index]! + segment.addressedMessages > 0;
    const hasDone = group.done?.some(([, id]) => id >= fromId && id < endId);
    if (fromId > oldestId || endId < segment.endId || positions.some(cutsThrough) || hasDone) {
      return yield* endId - fromId < FEW_IDS
        ? this.#walk(group, fromId, endId)
        : this.#recall(group, segment, fromId, endId);
    }
    let counts: readonly number[] = segment.partitionMessages;
    if (isFiltered(filter) || segment.addressedMessages > 0) {
      const fromStart = positions.map(([partition]) => [partition, fromId] as const);
      counts = yield* this.#recall({ ...group, positions: fromStart }, segment, fromId, endId);
    }
    return counts.map((count, index) => (positions[index]![1] < endId ? count : 0));
  }

  /** As `#walk`, unless nothing has changed there since the last. */
  *#recall(
    group: GroupState,
    segment: Segment,
    fromId: number,
    endId: number,
  ): Task<readonly number[]> {
    const { filter, positions, name, done = [] } = group;
    const starts = positions.map(([, position]) => Math.min(endId, Math.max(fromId, position)));
    const skipped = done.filter(([, id]) => id >= fromId && id < endId);
    const circumstances = [segment.messages, segment.endId, endId, starts, skipped].join(' ');
    const byGroup = this.#remembered.get(segment) ?? new Map<string, Remembered>();
    const known = byGroup.get(name);
    if (known?.circumstances === circumstances && known.filter === filter) return known.counts;
    this.#remembered.set(segment, byGroup);
    const counts = yield* this.#walk(group, fromId, endId, this.#strideIn(segment));
    byGroup.set(name, { circumstances, filter, counts });
    this.#forgetDeleted(byGroup);
    return counts;
  }

  #forgetDeleted(byGroup: Map<string, Remembered>): void {
    const { groups } = this.source.log;
    if (byGroup.size <= 2 * groups.count) return;
    for (const name of byGroup.keys()) if (!groups.has(name)) byGroup.delete(name);
  }

  /** About as many ids as stay in the cache once they are read. */
  #strideIn({ fromId, endId, sizeBytes }: Segment): number {
    const cachedBytes = Math.min(this.source.tools.allocator.limitBytes / 16, DISK_CACHE_BYTES / 2);
    return Math.ceil(((endId - fromId) * cachedBytes) / sizeBytes);
  }

  /**
   * Long walks take turns, a `stride` at a time. Those of many groups then share each block that is
   * read, where they would push each other's out of the cache.
   */
  *#walk(group: GroupState, position: number, endId: number, stride?: number): Task<number[]> {
    const counts = this.source.tools.partitions.map(() => 0);
    const walk = new Walk(this.source, { ...uncommitted(group), position });
    const visit = (): 'more' => {
      counts[walk.matcher.partition]! += 1;
      return 'more';
    };
    if (!stride) yield* walk.to(endId, { visit });
    while (stride && walk.position < endId)
      yield* this.#turn.run(walk.to(Math.min(endId, walk.position + stride), { visit }));
    return counts;
  }
}
