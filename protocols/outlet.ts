import { MAX_OUTLET_BYTES } from './limits.js';

/**
 * Counts what is on its way to one other process, from the scan that finds it until the network has
 * taken it. While there is too much, that process's polls scan no more.
 */
export class Outlet {
  /** Woken one at a time. Each must `add` afterwards, if only 0, which wakes the next. */
  readonly sleepers = new Set<() => void>();
  #bytes = 0;

  get full(): boolean {
    return this.#bytes >= MAX_OUTLET_BYTES;
  }

  get holdsUp(): boolean {
    return this.full && this.sleepers.size > 0;
  }

  add(bytes: number): void {
    this.#bytes += bytes;
    if (this.sleepers.size > 0 && !this.full) this.sleepers.values().next().value!();
  }
}
