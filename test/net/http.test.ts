import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { mock } from 'node:test';
import { promisify } from 'node:util';
import { Validator } from '@seriousme/openapi-schema-validator';
import * as limits from '../../protocols/limits.js';
import { EncodedPayload } from '../../protocols/payloads.js';
import { transferMs } from '../../system/net/http/pace.js';
import { assignment } from '../groups/support.js';
import { requireProgram } from '../inspect/support.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { items, MiB, range, THREE_SHARDS, watch } from '../support/queues.js';
import { payloadsOf } from '../support/reading.js';
import { nodesOf, until } from '../support/sandbox.js';
import { HttpClient, refused, Wire } from './http-client.js';
import { headersOf } from './interfaces.js';
import { useNetwork } from './support.js';

const PUBLISH = '/queues/jobs/publish';
const BATCH = '/queues/jobs/publish-batch';
const POLL = '/queues/jobs/poll';
const JSON_TYPE = 'application/json';
const BYTES = { 'content-type': 'application/octet-stream' };

const jobs = (options) => ({ queues: [{ name: 'jobs', poll_batch_timeout: 0, ...options }] });
const WAITING = jobs({ poll_batch_timeout: 3600, poll_min_batch: 1 });
const login = (user) => ({ user, password: 'secret' });
const worker = (...queues) => ({
  password: 'secret',
  roles: ['tqe_producer', 'tqe_consumer'],
  privileges: [{ permissions: ['read', 'write'], spaces: queues.map((name) => `queue_${name}`) }],
});
const USERS = { credentials: { users: { ann: worker('jobs', 'planned'), bob: worker('jobs') } } };

const openPolls = (sw) => nodesOf(sw, 'Router')[0].details.polls;
const memberships = (sw) => nodesOf(sw, 'Gateway')[0].details.memberships;
const receiving = (sw) =>
  sw.dump().memory.holders.find(({ holder }) => holder === 'HTTP bodies')?.bytes ?? 0;

describe('the HTTP API', () => {
  const net = useNetwork();
  const serve = async (config, clock) => {
    const sw = await net.serve({ ...jobs(), ...config }, clock && { ports: { clock } });
    return { sw, http: new HttpClient(sw), wire: () => Wire.to(sw, net) };
  };

  describe('publishing and polling', () => {
    it('carries JSON, bytes, raw bodies and keys to Node and back', async () => {
      const { sw, http } = await serve();
      const keys = { routingKey: 'r', shardingKey: 'ключ', deduplicationKey: 'd' };
      const values = [null, false, 0.1, 1e30, 2 ** 53 - 1, '', '😀\0', '\ud7ff', [{ a: [] }]];
      const first = { payload: { a: 1 }, ...keys, metadata: { m: 'ü' } };
      assert.equal((await http.ok(PUBLISH, first)).id, 1);
      for (const payload of values) await http.ok(PUBLISH, { payload });
      await http.ok(PUBLISH, { payloadBase64: 'AP8=' });
      await http.sendAs('image/png', `${PUBLISH}?routingKey=a+b%2B%D1%8F=`, Buffer.of(255));
      await http.sendAs('Text/Plain; charset="UTF-8"', PUBLISH, 'я');
      await http.sendAs('application/octet-stream', PUBLISH, '');
      const { messages } = await sw.queue('jobs').subscribe().poll();
      const rest = [Buffer.of(0, 255), Buffer.of(255), 'я', Buffer.of()];
      assert.deepEqual(payloadsOf({ messages }), [first.payload, ...values, ...rest]);
      assert.deepEqual(messages[0], { ...messages[0], ...first });
      assert.equal(messages.at(-3).routingKey, 'a b+я=');
      const inJson = messages.map(({ payload, ...message }) =>
        Buffer.isBuffer(payload)
          ? { ...message, payloadBase64: payload.toString('base64') }
          : { ...message, payload },
      );
      assert.deepEqual((await http.ok(POLL, {})).messages, inJson);
    });

    it('takes back every number that it delivers', async () => {
      const { sw, http } = await serve();
      const payload = [1e16, -1.7356896e18, 2 ** 63, 1e21, 'not one: \\" 12345678901234567890'];
      await sw.queue('jobs').publish({ payload });
      await http.ok(PUBLISH, { payload: payloadsOf(await http.ok(POLL, {}))[0] });
      assert.deepEqual(payloadsOf(await http.ok(POLL, {})), [payload, payload]);
    });

    it('keeps JSON that is not a message, or is sent as bytes, as it is', async () => {
      const { sw, http } = await serve();
      await http.sendAs('text/plain', PUBLISH, '{"metadata":{},"spec":{"payload":1}}');
      await http.sendAs('application/ld+json', PUBLISH, '{"a":1}');
      await http.sendAs('application/octet-stream', PUBLISH, '{"payload":1}');
      assert.deepEqual(payloadsOf(await sw.queue('jobs').subscribe().poll()), [
        '{"metadata":{},"spec":{"payload":1}}',
        Buffer.from('{"a":1}'),
        Buffer.from('{"payload":1}'),
      ]);
    });

    it('takes a file as an editor on Windows saves it', async () => {
      const { http } = await serve();
      await http.sendAs(JSON_TYPE, PUBLISH, '\uFEFF{\r\n  "payload": 1\r\n}\r\n');
      assert.deepEqual(payloadsOf(await http.ok(POLL, {})), [1]);
    });

    it('delivers what JSON lacks as the command line prints it', async () => {
      const { sw, http } = await serve();
      const pairs = [
        [new Date(0), '1970-01-01T00:00:00.000Z'],
        [2n ** 70n, '1180591620717411303424'],
        [
          [NaN, -Infinity, undefined],
          ['NaN', '-Infinity', null],
        ],
        [{ bytes: Buffer.of(1), gone: undefined }, { bytes: 'AQ==' }],
        [new Map([[1, new Set([2n])]]), [[1, ['2']]]],
        [[Int16Array.of(7)], [{ 0: 7 }]],
      ];
      for (const [payload, expected] of pairs) {
        const { cursor } = await http.ok(POLL, { from: 'end' });
        await sw.queue('jobs').publish({ payload });
        assert.deepEqual(payloadsOf(await http.ok(POLL, { from: cursor })), [expected]);
      }
    });

    it('stores a batch on one shard, whole or not at all, and recognises a retry', async () => {
      const { http } = await serve({ sharding: THREE_SHARDS });
      const messages = range(3).map((payload) => ({ payload, deduplicationKey: `${payload}` }));
      const { results } = await http.ok(BATCH, { shardingKey: 'test', messages });
      assert.deepEqual(
        results,
        range(3, 1).map((id) => ({ id, shard: 'b', duplicate: false })),
      );
      const retry = { shardingKey: 'test', messages: [{ payload: 9 }, messages[0]] };
      await refused(http.post(BATCH, retry), 409, 'DUPLICATE');
      assert.deepEqual(await http.ok(BATCH, { messages: [] }), { results: [] });
      assert.equal((await http.ok('/queues/jobs/stats')).messages, 3);
    });

    it('gives each of many callers its own result', async () => {
      const { http } = await serve();
      const results = await Promise.all(range(50).map((payload) => http.ok(PUBLISH, { payload })));
      const { messages } = await http.ok(POLL, {});
      assert.deepEqual(
        results.map(({ id }) => messages[id - 1].payload),
        range(50),
      );
    });

    it('polls by cursor, time and filter', async () => {
      const { sw, http } = await serve();
      await sw
        .queue('jobs')
        .publishBatch(range(5).map((n) => ({ payload: n, routingKey: `${n}` })));
      const first = await http.ok(POLL, { maxBatch: 2 });
      const polled = async (options) => payloadsOf(await http.ok(POLL, options));
      assert.deepEqual(await polled({ from: first.cursor }), [2, 3, 4]);
      assert.deepEqual(await polled({ routingKey: ['3', '1'] }), [1, 3]);
      assert.deepEqual(await polled({ from: '2001-01-01T00:00:00+03:00' }), range(5));
      assert.deepEqual(await polled({ from: '2999-01-01T00:00:00Z' }), []);
      for (const from of ['2001-02-31T00:00:00Z', '2001-01-01T00:00:00', '2001-01-01'])
        await refused(http.post(POLL, { from }), 400, 'CURSOR_INVALID', /and a zone/);
    });

    it('wakes a waiting poll, and cancels one whose caller has gone', async () => {
      const { sw, http, wire } = await serve(WAITING);
      const gone = (await wire()).post(POLL);
      const waiting = http.ok(POLL, {});
      await until(() => openPolls(sw) === 2);
      gone.socket.destroy();
      await until(() => openPolls(sw) === 1);
      await http.ok(PUBLISH, { payload: 1 });
      assert.deepEqual(payloadsOf(await waiting), [1]);
    });

    it('takes percent-encoded names', async () => {
      const names = ['заказы', 'a/b:c', '50% +?', '*'];
      const { sw, http } = await serve({ queues: names });
      for (const name of names) {
        await http.ok(`/queues/${encodeURIComponent(name)}/publish`, { payload: 1 });
        assert.equal((await sw.queue(name).stats()).messages, 1);
      }
      assert.deepEqual(
        (await http.ok('/queues')).queues.map(({ name }) => name),
        names,
      );
    });

    it('says when to try again', async () => {
      const { http } = await serve(jobs({ retention: { max_bytes: '1MiB' } }));
      const message = { payload: 'x'.repeat(0.6 * MiB) };
      await http.ok(PUBLISH, message);
      const { headers, body } = await refused(http.post(PUBLISH, message), 507, 'QUEUE_FULL');
      assert.deepEqual([headers.get('retry-after'), body.error.retryable], ['1', true]);
    });
  });

  describe('groups', () => {
    const fill = (sw, count) =>
      sw.queue('jobs').publishBatch(items(range(count)), { shardingKey: 'k' });

    it('consumes, commits and leaves', async () => {
      const { sw, http } = await serve(WAITING);
      await fill(sw, 4);
      const member = await http.join({ maxBatch: 2 });
      const first = await http.ok(`${member}/poll`, { received: 0 });
      const second = await http.ok(`${member}/poll`, { received: first.batch });
      assert.deepEqual([first, second].flatMap(payloadsOf), range(4));
      await http.ok(`${member}/commit`, { offsets: first.offsets });
      await http.ok(`${member}/commit`, { offsets: first.offsets });
      assert.equal((await http.ok('/queues/jobs/stats')).groups.g.lag, 2);
      assert.deepEqual((await http.ok(`${member}/sync`, {})).partitions, range(4));
      await refused(http.post(`${member}/poll`), 400, 'INVALID_REQUEST', /received: .*0 at first/);
      await refused(http.post(`${member}/poll`, { received: 3 }), 400, 'INVALID_REQUEST');
      await http.ok(`${member}/leave`, {});
      await http.ok(`${member}/leave`, {});
      await refused(http.post(`${member}/sync`), 409, 'FENCED');
      assert.deepEqual(
        payloadsOf(await http.ok(`${await http.join()}/poll`, { received: 0 })),
        [2, 3],
      );
    });

    it('delivers a batch again whose reply was lost', async () => {
      const { sw, http } = await serve(WAITING);
      await fill(sw, 4);
      const member = await http.join({ maxBatch: 2 });
      const lost = await http.ok(`${member}/poll`, { received: 0 });
      await refused(http.post(`${member}/poll`, { received: 0 }), 409, 'FENCED', /was lost/);
      await refused(http.post(`${member}/commit`, { offsets: lost.offsets }), 409, 'FENCED');
      assert.deepEqual(
        payloadsOf(await http.ok(`${await http.join()}/poll`, { received: 0 })),
        range(4),
      );
    });

    it('goes on after a poll that was given up empty, noticed or not', async () => {
      const { sw, http, wire } = await serve(WAITING);
      const member = await http.join();
      const cut = (await wire()).post(`${member}/poll`, '{"received":0}');
      await until(() => openPolls(sw) === 1);
      cut.socket.destroy();
      await until(() => openPolls(sw) === 0);
      const forgotten = http.ok(`${member}/poll`, { received: 0 });
      await until(() => openPolls(sw) === 1);
      const repeated = http.ok(`${member}/poll`, { received: 0 });
      assert.deepEqual(await forgotten, { batch: 0, messages: [], offsets: [] });
      await fill(sw, 1);
      assert.deepEqual(payloadsOf(await repeated), [0]);
    });

    it('takes a repeated commit after its partitions have moved', async () => {
      const { sw, http } = await serve(WAITING);
      await Promise.all(range(8).map((payload) => sw.queue('jobs').publish({ payload })));
      const member = await http.join();
      const { offsets } = await http.ok(`${member}/poll`, { received: 0 });
      assert.equal(offsets.length, 4);
      await http.ok(`${member}/commit`, { offsets });
      await http.join();
      await until(() => assignment(sw)[1]?.length === 2);
      await http.ok(`${member}/commit`, { offsets });
      assert.equal((await http.ok(`${member}/sync`, {})).partitions.length, 2);
      const further = offsets.map((offset) => ({ ...offset, position: offset.position + 1 }));
      await refused(http.post(`${member}/commit`, { offsets: further.slice(-1) }), 409, 'FENCED');
    });

    it('says why a member is unknown', async () => {
      const { sw, http } = await serve(WAITING);
      const member = await http.join();
      await sw.queue('jobs').group('g').seek('end');
      await refused(http.post(`${member}/sync`), 409, 'FENCED', /cursors were moved/);
      await refused(http.post('/members/null/sync'), 409, 'FENCED', /no member with that id/);
    });

    it('ends the membership whose commit is fenced', async () => {
      const { sw, http } = await serve(WAITING);
      const offsets = [{ partition: 0, epoch: 99, position: 1 }];
      await refused(http.post(`${await http.join()}/commit`, { offsets }), 409, 'FENCED');
      await until(() => assignment(sw).length === 0);
    });

    it('takes any request for a sign of life, and forgets a silent member', async () => {
      const clock = new ManualClock();
      const { sw, http } = await serve({ ...WAITING, orchestrator: { sync_timeout: 10 } }, clock);
      const member = await http.join();
      for (let round = 0; round < 3; round++) {
        await clock.advance(8000);
        await http.ok(`${member}/commit`, { offsets: [] });
      }
      const polling = http.ok(`${member}/poll`, { received: 0 });
      await until(() => openPolls(sw) === 1);
      await clock.advance(30_000);
      await fill(sw, 1);
      assert.deepEqual(payloadsOf(await polling), [0]);
      await clock.advance(13_000);
      assert.equal(memberships(sw), 0);
      await refused(http.post(`${member}/poll`, { received: 1 }), 409, 'FENCED', /sync_timeout/);
    });
  });

  describe('with credentials', () => {
    it('keeps a member to its user, until a reload takes the login away', async () => {
      const { sw } = await serve(USERS);
      const [ann, bob] = ['ann', 'bob'].map((name) => new HttpClient(sw, login(name)));
      const member = await ann.join();
      await refused(bob.post(`${member}/poll`, { received: 0 }), 409, 'FENCED');
      await bob.ok(`${member}/leave`, {});
      await ann.ok(`${member}/sync`, {});
      await bob.ok(PUBLISH, { payload: 1 });
      await net.reload(sw, { ...jobs(), credentials: { users: { bob: worker('other') } } });
      await until(() => assignment(sw).length === 0);
      await refused(ann.post(`${member}/sync`), 401, 'UNAUTHENTICATED');
      await refused(bob.post(PUBLISH, { payload: 1 }), 403, 'FORBIDDEN');
    });

    it('tells nothing of other queues, not even by their limits', async () => {
      const { sw } = await serve({
        ...USERS,
        queues: ['jobs', { name: 'hidden', max_message_size: 1024 }],
      });
      const ann = new HttpClient(sw, login('ann'));
      for (const queue of ['hidden', 'missing']) {
        await refused(
          ann.post(`/queues/${queue}/publish`, { payload: 'x'.repeat(2000) }),
          403,
          'FORBIDDEN',
        );
        await refused(ann.post(`/queues/${queue}/poll`), 403, 'FORBIDDEN');
        await refused(ann.send(`/queues/${queue}/stats`), 403, 'FORBIDDEN');
      }
      await refused(ann.post('/queues/planned/publish'), 404, 'UNKNOWN_QUEUE', /has "jobs"\.$/);
      assert.deepEqual(
        (await ann.ok('/queues')).queues.map(({ name }) => name),
        ['jobs'],
      );
    });

    it('serves no stranger and no other origin', async () => {
      const { sw, http } = await serve(USERS);
      for (const path of ['/openapi.json', '/queues', '/none']) {
        const { headers } = await refused(http.send(path), 401, 'UNAUTHENTICATED');
        assert.match(headers.get('www-authenticate'), /^Basic/);
      }
      const headers = { origin: 'https://shop.example', 'content-type': 'text/plain' };
      await refused(
        new HttpClient(sw, login('ann')).send(PUBLISH, { headers, body: 'x' }),
        403,
        'FORBIDDEN',
      );
    });

    it('asks for a body only once it would take it', async () => {
      const { wire } = await serve(USERS);
      const expecting = { expect: '100-continue', 'content-length': 13 };
      const ann = { ...expecting, ...headersOf(login('ann')) };
      for (const [path, headers, status] of [
        [PUBLISH, expecting, 401],
        ['/queues/other/publish', ann, 403],
        [PUBLISH, { ...ann, 'content-length': 2 ** 40 }, 413],
      ])
        assert.deepEqual(await (await wire()).post(path, '', headers).replies(), [status]);
      const welcome = (await wire()).post(PUBLISH, '', ann);
      await welcome.replies();
      welcome.socket.write('{"payload":1}');
      assert.deepEqual(await welcome.replies(2), [100, 200]);
    });
  });

  describe('bad input', () => {
    it('gets an error that names the cause and quotes no payload, also without validation', async () => {
      const { sw, http } = await serve({ features: { validation_enabled: false } });
      const nested = (inner) => `{"payload":${'['.repeat(1e5)}${inner}${']'.repeat(1e5)}}`;
      const form = 'application/x-www-form-urlencoded';
      for (const [body, message, status = 400, type = JSON_TYPE, path = PUBLISH] of [
        ['{"payload": secret}', /not JSON: there is a mistake at position 13/],
        ['{"payload": "secret', /ends too soon/],
        [`{"payload": "${'secret'.repeat(MiB)}`, /not JSON/],
        [Buffer.from('{"payload":"secret\xff"}', 'latin1'), /not UTF-8/],
        ['{"payload":9007199254740993}', /position 12 is too large to keep exactly/],
        ['{"payload":["\\"",1e16,-12345678901234567.5]}', /position 23 is too large/],
        ['{"metadata":{"a":"b"},\n"payload":1}', /add the header/, 415, 'text/plain'],
        ['{"payload":1}', /add the header/, 415, 'text/json'],
        ['{"payload":1}', /add the header/, 415, `${JSON_TYPE}, ${JSON_TYPE}`],
        ['a', /deduplicationKey: is empty/, 400, 'text/plain', `${PUBLISH}?deduplicationKey=`],
        ['{"payload":[1e999]}', /too large to keep exactly/],
        ['{"payload":{"__proto__":"secret"}}', /__proto__/],
        ['{"payload":-0}', /-0/],
        [nested('1'), /200 levels/],
        [nested('1234567890123456'), /200 levels/],
        ['{"payload":1,"routingkey":"a"}', /unknown key "routingkey"/],
        ['{"payload":1,"routingKey":5}', /routingKey/],
        ['{"payload":1,"shardingKey":"\\ud800"}', /lone surrogate/],
        ['{"payload":1,"metadata":{"a":1}}', /metadata/],
        ['{"payloadBase64":"secret!"}', /payloadBase64/],
        ['{"payload":1,"payloadBase64":""}', /either payload or payloadBase64/],
        ['', /either payload or payloadBase64/],
        ['"secret"', /expected object/],
        ['{"messages":[{"payload":1},{}]}', /messages\[1\]/, 400, JSON_TYPE, BATCH],
        ['{"messages":[{"payload":1,"shardingKey":"a"}]}', /shardingKey/, 400, JSON_TYPE, BATCH],
        ['{"maxBatch":0}', /maxBatch/, 400, JSON_TYPE, POLL],
        ['{"payload":1}', /add the header 'Content-Type: application\/json'/, 415, form],
        ['{"payload":1}', /add the header/, 415, 'text/plain'],
        [Buffer.from('{"payload":1}'), /add the header/, 415, ''],
        ['{}', /add the header/, 415, form, POLL],
        ['{"payload":1}', /Send UTF-8/, 415, `${JSON_TYPE}; charset=utf-16`],
        [Buffer.of(255), /not UTF-8/, 400, 'text/plain'],
        ['{"payload":1}', /in the JSON body/, 400, JSON_TYPE, `${PUBLISH}?routingKey=a`],
        ['', /in the JSON body/, 400, JSON_TYPE, `${POLL}?from=end`],
        ['a', /unknown key "key"/, 400, 'text/plain', `${PUBLISH}?key=a`],
        ['a', /twice/, 400, 'text/plain', `${PUBLISH}?routingKey=a&routingKey=b`],
        ['a', /percent-encoded/, 400, 'text/plain', `${PUBLISH}?routingKey=%FF`],
        ['a', /percent-encoded/, 400, 'text/plain', '/queues/%/publish'],
        ['a', /%2F/, 404, 'text/plain', '/queues/a/b/publish'],
      ]) {
        const reply = await refused(
          http.sendAs(type, path, body),
          status,
          'INVALID_REQUEST',
          message,
        );
        assert.doesNotMatch(reply.body.error.message, /secret/);
      }
      const zipped = { body: 'a', headers: { ...BYTES, 'content-encoding': 'gzip' } };
      await refused(http.send(PUBLISH, zipped), 415, 'INVALID_REQUEST', /uncompressed/);
      const { headers } = await refused(http.send(POLL), 405, 'INVALID_REQUEST');
      assert.equal(headers.get('allow'), 'POST');
      assert.equal((await sw.queue('jobs').stats()).messages, 0);
      assert.deepEqual(net.sandbox().logs, []);
    });

    it('takes the largest message, and refuses more by its length or as it streams', async () => {
      const { http, wire } = await serve();
      const payloadBase64 = Buffer.alloc(16 * MiB, 7).toString('base64');
      await http.ok(PUBLISH, { payloadBase64 });
      assert((await http.ok(POLL, {})).messages[0].payloadBase64 === payloadBase64);
      await refused(http.post(PUBLISH, { payloadBase64, routingKey: 'a' }), 413, 'TOO_LARGE');
      await refused(http.sendAs('image/png', PUBLISH, Buffer.alloc(17 * MiB)), 413, 'TOO_LARGE');
      const chunked = { 'content-length': undefined, 'transfer-encoding': 'chunked' };
      const endless = (await wire()).post(POLL, `fffffff\r\n${' '.repeat(5 * MiB)}`, chunked);
      assert.deepEqual(await endless.replies(), [413]);
      const text = JSON.stringify({ payload: range(300) });
      const crumbs = [...text].map((character) => `1\r\n${character}\r\n`).join('');
      assert.deepEqual(
        await (await wire()).post(PUBLISH, `${crumbs}0\r\n\r\n`, chunked).replies(),
        [200],
      );
    });

    for (const [path, status] of [
      [PUBLISH, 413],
      ['-not-the-api', 405],
    ])
      it(`lets a caller who will not reuse the connection send all of a body that gets ${status}`, async () => {
        const { wire } = await serve();
        const sizeBytes = 17 * MiB;
        const headers = { ...BYTES, connection: 'close', 'content-length': sizeBytes };
        const caller = (await wire()).post(path, '', headers);
        assert.deepEqual(await caller.replies(), [status]);
        await promisify((done) => caller.socket.write(Buffer.alloc(sizeBytes), done))();
        await until(() => caller.socket.destroyed);
        assert.equal(caller.socket.errored, null);
      });

    it('answers a request that offers HTTP/2', async () => {
      const offer = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': '' };
      const wire = await (await serve()).wire();
      await wire.post(PUBLISH, '{"payload":1}', offer).replies();
      await wire.post(POLL, '', offer).replies(2);
      assert.deepEqual(await wire.post(POLL, '{}', offer).replies(3), [200, 200, 200]);
    });
  });

  describe('under strain', () => {
    it('gives up on a slow body, and on one that goes on after its refusal', async () => {
      const clock = new ManualClock();
      const { sw, wire } = await serve({}, clock);
      const slow = (await wire()).post(PUBLISH, 'x'.repeat(MiB), {
        ...BYTES,
        'content-length': 2 * MiB,
      });
      const endless = (await wire()).post(PUBLISH, '', { 'content-length': 2 ** 40 });
      await until(() => receiving(sw) === MiB && endless.text);
      await clock.advance(transferMs(MiB) - 1);
      await until(() => endless.socket.closed);
      assert.deepEqual(slow.statuses, []);
      await clock.advance(1);
      await until(() => slow.socket.closed);
      assert.deepEqual([slow.statuses, receiving(sw)], [[408], 0]);
    });

    it('bounds the bodies of all connections, and still takes small ones', async () => {
      const { sw, http, wire } = await serve();
      const most = 'x'.repeat(16 * MiB - 1);
      const holders = await Promise.all(range(4).map(wire));
      for (const holder of holders)
        holder.post(PUBLISH, most, { ...BYTES, 'content-length': 16 * MiB });
      await until(() => receiving(sw) === limits.MAX_RECEIVING_BYTES - 4);
      await refused(http.post(PUBLISH, { payload: 'x'.repeat(MiB) }), 429, 'OVERLOADED');
      await http.ok(PUBLISH, { payload: 'x'.repeat(MiB / 4) });
      for (const { socket } of holders) socket.destroy();
      await until(() => receiving(sw) === 0);
      assert.equal((await sw.queue('jobs').stats()).messages, 1);
    });

    it('serves a pipeline in order, and refuses a flood', async () => {
      const { sw, http, wire } = await serve(WAITING);
      const flood = (await wire()).post(POLL);
      await until(() => openPolls(sw) === 1);
      flood.socket.cork();
      for (const payload of range(3000)) flood.post(PUBLISH, JSON.stringify({ payload }));
      flood.socket.uncork();
      await http.ok('/queues');
      await http.ok(PUBLISH, { payload: 'first' });
      const statuses = (await flood.replies(3001)).slice(1);
      assert.equal(statuses.indexOf(429), limits.MAX_PIPELINED_REQUESTS);
      const taken = range(3000).filter((index) => statuses[index] === 200);
      const { messages } = await sw.queue('jobs').subscribe().poll();
      assert.deepEqual(payloadsOf({ messages }), ['first', ...taken].slice(0, 100));
    });

    it("holds a user's polls only while several replies are not read, and cuts the slow readers", async () => {
      const clock = new ManualClock();
      const { sw, wire } = await serve(USERS, clock);
      await sw.queue('jobs').publish({ payload: Buffer.alloc(15 * MiB) });
      const fromEnd = (name) => new HttpClient(sw, login(name)).ok(POLL, { from: 'end' });
      for (let count = 0; count < limits.MAX_OUTLET_BYTES / limits.MAX_POLL_BYTES; count++) {
        await fromEnd('ann');
        const { socket } = (await wire()).post(POLL, '', headersOf(login('ann')));
        await new Promise((resolve) => socket.once('data', () => resolve(socket.pause())));
      }
      const held = watch(fromEnd('ann'));
      await until(() => openPolls(sw) === 1);
      await fromEnd('bob');
      assert.equal(held.state, 'pending');
      assert.match(sw.dump().diagnosis.join(), /Polls over HTTP wait/);
      await clock.advance(transferMs(21 * MiB));
      await until(() => held.state === 'resolved');
      assert.doesNotMatch(sw.dump().diagnosis.join(), /Polls over HTTP/);
    });

    it('bounds the large replies of all users, and still gives small ones', async () => {
      const names = range(8).map((number) => `user-${number}`);
      const users = Object.fromEntries(names.map((name) => [name, worker('jobs')]));
      const { sw, wire } = await serve({ credentials: { users } });
      await sw.queue('jobs').publish({ payload: Buffer.alloc(15 * MiB), routingKey: 'large' });
      await sw.queue('jobs').publish({ payload: 'tea', routingKey: 'small' });
      const last = new HttpClient(sw, login(names.pop()));
      const sockets = [];
      for (const name of names) {
        const { socket } = (await wire()).post(POLL, '', headersOf(login(name)));
        sockets.push(
          await new Promise((resolve) => socket.once('data', () => resolve(socket.pause()))),
        );
      }
      await refused(last.post(POLL), 429, 'OVERLOADED', /140 MiB of others have yet to be read/);
      assert.deepEqual(payloadsOf(await last.ok(POLL, { routingKey: 'small' })), ['tea']);
      sockets[0].destroy();
      await until(async () => (await last.post(POLL)).status === 200);
    });

    it('prints no large reply for a caller who has gone', async () => {
      const { sw, http, wire } = await serve();
      await sw.queue('jobs').publish({ payload: 'x'.repeat(MiB) });
      const decode = mock.method(EncodedPayload.prototype, 'decode');
      net.atEnd(() => mock.restoreAll());
      const gone = await Promise.all(range(20).map(wire));
      for (const caller of gone) caller.post(POLL).socket.end();
      await until(() => gone.every(({ socket }) => socket.closed) && openPolls(sw) === 0);
      assert.equal(payloadsOf(await http.ok(POLL, {}))[0].length, MiB);
      assert.equal(decode.mock.callCount(), 1);
    });

    it('takes a small publish while large ones have filled the room for those in flight', async () => {
      const faulty = new FaultyDisk();
      const config = { queues: ['jobs', 'other'], memory: { limit: '16MiB' } };
      const sw = await net.serve(config, { ports: { disk: faulty.disk } });
      const http = new HttpClient(sw);
      const large = () => http.sendAs(BYTES['content-type'], PUBLISH, Buffer.alloc(16 * MiB));
      const hold = faulty.hold('write', /jobs.*\.seg$/);
      const waiting = [large(), large()];
      const inFlight = () =>
        sw.dump().memory.holders.find(({ holder }) => /^HTTP pub/.test(holder));
      await until(() => inFlight()?.bytes > limits.MIN_IN_FLIGHT_BYTES);
      await refused(large(), 429, 'OVERLOADED', /wait to be stored/);
      await http.ok('/queues/other/publish', { payload: 'tea' });
      const light = () => http.sendAs(BYTES['content-type'], PUBLISH, Buffer.alloc(MiB / 4));
      waiting.push(...range(128).map(light));
      await until(() => inFlight().bytes > 2 * limits.MIN_IN_FLIGHT_BYTES);
      await refused(light(), 429, 'OVERLOADED', /wait to be stored/);
      hold.release();
      for (const { status } of await Promise.all(waiting)) assert.equal(status, 200);
    });

    it('answers what is open as it closes', async () => {
      const { sw, http, wire } = await serve(WAITING);
      const member = await http.join({ routingKey: 'none' });
      const polls = [
        http.post(POLL, { routingKey: 'none' }),
        http.post(`${member}/poll`, { received: 0 }),
      ];
      const half = (await wire()).post(PUBLISH, 'x'.repeat(MiB), { 'content-length': 2 * MiB });
      await until(() => openPolls(sw) === 2 && receiving(sw) === MiB);
      const publishers = await Promise.all(range(20).map(wire));
      for (const publisher of publishers) publisher.post(PUBLISH, '{"payload":1}');
      await publishers[0].replies();
      await sw.close();
      assert.deepEqual(
        (await Promise.all(polls)).map(({ status }) => status),
        [200, 409],
      );
      assert.deepEqual(await half.replies(), [503]);
      const statuses = (await Promise.all(publishers.map((one) => one.replies()))).flat();
      const { messages } = await (await serve()).http.ok('/queues/jobs/stats');
      assert.equal(messages, statuses.filter((status) => status === 200).length);
    });

    it('serves the page while a slow reader delays the close, but not for ever', async () => {
      const clock = new ManualClock();
      const { sw, http, wire } = await serve({}, clock);
      await sw.queue('jobs').publish({ payload: Buffer.alloc(15 * MiB) });
      const slow = (await wire()).post(POLL);
      await new Promise((resolve) => slow.socket.once('data', () => resolve(slow.socket.pause())));
      const closing = watch(sw.close());
      const { headers } = await refused(http.post(PUBLISH, { payload: 1 }), 503, 'CLOSED');
      assert.equal(headers.get('retry-after'), '1');
      assert.equal((await fetch(`${sw.url}/dump`)).status, 200);
      assert.equal(closing.state, 'pending');
      await clock.advance(limits.DRAIN_MS);
      await until(() => closing.state === 'resolved');
    });
  });

  describe('its description', () => {
    it('is valid OpenAPI 3.1', async () => {
      const document = await (await serve()).http.ok('/openapi.json');
      const validator = new Validator();
      assert.deepEqual(await validator.validate(document), { valid: true });
      const { post } = validator.resolveRefs().paths['/v1/queues/{queue}/join'];
      const { required, additionalProperties } = post.requestBody.content[JSON_TYPE].schema;
      assert.deepEqual(
        [validator.version, required, additionalProperties],
        ['3.1', ['group'], false],
      );
    });

    it('has samples that work as written', async function () {
      for (const program of ['curl', 'jq']) requireProgram(this, program);
      const { sw } = await serve({ queues: ['orders'] });
      const page = readFileSync(new URL('../../docs/http.md', import.meta.url), 'utf8');
      const script = [...page.matchAll(/```sh\n(.*?)```/gs)].map(([, code]) => code).join('');
      const { stdout } = await promisify(execFile)(
        'sh',
        ['-ec', script.replace('http://127.0.0.1:3301', sw.url)],
        {
          env: { ...process.env, no_proxy: '*' },
        },
      );
      assert.doesNotMatch(stdout, /"error"/);
      const { messages, groups } = await sw.queue('orders').stats();
      assert.deepEqual([messages, groups.billing.lag], [4, 0]);
    });
  });
});
