import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect as connectSocket } from 'node:net';
import { join } from 'node:path';
import fc from 'fast-check';
import * as limits from '../../protocols/limits.js';
import { encodeValue } from '../../protocols/values.js';
import { connect } from '../../system/index.js';
import { BodyWriter, encodeFrame } from '../../system/net/wire/frame.js';
import { ShortForm } from '../../system/net/wire/short-forms.js';
import { assignment, range } from '../groups/support.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { MiB } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { crashActor } from '../support/crash.js';
import { failure, nodesOf, until } from '../support/sandbox.js';
import { rawStore, sized, useNetwork } from './support.js';

describe('the wire', () => {
  const net = useNetwork();
  /** A crash of any actor is logged. */
  const healthy = () => assert.deepEqual(net.sandbox().logs, []);

  it('closes the connection of a malformed frame, and no other', async () => {
    const sw = await net.serve();
    const good = await net.connect(sw.url);
    const frameOf = (head) => encodeFrame(head, new BodyWriter());
    for (const frame of [
      'text',
      Buffer.alloc(0),
      Buffer.of(255, 0, 0, 0, 1),
      Buffer.of(1, 0, 0, 0, 0x92),
      frameOf({ type: 'dump' }),
      frameOf([0, 'system', { type: 'dump' }]),
      frameOf([1, 'system', 'x'.repeat(limits.MAX_REQUEST_HEAD_BYTES)]),
      Buffer.concat([Buffer.of(0, 0, 16, 0), Buffer.alloc(MiB, 0x91)]),
    ]) {
      const bad = await net.raw(sw.url);
      await bad.ask('orchestrator', { type: 'join', queue: 'jobs', group: 'g' });
      bad.socket.send(frame);
      bad.send(...rawStore([1], [sized(1)], 'x'));
      assert.equal(await bad.closed, 1007);
      await until(() => assignment(sw).length === 0);
    }
    const garbled = await net.raw(sw.url);
    garbled.socket._socket.write(Buffer.of(0xff, 0xff, 0xff, 0xff));
    assert.equal(await garbled.closed, 1002);
    assert.equal((await good.queue('jobs').publish({ payload: 1 })).id, 1);
    healthy();
  });

  it('checks every request whatever validation_enabled says, and stores nothing unreadable', async () => {
    const features = { validation_enabled: false };
    const sw = await net.serve({ features, queue: { max_message_size: 20_000 } });
    const peer = await net.raw(sw.url);
    const column = (text) => [[text.length], text];
    const long = 'k'.repeat(limits.MAX_KEY_BYTES + 1);
    const deep = Buffer.concat([Buffer.alloc(1000, 0x91), Buffer.of(0)]);
    for (const [code, ...request] of [
      ['INVALID_REQUEST', 'spilling', { type: 'close' }],
      ['INVALID_REQUEST', '__proto__', {}],
      ['INVALID_REQUEST', 'router', { type: 'gather', queue: 'jobs' }],
      ['INVALID_REQUEST', 'router', { type: 'stats', queue: 'jobs', extra: 1 }],
      ['INVALID_REQUEST', 'router', { type: 'store', queue: 'jobs', publications: [0, 0] }],
      ['INVALID_REQUEST', ShortForm.store, ['jobs', [1, 1]]],
      ['INVALID_REQUEST', ShortForm.store, ['jobs', [2 ** 40, 1]]],
      ['INVALID_REQUEST', ShortForm.commit, ['1-guess-1', [[0, 1]]]],
      ['INVALID_REQUEST', ...rawStore([1], [sized(5)], 'four')],
      ['INVALID_REQUEST', ...rawStore([1], [sized(1)], 'more')],
      ['INVALID_REQUEST', ...rawStore([2 ** 32 - 1], [sized(1)], 'x')],
      ['INVALID_REQUEST', ...rawStore([1], [sized(1), sized(1)], 'xy')],
      ['INVALID_REQUEST', ...rawStore([1], [sized(1, 3)], 'x')],
      ['INVALID_REQUEST', ...rawStore([1], [sized(1, 2)], Buffer.of(0x92))],
      ['INVALID_REQUEST', ...rawStore([1], [sized(deep.length, 2)], deep)],
      ['INVALID_REQUEST', ...rawStore([1], [0], '', { origin: ['p', 0, 0, 0] })],
      ['INVALID_REQUEST', ...rawStore([1], [0], '', { audiences: column('g') })],
      ['INVALID_REQUEST', ...rawStore([1], [0], '', { audiences: column('') })],
      ['INVALID_REQUEST', ...rawStore([1], [0], '', { shardingKeys: [[1], '😀'] })],
      ['INVALID_REQUEST', ...rawStore([1], [0], '', { metadata: column('[]') })],
      ['TOO_LARGE', ...rawStore([1], [0], '', { routingKeys: column(long) })],
      ['TOO_LARGE', ...rawStore([1], [sized(20_001)], Buffer.alloc(20_001))],
      ['FENCED', 'orchestrator', { type: 'poll', member: '1-guess-1' }],
      ['FORBIDDEN', 'system', { type: 'deleteQueue', queue: 'q' }],
      ['FORBIDDEN', 'system', { type: 'backup', directory: `${net.sandbox().directory}/copy` }],
    ]) {
      const { error } = await peer.ask(...request);
      assert.equal(error?.[0], code, `${JSON.stringify(request).slice(0, 200)}: ${error}`);
    }
    const value = encodeValue({ fine: true });
    await peer.ask(...rawStore([1], [sized(value.length, 2)], value));
    assert.deepEqual(await readPayloads(sw.queue('jobs')), [{ fine: true }]);
    healthy();
  });

  it('survives any change to a frame, and stays readable', async () => {
    const sw = await net.serve();
    const value = encodeValue({ list: [1, new Date(0), 'text'] });
    const publish = (origin) =>
      rawStore([1, 1], [sized(value.length, 2), sized(2, 1)], Buffer.from([...value, 104, 105]), {
        shardingKeys: [[1, -1], 'k'],
        origin,
      });
    const seeds = [
      publish(),
      publish(['p', 2, 1, 0]),
      [ShortForm.commit, ['1-guess-1', [[0, 1, 5, 7]]]],
      ['router', { type: 'poll', queue: 'jobs', reader: 1, filter: { routingKeys: ['a'] } }],
      ['orchestrator', { type: 'join', queue: 'jobs', group: 'g', from: new Date(5) }],
    ].map(([to, request, ...parts]) => {
      const body = new BodyWriter();
      for (const part of parts) body.add(part);
      return encodeFrame([1000, to, request], body);
    });
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(fc.constantFrom(...seeds), edits, async (seed, changes) => {
      const frame = Buffer.from(seed);
      for (const [place, byte] of changes) frame[place % frame.length] = byte;
      const peer = await net.raw(sw.url);
      peer.socket.send(frame);
      peer.socket.close();
      await peer.closed;
    });
    await fc.assert(property, { seed: 8, numRuns: 400 });
    // It is stored after all that the frames have sent.
    assert((await sw.queue('jobs').publish({ payload: 'last' })).id > 10);
    assert.equal(
      (await readAll(sw.queue('jobs'))).length,
      (await sw.queue('jobs').stats()).messages,
    );
    healthy();
  });

  it('answers a repeated chain from its receipt on one shard, and stores it once on several', async () => {
    const routing = { a: { buckets: [[1, 50]] }, b: { buckets: [[51, 100]] } };
    const fields = { deduplicationKeys: [[1, 1, 1], 'aab'], chained: true };
    for (const [name, sharding] of Object.entries({ one: {}, several: { routing } })) {
      const sw = await net.serve({ sharding, data_dir: join(net.sandbox().directory, name) });
      const peer = await net.raw(sw.url);
      const send = (ageMs) =>
        peer.ask(
          ...rawStore([1, 1, 1], [0, 0, 0], '', { ...fields, origin: ['p', 1, 0, 0, ageMs] }),
        );
      const first = await send();
      assert.deepEqual(
        first[1].map(([place, code]) => `${place} ${code}`),
        ['1 DUPLICATE', '2 DUPLICATE'],
      );
      const second = await send(1);
      if (name === 'one') assert.deepEqual(second, first);
      else assert.equal(second.error[0], 'OUTCOME_UNKNOWN');
      assert.equal((await sw.queue('jobs').stats()).messages, 1);
    }
  });

  it('refuses a repeat that has other messages than the first attempt', async () => {
    const peer = await net.raw((await net.serve()).url);
    const send = (...counts) => {
      const sizes = Array(counts.reduce((sum, count) => sum + count)).fill(0);
      return peer.ask(...rawStore(counts, sizes, '', { origin: ['p', 1, 0, 0] }));
    };
    const first = await send(2);
    assert.deepEqual(first, [[['core-1', 1, 2, false]], []]);
    for (const counts of [[1], [3], [2, 1]])
      assert.match((await send(...counts)).error[1], /repeats the number of another/);
    assert.deepEqual(await send(2), first);
  });

  it("keeps one connection from using another's member", async () => {
    const sw = await net.serve();
    const [one, other] = [await net.raw(sw.url), await net.raw(sw.url)];
    const { member } = await one.ask('orchestrator', { type: 'join', queue: 'jobs', group: 'g' });
    assert.equal((await other.ask('orchestrator', { type: 'sync', member })).error[0], 'FENCED');
    await other.ask('orchestrator', { type: 'leave', member });
    assert.equal((await one.ask('orchestrator', { type: 'sync', member })).type, 'synced');
  });

  it('stops reading from a client that floods a slow disk, and serves the others', async () => {
    const faulty = new FaultyDisk();
    const queues = [{ name: 'jobs', wal: { mode: 'fsync' } }, 'dead'];
    const sw = await net.serve({ queues }, { ports: { disk: faulty.disk } });
    const [flooder, other] = [await net.connect(sw.url), await net.connect(sw.url)];
    for (const name of ['jobs', 'dead']) await other.queue(name).publish({ payload: 'first' });
    const held = faulty.hold('sync', /jobs/);
    const flood = range(60).map(() =>
      flooder.queue('jobs').publish({ payload: Buffer.alloc(MiB) }),
    );
    const waiting = () =>
      sw.dump().memory.holders.find(({ holder }) => /other processes/.test(holder))?.bytes ?? 0;
    await until(() => waiting() >= limits.MAX_INTAKE_BYTES);
    for (const payload of range(200)) await other.queue('dead').publish({ payload });
    assert(waiting() < limits.MAX_INTAKE_BYTES + MiB, `${waiting()} bytes wait`);
    held.release();
    assert.deepEqual(
      (await Promise.all(flood)).map(({ id }) => id),
      range(60, 2),
    );
  });

  it('reads no more for a client that does not listen, however many polls it has', async () => {
    const sw = await net.serve();
    const proxy = await net.proxy(sw.url);
    const client = await net.connect(proxy.url);
    const other = await net.connect(sw.url);
    const polls = range(150).map(async () => {
      for await (const { messages } of client.queue('jobs').subscribe()) return messages.length;
    });
    const open = () => nodesOf(sw, 'Router')[0].details.polls;
    await until(() => open() === 150);
    proxy.stall();
    await sw.queue('jobs').publish({ payload: Buffer.alloc(MiB) });
    for (let turn = 0; turn < 50; turn++) await readAll(other.queue('jobs'));
    // The kernel's buffers take a few more.
    assert(open() > 150 - 2 * (limits.MAX_OUTLET_BYTES / MiB), `${open()} polls wait`);
    proxy.stall(false);
    assert.deepEqual(await Promise.all(polls), Array(150).fill(1));
  });

  it('reads little for each of many clients that do not listen, and serves on', async () => {
    const sw = await net.serve();
    const proxy = await net.proxy(sw.url);
    const jobs = sw.queue('jobs');
    const clients = await Promise.all(range(24).map(() => net.connect(proxy.url)));
    const polls = clients.flatMap((client) =>
      range(32).map(async () => {
        for await (const { messages } of client.queue('jobs').subscribe()) return messages.length;
      }),
    );
    const open = () => nodesOf(sw, 'Router')[0].details.polls;
    await until(() => open() === polls.length);
    proxy.stall();
    await jobs.publish({ payload: Buffer.alloc(MiB / 2) });
    const other = await net.connect(sw.url);
    for (let turn = 0; turn < 50; turn++)
      assert.equal((await readAll(other.queue('jobs'))).length, 1);
    // The kernel's buffers take up to 8 MiB of each.
    const sentBytes = ((polls.length - open()) * MiB) / 2;
    assert(
      sentBytes < limits.MAX_TOTAL_OUTLET_BYTES + clients.length * 8 * MiB,
      `${sentBytes} bytes`,
    );
    proxy.stall(false);
    assert.deepEqual(await Promise.all(polls), Array(polls.length).fill(1));
  });

  it('holds no poll up for a short batch of its client, while many others wake', async () => {
    const queues = ['bulk', 'live'].map((name) => ({ name, poll_batch_timeout: '1h' }));
    const sw = await net.serve({ queues });
    const clients = await Promise.all(range(24).map(() => net.connect(sw.url)));
    await sw.queue('bulk').publish({ payload: Buffer.alloc(MiB) });
    const short = clients.at(-1).queue('bulk').subscribe();
    const held = short.poll();
    const polls = clients.map((client) => client.queue('live').subscribe({ minBatch: 1 }).poll());
    await until(() => nodesOf(sw, 'Router')[0].details.polls === 25);
    await sw.queue('live').publish({ payload: 'tea' });
    for (const { messages } of await Promise.all(polls)) assert.equal(messages.length, 1);
    await Promise.all([short.close(), held]);
  });

  it('drops a connection that does not say who it is, and one that has fallen silent', async () => {
    const clock = new ManualClock();
    const sw = await net.serve({}, { ports: { clock } });
    const stranger = connectSocket(Number(new URL(sw.url).port), '127.0.0.1').resume();
    await once(stranger, 'connect');
    stranger.write('GET / HTTP/1.1\r\n');
    const [silent, alive] = [await net.raw(sw.url, { autoPong: false }), await net.raw(sw.url)];
    await clock.advance(limits.HANDSHAKE_TIMEOUT_MS - 1);
    assert(!stranger.destroyed);
    await clock.advance(1);
    await until(() => stranger.destroyed);
    await clock.advance(limits.CLIENT_SILENCE_MS);
    assert.equal(await silent.closed, 1006);
    assert.equal((await alive.ask('system', { type: 'dump' })).type, 'dumped');
  });

  it('lets a user in while strangers hold every connection', async () => {
    const sw = await net.serve();
    const strangers = [];
    try {
      while (strangers.length < limits.MAX_CONNECTIONS) {
        strangers.push(connectSocket(Number(new URL(sw.url).port), '127.0.0.1').resume());
        await once(strangers.at(-1), 'connect');
      }
      await (await net.connect(sw.url)).dump();
      await until(() => strangers[0].destroyed);
      assert(!strangers[1].destroyed);
      assert.match(net.sandbox().logs.at(-1).message, /has 1024 connections, its limit/);
    } finally {
      for (const stranger of strangers) stranger.destroy();
    }
  });

  it('goes on after a crash of the gateway', async () => {
    const sw = await net.serve();
    const jobs = (await net.connect(sw.url)).queue('jobs');
    const seen = new Set();
    const worker = jobs.consume('g', ({ payload }) => seen.add(payload));
    const reading = jobs.subscribe()[Symbol.asyncIterator]().next();
    await until(() => worker.partitions.length === 4);
    crashActor(sw, 'spillway/gateway');
    await jobs.publish({ payload: 'after' });
    await until(() => seen.has('after'));
    assert.equal((await reading).value.messages[0].payload, 'after');
    assert.deepEqual(assignment(sw), [range(4)]);
  });

  it('says why connect fails, and never with the password', async () => {
    const sw = await net.serve();
    const { host } = new URL(sw.url);
    const refused = async (code, message, ...values) => {
      const error = await connect(...values).catch((thrown) => thrown);
      failure(code, message)(error);
      assert.doesNotMatch(error.stack, /hunter2/);
    };
    await refused('INVALID_REQUEST', /needs `listen`/, undefined);
    await refused('INVALID_REQUEST', /such as http:/, `ann:hunter2@${host}`);
    await refused('INVALID_REQUEST', /%25/, `http://ann:hunter2%@${host}`);
    await refused('INVALID_REQUEST', /unknown key "username"/, sw.url, { username: 'ann' });
    await refused('UNAVAILABLE', /does not speak TLS/, `https://ann:hunter2@${host}`);
    await sw.close();
    await refused('UNAVAILABLE', /nothing listens there/, `http://ann:hunter2@${host}`);
  });
});
