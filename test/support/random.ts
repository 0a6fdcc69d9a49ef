/** A seeded source of choices. The same seed gives the same sequence everywhere. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 0x2c9277b5) ^ 0x5bd1e995;
  }

  /** A counter, with its bits mixed. */
  uint32(): number {
    let bits = (this.#state = (this.#state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  }

  /** From 0 up to 1. */
  fraction(): number {
    return this.uint32() / 2 ** 32;
  }

  /** Both ends are included. */
  int(min: number, max: number): number {
    return min + Math.floor(this.fraction() * (max - min + 1));
  }

  /** From 0 up to `max`, and mostly far below it. */
  skewed(max: number): number {
    return this.fraction() ** 4 * max;
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  pick<const Item>(items: readonly Item[]): Item {
    return items[this.int(0, items.length - 1)]!;
  }
}
