import { type Filter, isFiltered } from '../../../protocols/messages.js';
import type { GroupState } from '../../../protocols/shard.js';
import type { Task } from '../../runtime/task.js';
import { uncommitted } from '../log/group-cursors.js';
import type { Segment } from '../log/segment.js';
import { type Source, Walk } from './walk.js';

/** A whole segment's count for one group. It holds while the segment has as many messages. */
interface Remembered {
  readonly messages: number;
  readonly endId: number;
  readonly filter: Filter;
  readonly counts: readonly number[];
}

/** Counts exactly what groups have not committed, reading only the segments that it must. */
export class LagCounter {
  readonly #remembered = new WeakMap<Segment, Map<string, Remembered>>();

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
    const { filter, positions, name } = group;
    const oldestId = Math.max(segment.fromId, this.source.log.firstId);
    const cutsThrough = ([, position]: readonly [number, number], index: number): boolean =>
      position > oldestId &&
      position < endId &&
      segment.partitionMessages[index]! + segment.addressedMessages > 0;
    const hasDone = group.done?.some(([, id]) => id >= fromId && id < endId);
    if (fromId > oldestId || endId < segment.endId || positions.some(cutsThrough) || hasDone) {
      return yield* this.#walk(group, fromId, endId);
    }
    let counts: readonly number[] = segment.partitionMessages;
    if (isFiltered(filter) || segment.addressedMessages > 0) {
      const byGroup = this.#remembered.get(segment) ?? new Map<string, Remembered>();
      const known = byGroup.get(name);
      const { messages } = segment;
      if (known?.messages === messages && known.endId === endId && known.filter === filter) {
        counts = known.counts;
      } else {
        const fromStart = positions.map(([partition]) => [partition, fromId] as const);
        counts = yield* this.#walk({ ...group, positions: fromStart }, fromId, endId);
        this.#remembered.set(segment, byGroup.set(name, { messages, endId, filter, counts }));
      }
    }
    return counts.map((count, index) => (positions[index]![1] < endId ? count : 0));
  }

  *#walk(group: GroupState, position: number, endId: number): Task<number[]> {
    const counts = this.source.tools.partitions.map(() => 0);
    const walk = new Walk(this.source, { ...uncommitted(group), position });
    const visit = (): 'more' => {
      counts[walk.matcher.partition]! += 1;
      return 'more';
    };
    yield* walk.to(endId, { visit });
    return counts;
  }
}
