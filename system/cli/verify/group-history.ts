import type { Note } from '../../../actors/shard/format/frame.js';
import { GroupCursors } from '../../../actors/shard/log/group-cursors.js';
import type { GroupState } from '../../../protocols/shard.js';

/** What a damaged journal tells of a shard's groups, and which of them it has lost. */
export class GroupHistory {
  readonly #cursors = new GroupCursors();
  /** With a state to go on from, if one is known. */
  readonly #seen = new Map<string, GroupState | undefined>();
  readonly #deleted = new Set<string>();

  get all(): GroupState[] {
    return this.#cursors.all;
  }

  /** Groups that are named somewhere, and whose state on this shard was in a gap. */
  get lost(): string[] {
    const known = new Set(this.all.map(({ name }) => name));
    return [...this.#seen.keys()].filter((name) => !known.has(name));
  }

  /** Those of them that a salvage can put back. */
  get recalled(): GroupState[] {
    return this.lost.flatMap((name) => this.#seen.get(name) ?? []);
  }

  /** Takes note of groups that existed at some time. The last word on each counts. */
  recall(groups: readonly GroupState[]): void {
    for (const group of groups)
      if (!this.#deleted.has(group.name)) this.#seen.set(group.name, group);
  }

  take(note: Note): void {
    if (note.type === 'producer') return;
    if (note.type === 'opening') {
      this.#seen.clear();
      return this.#cursors.restore(note.groups);
    }
    if (note.type === 'commit') this.#seen.set(note.name, undefined);
    if (note.type === 'group') this.#deleted.delete(note.group.name);
    if (note.type === 'groupDeleted') {
      this.#seen.delete(note.name);
      this.#deleted.add(note.name);
    }
    this.#cursors.apply(note);
  }
}
