/** A user's ES module. scripts/check-package.sh compiles and runs it beside an installed copy. */
import assert from 'node:assert/strict';
import { type Config, formatDump, SpillwayError, start } from 'spillway';
import { connect, type Queue } from 'spillway/client';

const config: Config = { data_dir: 'import-data', queues: ['заказы'], listen: '127.0.0.1:0' };
await using sw = await start(config);
const sharding = { routing: { a: { buckets: [[1, 3000]] } } };
await (await start({ sharding, queues: [] as const })).close();
await (await start({ sharding: { routing: { a: { buckets: [[1, 3000]] } } } } as const)).close();
// @ts-expect-error Its keys are known.
await assert.rejects(start({ memory: { limt: 1 } }), SpillwayError);
await using remote = await connect(sw.url!);

const orders: Queue<{ item: string }> = remote.queue('заказы');
await orders.publish({ payload: { item: 'tea' } });
const { messages } = await orders.subscribe({ minBatch: 1 }).poll();
assert.equal(messages[0]?.payload.item, 'tea');
// @ts-expect-error The payload's type is known.
await assert.rejects(orders.publish({ payload: Symbol() }), SpillwayError);
const codec = { encode: (item: string) => Buffer.from(item), decode: String };
sw.spill.channel({ objectMode: true, codec }).destroy();
// @ts-expect-error A channel of bytes has no codec.
assert.throws(() => sw.spill.channel({ codec }), SpillwayError);

// Each of these loads a file or a dependency of its own.
assert.match(formatDump(sw.dump()), /заказы/);
assert.match(await sw.metrics(), /spillway_/);
for (const path of ['/', '/page.css', '/scripts/system/net/page/browser/main.js']) {
  const response = await fetch(sw.url + path);
  assert(response.ok && (await response.text()), path);
}
const sorted: number[] = [];
for await (const item of sw.spill.sort([2, 1], { key: (one) => one })) sorted.push(item);
assert.deepEqual(sorted, [1, 2]);

// The optional peers are not installed, and what needs one says so.
for (const peer of ['pg', 'etcd3']) assert.throws(() => import.meta.resolve(peer));
const etcd = { endpoints: ['http://127.0.0.1:2379'], prefix: '/app' };
await assert.rejects(start({ config: { etcd } }), {
  code: 'CONFIG_INVALID',
  message: /npm install etcd3/,
});
const cluster = { etcd, journal: 'postgres://127.0.0.1/queues' };
await assert.rejects(start({ data_dir: 'node-data', queues: ['q'], cluster }), {
  code: 'CONFIG_INVALID',
  message: /npm install (pg|etcd3)/,
});
