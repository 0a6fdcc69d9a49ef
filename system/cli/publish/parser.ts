/** Turns a line into a message. */
import { z } from 'zod';
import { verify } from '../../../protocols/check.js';
import { messageOf } from '../../../protocols/errors.js';
import type { BatchItem, NewMessage } from '../../../protocols/messages.js';
import { quote } from '../../../protocols/text.js';
import { parseJson, payloadOfJson } from '../../json/parse.js';
import { BadLine } from './lines.js';

export interface ParseOptions {
  readonly json?: boolean;
  readonly messages?: boolean;
  readonly keepEmpty?: boolean;
  readonly metadata?: Readonly<Record<string, string>>;
  readonly routingKey?: string;
  readonly shardingKey?: string;
  readonly deduplicationKey?: string;
  readonly routingField?: string;
  readonly shardingField?: string;
  readonly deduplicationField?: string;
}

export interface Entry {
  readonly line: number;
  readonly item: BatchItem;
  readonly shardingKey: string | undefined;
}

const text = z.string().refine((value) => value.isWellFormed(), 'has a lone surrogate');
/** What `tail --json` prints of a message's old place. */
const ignored = z.unknown().optional();

const messageSchema = z.strictObject({
  payload: z.unknown().optional(),
  payloadBase64: z.base64().optional(),
  routingKey: text.optional(),
  shardingKey: text.optional(),
  deduplicationKey: text.optional(),
  metadata: z.record(text, text).optional(),
  ...{ id: ignored, shard: ignored, bucket: ignored, timestamp: ignored },
});

/** `field` may be a path, such as `customer.id`. */
function keyIn(payload: unknown, field: string): string {
  const value = field
    .split('.')
    .reduce(
      (within, name) => Object.getOwnPropertyDescriptor(within ?? {}, name)?.value as unknown,
      payload,
    );
  if (typeof value === 'number') return String(value);
  if (typeof value === 'string' && value.isWellFormed()) return value;
  throw new Error(`It has no string or number in the field ${quote(field)}.`);
}

function parseMessage(line: string, options: ParseOptions): NewMessage {
  if (options.messages) {
    const message = parseJson(line) as z.output<typeof messageSchema>;
    verify(messageSchema, message, 'message');
    return { ...message, payload: payloadOfJson(message, 'message') };
  }
  if (!options.json) return { payload: line };
  const payload = parseJson(line);
  const key = (field: string | undefined): string | undefined => field && keyIn(payload, field);
  return {
    payload,
    routingKey: key(options.routingField),
    shardingKey: key(options.shardingField),
    deduplicationKey: key(options.deduplicationField),
  };
}

/** A line's own keys and metadata go before the options'. A line that is skipped gives nothing. */
export function parserFor(
  options: ParseOptions,
): (text: string, line: number) => Entry | undefined {
  const structured = options.json ?? options.messages;
  return (text, line) => {
    if (!options.keepEmpty && (structured ? text.trim() : text) === '') return undefined;
    let message;
    try {
      message = parseMessage(text, options);
    } catch (error) {
      throw new BadLine(line, messageOf(error));
    }
    const { routingKey = options.routingKey, deduplicationKey = options.deduplicationKey } =
      message;
    // A blank column or an unset variable would make all such lines duplicates of the first.
    if (deduplicationKey === '' && !(options.messages && message.deduplicationKey === ''))
      throw new BadLine(line, 'Its deduplication key is empty.');
    const metadata = message.metadata
      ? { ...options.metadata, ...message.metadata }
      : options.metadata;
    // An absent key costs nothing on the wire, and an undefined one does.
    const item: { -readonly [Key in keyof BatchItem]: BatchItem[Key] } = {
      payload: message.payload,
    };
    if (routingKey !== undefined) item.routingKey = routingKey;
    if (deduplicationKey !== undefined) item.deduplicationKey = deduplicationKey;
    if (metadata) item.metadata = metadata;
    return { line, item, shardingKey: message.shardingKey ?? options.shardingKey };
  };
}
