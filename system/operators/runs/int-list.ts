const FIRST_CAPACITY = 64;

/** A growing list of 32-bit integers, outside the heap that V8 has to trace. */
export class IntList {
  length = 0;
  #items = new Int32Array(FIRST_CAPACITY);

  get(index: number): number {
    return this.#items[index]!;
  }

  set(index: number, item: number): void {
    this.#items[index] = item;
  }

  push(item: number): void {
    if (this.length === this.#items.length) {
      const larger = new Int32Array(2 * this.length);
      larger.set(this.#items);
      this.#items = larger;
    }
    this.#items[this.length++] = item;
  }
}
