/** A Redis consumer group. It shares messages out as they come, and keeps no order by key. */

import { GROUP } from '../net/net-common.js';
import { READ_BATCH } from '../queues/contender.js';
import { readingAhead } from '../queues/read-ahead.js';
import { add, type Call, type Entry, read, serve } from '../queues/redis-calls.js';
import { QUEUE_NAME as STREAM } from '../queues/spread.js';
import { type GroupQueue, type JobQueue, until } from './contender.js';

/** As many as one poll of Spillway's `consume` brings. */
const WORKER_COUNT = 8 * READ_BATCH;

function readAs(
  call: Call,
  group: string,
  member: string,
  count: number,
  wait: string[] = [],
): Promise<Entry[]> {
  const command = ['XREADGROUP', 'GROUP', group, member, 'COUNT', `${count}`, ...wait];
  return read(call, command, STREAM, '>');
}

function acknowledge(call: Call, group: string, entries: readonly Entry[]): Promise<unknown> {
  return call(['XACK', STREAM, group, ...entries.map(([id]) => id)]);
}

function createGroup(call: Call, group: string): Promise<unknown> {
  return call(['XGROUP', 'CREATE', STREAM, group, '0', 'MKSTREAM']);
}

async function lagOf(call: Call, group: string): Promise<number> {
  const infos = (await call<Buffer[][]>(['XINFO', 'GROUPS', STREAM])).map((one) => one.map(String));
  const info = infos.find(([, name]) => name === group)!;
  return Number(info[info.indexOf('pending') + 1]) + Number(info[info.indexOf('lag') + 1]);
}

export async function openGroupQueue(directory: string): Promise<GroupQueue> {
  const { writer, reader, close } = await serve(directory);
  const call = await writer();
  return {
    publish: (batch) =>
      Promise.all(batch.map((one) => add(call, STREAM, one.payload, one.shardingKey))),
    async join(group, count) {
      await createGroup(call, group);
      const connections = Array.from({ length: count }, () => reader());
      return connections.map((own, index) => {
        const next = readingAhead(READ_BATCH, (most) =>
          readAs(own, group, `member-${index}`, most),
        );
        return async () => {
          const entries = await next();
          if (entries.length > 0) await acknowledge(own, group, entries);
          return entries.map(([, fields]) => fields[1]);
        };
      });
    },
    lag: (group) => lagOf(call, group),
    close,
  };
}

export async function openJobQueue(directory: string): Promise<JobQueue> {
  const { writer, reader, close } = await serve(directory);
  const [call, own] = [await writer(), reader()];
  async function work(handler: (payload: string) => void): Promise<never> {
    for (let acknowledged: unknown; ;) {
      // A batch's acknowledgement and the next read share a round trip.
      const [entries] = await Promise.all([
        readAs(own, GROUP, 'one', WORKER_COUNT, ['BLOCK', '0']),
        acknowledged,
      ]);
      for (const [, fields] of entries) handler(fields[1]!.toString());
      acknowledged = acknowledge(own, GROUP, entries);
    }
  }
  return {
    publish: (payloads) => Promise.all(payloads.map((payload) => add(call, STREAM, payload))),
    async work(handler) {
      await createGroup(call, GROUP);
      // Closing ends it with an error. Any other shows as jobs that are never done.
      work(handler).catch(() => undefined);
    },
    done: () => until(async () => (await lagOf(call, GROUP)) === 0),
    close,
  };
}
