import { CROWDED_OUTLET_BYTES, MAX_OUTLET_BYTES } from './limits.js';
import { MAX_POLL_BYTES, MAX_TOTAL_OUTLET_BYTES } from './limits.js';

/** What several outlets hold together. */
export interface OutletTotal {
  bytes: number;
}

/**
 * Counts what is on its way to one other process, from the scan that finds it until the network has
 * taken it. While there is too much, that process's polls scan no more.
 */
export class Outlet {
  /** Woken one at a time. Each must `add` afterwards, if only 0, which wakes the next. */
  readonly sleepers = new Set<() => void>();
  /** The part that waits for the network. */
  unsentBytes = 0;
  #bytes = 0;

  constructor(private total: OutletTotal = { bytes: 0 }) {}

  /** A crowd holds up only an outlet that its own network does too, which is also what wakes it. */
  get full(): boolean {
    if (this.#bytes >= MAX_OUTLET_BYTES) return true;
    return this.#crowded() && this.unsentBytes >= CROWDED_OUTLET_BYTES;
  }

  get pollBytes(): number {
    return this.#crowded() ? CROWDED_OUTLET_BYTES : MAX_POLL_BYTES;
  }

  get holdsUp(): boolean {
    return this.full && this.sleepers.size > 0;
  }

  add(bytes: number): void {
    this.#bytes += bytes;
    this.total.bytes += bytes;
    if (this.sleepers.size > 0 && !this.full) this.sleepers.values().next().value!();
  }

  addUnsent(bytes: number): void {
    this.unsentBytes += bytes;
    this.add(bytes);
  }

  /** From now on it counts for nothing in the total. */
  close(): void {
    this.total.bytes -= this.#bytes;
    this.total = { bytes: this.#bytes };
  }

  #crowded(): boolean {
    return this.total.bytes >= MAX_TOTAL_OUTLET_BYTES;
  }
}
