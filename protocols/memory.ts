/**
 * A holder reserves memory before it uses it, and releases it afterwards. A reservation that does
 * not fit waits while others give memory back. In the yellow zone the MemoryController sends
 * `pressure` to the largest holders, and repeats it until the zone ends.
 */
import { z } from 'zod';
import { nameSchema } from './check.js';
import type { Exchange, Notice } from './exchange.js';

export const byteCountSchema = z.int().nonnegative();

export const rawMemoryRequestSchema = z.lazy(() =>
  z.discriminatedUnion('type', [
    z.strictObject({ type: z.literal('reserve'), holder: nameSchema, bytes: byteCountSchema }),
    z.strictObject({
      type: z.literal('release'),
      holder: nameSchema,
      bytes: byteCountSchema.optional(),
    }),
  ]),
);

export interface Reserve {
  readonly type: 'reserve';
  readonly holder: string;
  readonly bytes: number;
}

export interface Reserved {
  readonly type: 'reserved';
  readonly holder: string;
  readonly heldBytes: number;
}

export interface Release {
  readonly type: 'release';
  readonly holder: string;
  /** Default: all that the holder has. */
  readonly bytes?: number;
}

export interface Released {
  readonly type: 'released';
  readonly holder: string;
  readonly heldBytes: number;
}

/** Goes to the `replyTo` of the holder's latest `reserve`. */
export interface Pressure {
  readonly type: 'pressure';
  readonly holder: string;
  /** How much to give back. */
  readonly bytes: number;
}

export type RawMemoryProtocol = Exchange<Reserve, Reserved> | Exchange<Release, Released>;

/** One holder's counter in the allocator. Changing it costs no event. */
export interface Account {
  readonly holder: string;
  readonly bytes: number;
  readonly closed: boolean;
  /** Records memory that was taken, or given back if negative, whether or not it fits. */
  add(bytes: number): void;
  /** Gives everything back. Later changes are ignored. */
  close(): void;
}

/** The counters that all holders share, and a store of buffers that they have finished with. */
export interface Allocator {
  readonly limitBytes: number;
  /** Where the yellow zone begins. */
  readonly yellowBytes: number;
  readonly usedBytes: number;
  readonly yellow: boolean;
  /** Without `onPressure`, the memory is counted but never asked for. */
  open(holder: string, onPressure?: (bytes: number) => void): Account;
  /** A buffer of at least this size, with any content. */
  take(sizeBytes: number): Buffer;
  /** Hands back a buffer from `take` that nothing refers to any more. */
  recycle(buffer: Buffer): void;
}

/** `reserve` for a holder inside the process that already has its account. */
export interface Grow {
  readonly type: 'grow';
  readonly account: Account;
  readonly bytes: number;
}

/** From the allocator: usage has crossed a line that the controller asked to hear of. */
export interface UsageChanged {
  readonly type: 'usageChanged';
}

export type MemoryProtocol = RawMemoryProtocol | Exchange<Grow, Reserved> | Notice<UsageChanged>;
