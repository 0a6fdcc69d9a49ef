import { z } from 'zod';
import { functionSchema, nameSchema } from '../../../protocols/check.js';
import { MAX_BATCH_MESSAGES, MAX_TIMER_MS } from '../../../protocols/limits.js';
import type { GroupMessage } from '../../../protocols/messages.js';
import { type JoinOptions, joinOptionsShape } from './options.js';

export interface HandlerContext {
  /** This call's own. It aborts when the worker loses the partition, or when the `signal` of its options does. */
  readonly signal: AbortSignal;
  /** From 1. It starts again when the partition moves or the process restarts. */
  readonly attempt: number;
}

/** The message is done when this returns or resolves, and is tried again if it throws. */
export type Handler<Payload> = (message: GroupMessage<Payload>, context: HandlerContext) => unknown;

export interface Backoff {
  /** Before the first retry, in ms. It doubles with each. Default: 100. */
  readonly initial?: number | undefined;
  /** In ms. Default: 30,000. */
  readonly max?: number | undefined;
}

export interface ConsumeOptions extends JoinOptions {
  /** Handlers at once, for different sharding keys. Default: one for each partition that it holds. */
  readonly concurrency?: number | undefined;
  /** Further attempts before a message goes to `deadLetter`. Without that, they never end. Default: 5. */
  readonly retries?: number | undefined;
  readonly backoff?: Backoff | undefined;
  /** Another configured queue. */
  readonly deadLetter?: string | undefined;
  /** In ms, for one call of the handler. Past it the membership ends. Default: 5 minutes. */
  readonly maxProcessingTime?: number | undefined;
  /** Hears of each failed attempt with its message, and of the worker's own failures without one. */
  readonly onError?: ((error: unknown, message?: GroupMessage) => unknown) | undefined;
}

const delaySchema = z.number().min(0).max(MAX_TIMER_MS).optional();

export const consumeOptionsSchema = z.lazy(() =>
  z.strictObject({
    ...joinOptionsShape,
    concurrency: z.int().min(1).max(MAX_BATCH_MESSAGES).optional(),
    retries: z
      .union([z.int().nonnegative(), z.literal(Infinity)], { error: 'expected 0 or more' })
      .optional(),
    backoff: z.strictObject({ initial: delaySchema, max: delaySchema }).optional(),
    deadLetter: nameSchema.optional(),
    onError: functionSchema.optional(),
  }),
);

export const DEFAULT_RETRIES = 5;

export function backoffMs(
  { initial = 100, max = Math.max(initial, 30_000) }: Backoff,
  failures: number,
): number {
  return Math.min(max, initial * 2 ** Math.min(failures - 1, 40));
}
