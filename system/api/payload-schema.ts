import { z } from 'zod';
import { SHOWN_ISSUES, TO_FIRST_ISSUE } from '../../protocols/check.js';
import { expected, invalidRequest, kindOfError, SpillwayError } from '../../protocols/errors.js';
import type { BatchItem, Message } from '../../protocols/messages.js';

/** A zod schema for payloads. Publishers give its input, and readers get its output. */
export interface PayloadSchema<Output = unknown, Input = Output> {
  readonly _zod: { readonly output: Output; readonly input: Input };
}

/** The messages of zod 3 quote the payload. */
export const payloadSchemaSchema = z.custom<PayloadSchema>(
  (value) => value instanceof z.core.$ZodType && 'safeParse' in value,
  "expected a schema of zod 4, which zod 3.25 has as 'zod/v4'",
);

function problemOf({ code, message }: z.core.$ZodIssue): string {
  if (code === 'unrecognized_keys') return 'has a key that the schema does not';
  const vague = code === 'invalid_union' && message === 'Invalid input';
  return vague ? 'fits no option of the union' : message;
}

/** Checks a typed handle's payloads on their way in and on their way out. */
export class PayloadCheck {
  readonly #schema: z.ZodType;

  constructor(schema: PayloadSchema) {
    this.#schema = schema as z.ZodType;
  }

  /** What is stored is the payload as given, so that a transform applies once, for the reader. */
  checkOutgoing(item: BatchItem | undefined, index?: number): void {
    this.#parse(item?.payload, index === undefined ? 'payload' : `payload at index ${index}`);
  }

  /** Replaces a message's payload by the schema's output, or returns why it cannot. */
  parse(message: Message): SpillwayError | undefined {
    try {
      message.payload = this.#parse(message.payload, `payload in message ${message.id}`);
      return undefined;
    } catch (error) {
      const advice = 'Widen the schema, or read it through a handle without one.';
      return new SpillwayError('INVALID_REQUEST', `${expected(error).message} ${advice}`);
    }
  }

  /** Its errors name what the schema names, and nothing that only the payload has. */
  #parse(payload: unknown, what: string): unknown {
    let result: z.ZodSafeParseResult<unknown>;
    try {
      result = this.#schema.safeParse(payload, TO_FIRST_ISSUE);
    } catch (error) {
      const asynchronous = error instanceof z.core.$ZodAsyncError;
      throw invalidRequest(
        what,
        asynchronous
          ? 'its schema is asynchronous, which is not supported'
          : `its schema threw ${kindOfError(error)}`,
      );
    }
    if (result.success) return result.data;
    const problems = result.error.issues.slice(0, SHOWN_ISSUES).map((issue) => {
      const { path } = issue;
      const problem = problemOf(issue);
      return path.length === 0
        ? problem
        : `${z.core.toDotPath(namedPath(this.#schema, path))}: ${problem}`;
    });
    throw invalidRequest(what, problems.join('; '));
  }
}

/** The schema of a part of a value, if the key is one that the schema itself names. */
function schemaAt(schema: z.core.$ZodType, key: PropertyKey): z.core.$ZodType | undefined {
  const definition = (schema as z.core.$ZodTypes)._zod.def;
  if ('innerType' in definition) return schemaAt(definition.innerType, key);
  switch (definition.type) {
    case 'object':
      return Object.hasOwn(definition.shape, key) ? definition.shape[key as string] : undefined;
    case 'array':
      return definition.element;
    case 'pipe':
      return schemaAt(definition.in, key);
    case 'union':
      return definition.options.map((option) => schemaAt(option, key)).find((found) => found);
    default:
      return undefined;
  }
}

/** A path up to the first key that the schema does not name, such as a record's. */
function namedPath(schema: z.core.$ZodType, [key, ...rest]: readonly PropertyKey[]): PropertyKey[] {
  if (key === undefined) return [];
  const inner = schemaAt(schema, key);
  return inner ? [key, ...namedPath(inner, rest)] : ['…'];
}
