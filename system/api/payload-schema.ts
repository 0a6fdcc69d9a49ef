import { z } from 'zod';
import { TO_FIRST_ISSUE } from '../../protocols/check.js';
import { expected, invalidRequest, kindOfError, SpillwayError } from '../../protocols/errors.js';
import { MAX_EXPLAINED_BYTES } from '../../protocols/limits.js';
import type { Message } from '../../protocols/messages.js';
import { quote } from '../../protocols/text.js';
import { describeIssues } from './payload-issues.js';

/** A zod schema for payloads. Publishers give its input, and readers get its output. */
export interface PayloadSchema<Output = unknown, Input = Output> {
  readonly _zod: { readonly output: Output; readonly input: Input };
}

/** The messages of zod 3 quote the payload. */
export const payloadSchemaSchema = z.custom<PayloadSchema>(
  (value) => value instanceof z.core.$ZodType && 'safeParse' in value,
  "expected a schema of zod 4, which zod 3.25 has as 'zod/v4'",
);

/** Checks a typed handle's payloads on their way in and on their way out. */
export class PayloadCheck {
  readonly #schema: z.ZodType;

  constructor(schema: PayloadSchema) {
    this.#schema = schema as z.ZodType;
  }

  /** What is stored is the payload as given, so that a transform applies once, for the reader. */
  checkOutgoing(payload: unknown, sizeBytes: number, index: number | undefined): void {
    const what = (): string => (index === undefined ? 'payload' : `payload at index ${index}`);
    this.#parse(payload, what, sizeBytes <= MAX_EXPLAINED_BYTES);
  }

  /** Replaces a message's payload by the schema's output, or returns why it cannot. */
  parse(message: Message): SpillwayError | undefined {
    try {
      const what = (): string =>
        `payload in message ${message.id} of the shard ${quote(message.shard)}`;
      message.payload = this.#parse(message.payload, what, false);
      return undefined;
    } catch (error) {
      const advice = 'Widen the schema, or read it through a handle without one.';
      return new SpillwayError('INVALID_REQUEST', `${expected(error).message} ${advice}`);
    }
  }

  #parse(payload: unknown, what: () => string, inFull: boolean): unknown {
    let problem: string;
    try {
      const result = this.#schema.safeParse(payload, inFull ? undefined : TO_FIRST_ISSUE);
      if (result.success) return result.data;
      // The schema's own messages are made only now, and may throw too.
      problem = describeIssues(this.#schema, result.error.issues);
    } catch (error) {
      problem =
        error instanceof z.core.$ZodAsyncError
          ? 'its schema is asynchronous, which is not supported'
          : `its schema threw ${kindOfError(error)}`;
    }
    throw invalidRequest(what(), problem);
  }
}
