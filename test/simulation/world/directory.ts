import type { Random } from '../../support/random.js';
import { File } from './file.js';

type Entries = Map<string, File | Directory>;

/** A directory's entries as they are seen, as they are stored, and the changes between the two. */
export class Directory {
  entries: Entries = new Map();
  #stored: Entries = new Map();
  #changes: ((entries: Entries) => void)[] = [];

  link(name: string, node: File | Directory): void {
    this.#change((entries) => entries.set(name, node));
  }

  unlink(name: string): void {
    if (this.entries.has(name)) this.#change((entries) => entries.delete(name));
  }

  rename(from: string, to: string): void {
    const node = this.entries.get(from)!;
    this.#change((entries) => entries.set(to, node).delete(from));
  }

  sync(): void {
    this.#stored = new Map(this.entries);
    this.#changes = [];
  }

  /** Each unsynced change is kept or dropped by itself, here and all the way down. */
  losePower(random: Random, count: (event: string) => void): void {
    for (const change of this.#changes) {
      if (random.chance(0.5)) change(this.#stored);
      else count('fault: power loss drops a directory change');
    }
    this.entries = this.#stored;
    this.sync();
    for (const node of this.entries.values()) {
      if (node instanceof File && node.unsynced) count('fault: power loss meets unsynced data');
      node.losePower(random, count);
    }
  }

  get sizeBytes(): number {
    let sum = 0;
    for (const node of this.entries.values()) sum += node.sizeBytes;
    return sum;
  }

  #change(change: (entries: Entries) => void): void {
    change(this.entries);
    this.#changes.push(change);
  }
}
