/** A set for each key. A key goes with its last item, so keys that come and go leave nothing. */
export class SetMap<Key, Item> {
  readonly #sets = new Map<Key, Set<Item>>();

  /** Items may be deleted while it is iterated. */
  get(key: Key): Iterable<Item> {
    return this.#sets.get(key) ?? [];
  }

  has(key: Key): boolean {
    return this.#sets.has(key);
  }

  add(key: Key, item: Item): void {
    const items = this.#sets.get(key);
    if (items) items.add(item);
    else this.#sets.set(key, new Set<Item>().add(item));
  }

  delete(key: Key, item: Item): void {
    const items = this.#sets.get(key);
    if (items?.delete(item) && items.size === 0) this.#sets.delete(key);
  }
}
