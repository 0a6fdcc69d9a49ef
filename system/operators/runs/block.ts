import { EMPTY_PAGE, type Page } from '../encoding/slice.js';

/** The unit of spilling: bytes that are in RAM, on disk, or both. Its pool moves it. */
export class Block {
  /** The bytes before this have been consumed. */
  start = 0;
  end = 0;
  /** Set while the SpillingService has a copy. */
  blobId: number | undefined;
  /** `pinned` blocks are kept in RAM or brought there. An `idle` one may be anywhere. */
  use: 'pinned' | 'idle' | 'freed' = 'pinned';
  /** Whether loading it also deletes its blob. */
  readOnce = false;
  /** A write or a read is under way. */
  moving = false;

  constructor(public page: Page) {}

  get resident(): boolean {
    return this.page !== EMPTY_PAGE;
  }

  get capacityBytes(): number {
    return this.page.bytes.length;
  }

  get roomBytes(): number {
    return this.capacityBytes - this.end;
  }
}
