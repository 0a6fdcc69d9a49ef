import assert from 'node:assert/strict';
import { nodesOf } from '../support/sandbox.js';

export const TWO_SHARDS = {
  routing: { east: { buckets: [[1, 1200]] }, west: { buckets: [[1201, 3000]] } },
};

/** Queues `jobs` and `dead`, with polls that do not wait to fill up and rebalances that come at once. */
export function groupConfig({ queue = {}, orchestrator = {}, ...rest } = {}) {
  const quick = { poll_min_batch: 1, poll_batch_timeout: 0, latency: 0 };
  return {
    queues: [
      { name: 'jobs', ...quick, ...queue },
      { name: 'dead', ...quick },
    ],
    orchestrator: { partitions: 4, rebalance_timeout: 0, ...orchestrator },
    ...rest,
  };
}

export function publishNumbers(queue, count, { first = 0, keys = 16 } = {}) {
  const numbers = Array.from({ length: count }, (_, index) => first + index);
  return Promise.all(
    numbers.map((n) => queue.publish({ payload: n, shardingKey: `key-${n % keys}` })),
  );
}

export const range = (count, first = 0) =>
  Array.from({ length: count }, (_, index) => first + index);

export const sorted = (numbers) => numbers.toSorted((left, right) => left - right);

export function groupDetails(system, group = 'g') {
  return nodesOf(system, 'ConsumerGroup').find(({ details }) => details.group === group)?.details;
}

/** Each member's partitions, as an operator reads them in the dump. */
export function assignment(system, group) {
  return groupDetails(system, group)?.members.map(({ partitions }) => partitions) ?? [];
}

export async function lagOf(queue, group = 'g') {
  return (await queue.stats()).groups[group]?.lag;
}

/** Polls until there are messages. */
export async function nextBatch(member) {
  const deadline = performance.now() + 30_000;
  for (;;) {
    const batch = await member.poll();
    if (batch.messages.length > 0) return batch;
    assert(performance.now() < deadline, 'no batch came');
  }
}

/** Reads and commits until the group has no lag, and returns the payloads. */
export async function drain(queue, options, group = 'g') {
  await using member = queue.joinGroup(group, options);
  const payloads = [];
  do {
    const batch = await member.poll();
    payloads.push(...batch.messages.map(({ payload }) => payload));
    await batch.commit();
  } while ((await lagOf(queue, group)) > 0);
  return payloads;
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}
