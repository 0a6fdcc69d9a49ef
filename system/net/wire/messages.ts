/** Delivered messages on the wire: columns of text, a table of numbers, then the payloads. */
import type { PayloadKind } from '../../../protocols/drafts.js';
import { type GroupMessage, type Message, PlainMessage } from '../../../protocols/messages.js';
import { EncodedPayload, Slab } from '../../../protocols/payloads.js';
import { Column, type ColumnBytes, readColumn } from './column.js';
import type { BodyReader, BodyWriter } from './frame.js';
import { KINDS } from './publications.js';

/** Where each number lies in a message's row of the table. MessagePack takes far longer over them. */
const At = { id: 0, timestamp: 8, payload: 16, bucket: 20, partition: 24, shard: 28 } as const;
const ROW_BYTES = 32;
const NO_PARTITION = -1;

export type PackedMessages = readonly [
  shards: readonly string[],
  count: number,
  ...columns: ColumnBytes[],
];

/** Their payloads have to be encoded. */
export function packMessages(messages: readonly Message[], body: BodyWriter): PackedMessages {
  const columns = packColumns(messages, body);
  const shards: string[] = [];
  const table = body.addTable(messages.length * ROW_BYTES);
  let row = 0;
  for (const message of messages as readonly Partial<GroupMessage>[] as GroupMessage[]) {
    const { id, shard, bucket, timestamp, payload, partition = NO_PARTITION } = message;
    const { kind, slab, start, end } = payload as EncodedPayload;
    body.addRange(slab.bytes, start, end);
    if (row === 0 || shards[shards.length - 1] !== shard) shards.push(shard);
    table.setFloat64(row + At.id, id);
    table.setFloat64(row + At.timestamp, timestamp);
    table.setUint32(row + At.payload, (end - start) * KINDS + kind);
    table.setUint32(row + At.bucket, bucket);
    table.setInt32(row + At.partition, partition);
    table.setUint32(row + At.shard, shards.length - 1);
    row += ROW_BYTES;
  }
  return [shards, messages.length, ...columns];
}

function packColumns(messages: readonly Message[], body: BodyWriter): ColumnBytes[] {
  const routingKeys = new Column(messages.length);
  const shardingKeys = new Column(messages.length);
  const deduplicationKeys = new Column(messages.length);
  const metadatas = new Column(messages.length);
  for (let index = 0; index < messages.length; index++) {
    const { routingKey, shardingKey, deduplicationKey, metadata } = messages[index]!;
    routingKeys.set(index, routingKey);
    shardingKeys.set(index, shardingKey);
    deduplicationKeys.set(index, deduplicationKey);
    metadatas.set(index, metadata && JSON.stringify(metadata));
  }
  return [routingKeys, shardingKeys, deduplicationKeys, metadatas].map((one) => one.addTo(body));
}

/** `keepsEncoded` is for messages that go on to yet another process. */
export function unpackMessages(
  [shards, count, ...columns]: PackedMessages,
  body: BodyReader,
  keepsEncoded: boolean,
): Message[] {
  const [routingKeys, shardingKeys, deduplicationKeys, metadatas] = columns.map((column) =>
    readColumn(body, count, column),
  );
  const table = body.table(count * ROW_BYTES);
  const slab = new Slab(body.bytes);
  const messages = new Array<Message>(count);
  for (let index = 0, row = 0; index < count; index++, row += ROW_BYTES) {
    const sizeAndKind = table.getUint32(row + At.payload);
    const kind = (sizeAndKind % KINDS) as PayloadKind;
    const sizeBytes = (sizeAndKind - kind) / KINDS;
    const start = body.take(sizeBytes);
    const end = start + sizeBytes;
    const message = new PlainMessage(
      table.getFloat64(row + At.id),
      shards[table.getUint32(row + At.shard)]!,
      table.getUint32(row + At.bucket),
      table.getFloat64(row + At.timestamp),
      keepsEncoded ? new EncodedPayload(kind, slab, start, end) : slab.decode(kind, start, end),
    );
    const partition = table.getInt32(row + At.partition);
    const routingKey = routingKeys?.[index];
    const shardingKey = shardingKeys?.[index];
    const deduplicationKey = deduplicationKeys?.[index];
    const metadata = metadatas?.[index];
    if (routingKey !== undefined) message.routingKey = routingKey;
    if (shardingKey !== undefined) message.shardingKey = shardingKey;
    if (deduplicationKey !== undefined) message.deduplicationKey = deduplicationKey;
    if (metadata !== undefined) message.metadata = JSON.parse(metadata) as Record<string, string>;
    if (partition !== NO_PARTITION) (message as GroupMessage).partition = partition;
    messages[index] = message;
  }
  return messages;
}
