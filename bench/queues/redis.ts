/** A queue as a Redis stream. */

import { codecOf } from '../net/net-common.js';
import { type Message, type Queue, type QueueOptions, READ_BATCH } from './contender.js';
import { readingAhead } from './read-ahead.js';
import { add, type Call, type Entry, read, serve } from './redis-calls.js';
import { spread } from './spread.js';

/** ARGV is a batch's keys, then its payloads. Stores all of the batch or none of it. */
const PUBLISH_UNIQUE = `
  local count = #ARGV / 2
  for _, seen in ipairs(redis.call('SMISMEMBER', KEYS[2], unpack(ARGV, 1, count))) do
    if seen == 1 then return redis.error_reply('DUPLICATE') end
  end
  if redis.call('SADD', KEYS[2], unpack(ARGV, 1, count)) < count then
    redis.call('SREM', KEYS[2], unpack(ARGV, 1, count))
    return redis.error_reply('DUPLICATE')
  end
  local ids = {}
  for index = 1, count do
    ids[index] = redis.call('XADD', KEYS[1], '*', 'p', ARGV[count + index])
  end
  return ids`;

/** Returns what opens a stream by its name. Unless it `blocks`, a read may return nothing. */
export async function streamsOn(
  writer: Call,
  reader: Call,
  options: QueueOptions,
  blocks = false,
): Promise<(stream: string) => Omit<Queue, 'close'>> {
  const codec = codecOf(options);
  const digest = await writer<Buffer>(['SCRIPT', 'LOAD', PUBLISH_UNIQUE]);
  return (stream) => {
    const addOne = ({ payload, shardingKey }: Message): Promise<unknown> =>
      add(writer, stream, codec.encode(payload), shardingKey);
    const addUnique = (messages: Message[]): Promise<unknown> =>
      writer([
        ...['EVALSHA', digest, '2', stream, `${stream}:keys`],
        ...messages.map(({ deduplicationKey }) => deduplicationKey!),
        ...messages.map(({ payload }) => codec.encode(payload)),
      ]);
    return {
      publish: options.deduplicates ? (message) => addUnique([message]) : addOne,
      publishBatch: options.deduplicates ? addUnique : (batch) => Promise.all(batch.map(addOne)),
      reader({ maxBatch = READ_BATCH }) {
        let from = '0-0';
        const fetch = async (most: number): Promise<Message[]> => {
          const count = ['COUNT', `${most}`];
          const entries = await (blocks
            ? read(reader, ['XREAD', ...count, 'BLOCK', '0'], stream, from)
            : reader<Entry[]>(['XRANGE', stream, `(${from}`, '+', ...count]));
          from = entries.at(-1)?.[0].toString() ?? from;
          return entries.map(([, fields]) => ({ payload: codec.decode(fields[1]!) }));
        };
        return maxBatch === READ_BATCH ? readingAhead(maxBatch, fetch) : () => fetch(maxBatch);
      },
      stored: async () => ({
        messages: await writer(['XLEN', stream]),
        bytes: await writer(['MEMORY', 'USAGE', stream, 'SAMPLES', '0']),
      }),
    };
  };
}

export async function openQueue(directory: string, options: QueueOptions): Promise<Queue> {
  const { writer, reader, close } = await serve(directory, options);
  const call = await writer();
  // Many reads at once gain from being pipelined.
  const open = await streamsOn(call, options.concurrent ? call : reader(), options);
  return { ...spread(options, open), close };
}
