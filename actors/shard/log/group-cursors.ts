import { firstIndex } from '../../../protocols/search.js';
import type { GroupNote, GroupState, Selection } from '../../../protocols/shard.js';

/** What the groups have committed on this shard. */
export class GroupCursors {
  /** Rises whenever a group may have come, gone or moved back. */
  placings = 0;
  readonly #groups = new Map<string, GroupState>();

  get all(): GroupState[] {
    return [...this.#groups.values()];
  }

  get count(): number {
    return this.#groups.size;
  }

  get anyMissed(): boolean {
    return this.all.some(({ missed }) => missed > 0);
  }

  /** That one if it is here, or with no name, all. */
  named(name: string | undefined): GroupState[] {
    if (name === undefined) return this.all;
    const group = this.#groups.get(name);
    return group ? [group] : [];
  }

  has(name: string): boolean {
    return this.#groups.has(name);
  }

  /** Retention may have counted more while these were being written, and that stays. */
  restore(groups: readonly GroupState[]): void {
    const restored = groups.map((group) => {
      const { placing, missed = 0, missedUpToId = 0 } = this.#groups.get(group.name) ?? {};
      const later = placing === group.placing && missedUpToId > group.missedUpToId;
      return later ? { ...group, missed, missedUpToId } : group;
    });
    this.placings += 1;
    this.#groups.clear();
    for (const group of restored) this.#groups.set(group.name, group);
  }

  apply(note: GroupNote): void {
    switch (note.type) {
      case 'group':
        this.placings += 1;
        this.#groups.set(note.group.name, note.group);
        return;
      case 'groupDeleted':
        this.placings += 1;
        this.#groups.delete(note.name);
        return;
      case 'redriven':
        return this.#update(note.name, (group) => ({ ...group, redriven: note.marks }));
      case 'commit':
        return this.#update(note.name, (group) => afterCommit(group, note));
    }
  }

  /** A note as it is to be stored. */
  withMissed(note: GroupNote): GroupNote {
    if (note.type !== 'commit') return note;
    const group = this.#groups.get(note.name);
    return group?.missed ? { ...note, missed: [group.missed, group.missedUpToId] } : note;
  }

  /** Commits that move no cursor, and only store what their groups have missed. */
  missedNotes(): GroupNote[] {
    return this.all
      .filter(({ missed }) => missed > 0)
      .map(({ name, epoch }) => this.withMissed({ type: 'commit', name, epoch, positions: [] }));
  }

  addMissed(name: string, missed: number, missedUpToId: number): void {
    this.#update(name, (group) => ({ ...group, missed: group.missed + missed, missedUpToId }));
  }

  #update(name: string, change: (group: GroupState) => GroupState): void {
    const group = this.#groups.get(name);
    if (group) this.#groups.set(name, change(group));
  }
}

function afterCommit(group: GroupState, note: Extract<GroupNote, { type: 'commit' }>): GroupState {
  const positions = group.positions.slice();
  for (const committed of note.positions) {
    const index = firstIndex(positions, (known) => known[0] >= committed[0]);
    const known = positions[index];
    if (known?.[0] === committed[0] && known[1] < committed[1]) positions[index] = committed;
  }
  let { done = [] } = group;
  if (done.length > 0 || note.done) {
    const committed = new Map(note.positions);
    done = [...done, ...(note.done ?? [])].filter(
      ([partition, id]) => id >= (committed.get(partition) ?? 0),
    );
  }
  const { name, filter, placing, redriven } = group;
  let { missed, missedUpToId } = group;
  if (note.missed && note.missed[1] > missedUpToId) [missed, missedUpToId] = note.missed;
  const epoch = Math.max(group.epoch, note.epoch);
  // A spread would give each commit's state a shape of its own, and slow all that reads one.
  return { name, filter, positions, done, placing, epoch, missed, missedUpToId, redriven };
}

/** The messages that a group has not committed. */
export function uncommitted({ name, filter, positions, done }: GroupState): Selection {
  const position = positions.reduce((lowest, [, one]) => Math.min(lowest, one), Infinity);
  return { filter, position, group: { name, positions, done: done?.map(([, id]) => id) } };
}
