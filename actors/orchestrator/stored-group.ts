import { isDeepStrictEqual } from 'node:util';
import { CursorCodec } from '../../protocols/cursor.js';
import { fenced, hasCode, invalidRequest } from '../../protocols/errors.js';
import type { Offset } from '../../protocols/groups.js';
import type { Filter, From } from '../../protocols/messages.js';
import { type GroupNote, type GroupState, type RedriveMark, START } from '../../protocols/shard.js';
import type { DoneMessage, PartitionPosition } from '../../protocols/shard.js';
import { quote } from '../../protocols/text.js';
import type { Task } from '../runtime/task.js';
import { type GroupTools, queueOf } from './group-tools.js';
import { Holding } from './holding.js';

/** One shard's, while it is put together. */
interface CommitNote {
  readonly type: 'commit';
  readonly name: string;
  epoch: number;
  readonly positions: PartitionPosition[];
  done?: DoneMessage[];
}

/** What the shards keep of one group: its filter and its cursors. */
export class StoredGroup {
  /** By shard, as of the last `load`. A crash at the first join can leave some without. */
  #states: (GroupState | undefined)[] = [];

  constructor(private readonly tools: GroupTools) {}

  get filter(): Filter | undefined {
    return this.#anyState()?.filter;
  }

  get complete(): boolean {
    return this.#states.every((state) => state);
  }

  get epoch(): number {
    return Math.max(...this.#states.map((state) => state?.epoch ?? 0));
  }

  /** Changes whenever the cursors are put somewhere, and so tells this group from one of its name. */
  get placing(): number {
    return this.#states.reduce((sum, state) => sum + (state?.placing ?? 0), 0);
  }

  get redriven(): readonly RedriveMark[] {
    return this.#anyState()?.redriven ?? [];
  }

  /** The partitions, vacant and at their committed positions. */
  holdings(): Holding[] {
    const positions = new Map(this.#states.flatMap((state) => state?.positions ?? []));
    const done = this.#states.flatMap((state) => state?.done ?? []);
    const { partitions } = this.tools.topology();
    return partitions.map(
      (partition) =>
        new Holding(
          partition,
          positions.get(partition.id) ?? START,
          done.filter(([one]) => one === partition.id).map(([, id]) => id),
        ),
    );
  }

  *load(): Task {
    this.#states = yield* this.#fetch();
  }

  /** Writes the group again where it is gone: a shard with no journal has moved, or a standby lacked it. */
  *reinstate(holdings: readonly Holding[]): Task {
    const known = this.#anyState();
    if (!known) return;
    const notes = (yield* this.#fetch()).map((present, shard): GroupNote | undefined => {
      if (present) return undefined;
      const state = (this.#states[shard] ??= { ...known, placing: 0, missed: 0, missedUpToId: 0 });
      const positions = holdings
        .filter(({ partition }) => partition.shard === shard)
        .map(({ partition, stored }) => [partition.id, stored] as const);
      return { type: 'group', group: { ...state, positions, done: [] } };
    });
    yield* this.#record(notes);
  }

  checkFilter(filter: Filter): void {
    if (!this.filter || isDeepStrictEqual(filter, this.filter)) return;
    const problem =
      `the group ${quote(this.tools.group)} was first joined with another routingKey or ` +
      'shardingKey, and its members share cursors; give the same filter, or use another group';
    throw invalidRequest('filter', problem);
  }

  /** Writes the group to the shards that do not have it. */
  create(filter: Filter, starts: readonly number[]): Task {
    return this.#place(filter, starts, (shard) => !this.#states[shard]);
  }

  move(starts: readonly number[]): Task {
    return this.#place(this.filter!, starts, () => true);
  }

  *delete(): Task {
    const note: GroupNote = { type: 'groupDeleted', name: this.tools.group };
    yield* this.#record(this.#states.map(() => note));
  }

  /** False if a shard lacks the group. */
  *commit(offsets: readonly Offset[]): Task<boolean> {
    try {
      yield* this.#record(this.#notesOf(offsets));
      return true;
    } catch (error) {
      if (!hasCode(error, 'INVALID_REQUEST')) throw error;
      return false;
    }
  }

  #notesOf(offsets: readonly Offset[]): CommitNote[] {
    const { group: name, topology } = this.tools;
    const { partitions } = topology();
    const notes: CommitNote[] = [];
    for (const { partition, epoch, position, done } of offsets) {
      const { shard } = partitions[partition]!;
      const note = (notes[shard] ??= { type: 'commit', name, epoch, positions: [] });
      note.epoch = Math.max(note.epoch, epoch);
      note.positions.push([partition, position]);
      if (done) for (const id of done) (note.done ??= []).push([partition, id]);
    }
    return notes;
  }

  *markRedriven(mark: RedriveMark): Task {
    const marks = [...this.redriven.filter(({ queue }) => queue !== mark.queue), mark];
    const note: GroupNote = { type: 'redriven', name: this.tools.group, marks };
    yield* this.#record(this.#states.map(() => note));
    this.#states = this.#states.map((state) => state && { ...state, redriven: marks });
  }

  *#place(filter: Filter, starts: readonly number[], wanted: (shard: number) => boolean): Task {
    const { group: name, topology } = this.tools;
    const { epoch, redriven } = this;
    const fresh = { placing: this.tools.random(), missed: 0, missedUpToId: 0 };
    const notes = starts.map((start, shard): GroupNote | undefined => {
      const partitions = topology().partitions.filter((partition) => partition.shard === shard);
      const positions = partitions.map(({ id }) => [id, start] as const);
      const group = { name, filter, positions, epoch, redriven, ...fresh };
      return wanted(shard) ? { type: 'group', group } : undefined;
    });
    yield* this.#record(notes);
  }

  /** A position for each shard. */
  *resolve(from: From): Task<number[]> {
    const { scope, queue } = this.tools;
    const { shards } = queueOf(this.tools);
    const cursor = new CursorCodec(queue, shards.length).parse(from);
    const notBeforeMs = cursor?.notBeforeMs ?? Infinity;
    const located = yield* scope.all(
      shards.map((shard, index) =>
        scope.ask(shard, { type: 'locate', notBeforeMs, from: cursor?.shards[index] }),
      ),
    );
    return located.map(({ position }) => position);
  }

  /** For offsets that were given out before a restart, which may have been from a copy. */
  *checkHistory(offsets: readonly Offset[], stampMs: number): Task {
    const { scope, topology } = this.tools;
    const { shards } = queueOf(this.tools);
    const checks = offsets.flatMap(({ partition, position, done = [] }) => {
      const shard = shards[topology().partitions[partition]?.shard ?? -1];
      const end = done.reduce((highest, id) => Math.max(highest, id + 1), position);
      const from = { identity: 0, position: end, stampMs };
      return shard ? [scope.ask(shard, { type: 'locate', notBeforeMs: Infinity, from })] : [];
    });
    try {
      yield* scope.all(checks);
    } catch (error) {
      if (!hasCode(error, 'CURSOR_INVALID')) throw error;
      throw fenced(
        'The queue was restored from a copy, or made anew, while the connection was lost',
      );
    }
  }

  #anyState(): GroupState | undefined {
    return this.#states.find((state) => state);
  }

  *#fetch(): Task<(GroupState | undefined)[]> {
    const { scope, group } = this.tools;
    const { shards } = queueOf(this.tools);
    const request = { type: 'listGroups', group } as const;
    const lists = yield* scope.all(shards.map((shard) => scope.ask(shard, request)));
    return lists.map(({ groups }) => groups[0]);
  }

  /** By shard. */
  #record(notes: readonly (GroupNote | undefined)[]): Task<unknown> {
    const { scope } = this.tools;
    const { shards } = queueOf(this.tools);
    const asks: Task<unknown>[] = [];
    notes.forEach(
      (note, shard) => note && asks.push(scope.ask(shards[shard]!, { type: 'record', note })),
    );
    return scope.all(asks);
  }
}
