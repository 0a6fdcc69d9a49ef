import { z } from 'zod';
import { check } from '../../protocols/check.js';
import { expected, SpillwayError } from '../../protocols/errors.js';
import type { BatchItem, Message } from '../../protocols/messages.js';

/** A zod schema for payloads. Publishers give its input, and readers get its output. */
export interface PayloadSchema<Output = unknown, Input = Output> {
  readonly _zod: { readonly output: Output; readonly input: Input };
}

export const payloadSchemaSchema = z.custom<PayloadSchema>(
  (value) => typeof (value as Partial<z.ZodType> | undefined)?.safeParse === 'function',
  'expected a zod schema',
);

/** Checks a typed handle's payloads on their way in and on their way out. */
export class PayloadCheck {
  readonly #schema: z.ZodType;

  constructor(schema: PayloadSchema) {
    this.#schema = schema as z.ZodType;
  }

  /** What is stored is the payload as given, so that a transform applies once, for the reader. */
  checkOutgoing(item: BatchItem | undefined, index?: number): void {
    check(
      this.#schema,
      item?.payload,
      index === undefined ? 'payload' : `payload at index ${index}`,
    );
  }

  /** Replaces a message's payload by the schema's output, or returns why it cannot. */
  parse(message: Message): SpillwayError | undefined {
    try {
      message.payload = check(this.#schema, message.payload, `payload in message ${message.id}`);
      return undefined;
    } catch (error) {
      const advice = 'Widen the schema, or read it through a handle without one.';
      return new SpillwayError('INVALID_REQUEST', `${expected(error).message} ${advice}`);
    }
  }
}
