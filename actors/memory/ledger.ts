import type { MemorySettings } from '../../config/settings.js';
import type { DumpMemory } from '../../protocols/dump.js';
import { SPARE_HOLD_MS } from '../../protocols/limits.js';
import type { Account, Allocator } from '../../protocols/memory.js';
import type { Cancel, Clock } from '../../protocols/ports.js';
import { SpareBuffers } from '../../protocols/spare-buffers.js';

const LISTED_HOLDERS = 10;

export class LedgerAccount implements Account {
  bytes = 0;
  closed = false;

  constructor(
    private readonly ledger: Ledger,
    readonly holder: string,
    readonly onPressure: ((bytes: number) => void) | undefined,
  ) {}

  add(bytes: number): void {
    if (this.closed) return;
    this.bytes += bytes;
    this.ledger.record(bytes);
  }

  close(): void {
    this.add(-this.bytes);
    this.closed = true;
    this.ledger.accounts.delete(this);
  }
}

/** The allocator's counters. Holders change them directly; the MemoryController acts on them. */
export class Ledger implements Allocator {
  readonly accounts = new Set<LedgerAccount>();
  readonly #spares = new SpareBuffers();
  usedBytes = 0;
  yellow = false;
  #lowBytes = -Infinity;
  #highBytes = Infinity;
  #onCrossed: (() => void) | undefined;
  #cancelLoosening: Cancel | undefined;

  constructor(
    readonly settings: () => MemorySettings,
    private readonly clock: Clock,
  ) {}

  get limitBytes(): number {
    return this.settings().limitBytes;
  }

  get yellowBytes(): number {
    const { limitBytes, spillingPercent } = this.settings();
    return (limitBytes * spillingPercent) / 100;
  }

  /** Given back, and held for the next `take`. */
  get spareBytes(): number {
    return this.#spares.heldBytes;
  }

  open(holder: string, onPressure?: (bytes: number) => void): Account {
    const account = new LedgerAccount(this, holder, onPressure);
    this.accounts.add(account);
    return account;
  }

  take(sizeBytes: number): Buffer {
    return this.#spares.take(sizeBytes, this.#spareRoom());
  }

  recycle(buffer: Buffer): void {
    this.#spares.recycle(buffer, this.#spareRoom());
  }

  close(): void {
    for (const account of this.accounts) account.close();
    this.#loosenSpares();
  }

  describe(): DumpMemory {
    const holders = [...this.accounts]
      .filter((account) => account.bytes > 0)
      .sort((left, right) => right.bytes - left.bytes)
      .slice(0, LISTED_HOLDERS)
      .map(({ holder, bytes }) => ({ holder, bytes }));
    const { usedBytes, limitBytes, yellow } = this;
    return { usedBytes, limitBytes, zone: yellow ? 'yellow' : 'green', holders };
  }

  /** Calls `onCrossed` once, when usage next reaches either line. */
  watch(lowBytes: number, highBytes: number, onCrossed: () => void): void {
    this.#lowBytes = lowBytes;
    this.#highBytes = highBytes;
    this.#onCrossed = onCrossed;
  }

  record(bytes: number): void {
    this.usedBytes += bytes;
    const { spareBytes } = this;
    if (bytes > 0 && spareBytes > 0 && this.usedBytes + spareBytes > this.limitBytes)
      this.#spares.loosen(this.#spareRoom());
    if (this.usedBytes > this.#lowBytes && this.usedBytes < this.#highBytes) return;
    const onCrossed = this.#onCrossed;
    this.#onCrossed = undefined;
    onCrossed?.();
  }

  /** Spare buffers are held only in room that the budget has left, and not for long. */
  #spareRoom(): number {
    this.#cancelLoosening ??= this.clock.after(SPARE_HOLD_MS, () => this.#loosenSpares());
    return this.yellowBytes - this.usedBytes;
  }

  #loosenSpares(): void {
    this.#cancelLoosening?.();
    this.#cancelLoosening = undefined;
    this.#spares.rest();
  }
}
