import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { readSettings } from '../../config/index.js';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { failure, inSandbox, useSandbox } from '../support/sandbox.js';
import { Program } from '../system/program.js';
import { get } from './support.js';

const MAIN_SCRIPT = 'scripts/system/net/page/browser/main.js';

describe('listen', () => {
  const sandbox = useSandbox();

  it('serves the page, the metrics, the health and the dump', async () => {
    const sw = await sandbox().start({ listen: 'localhost:0', queues: ['q'] });
    assert.match(sw.url, /^http:\/\/127\.0\.0\.1:[1-9]\d*$/);
    for (const [path, type, body] of [
      ['/', /^text\/html/, /<title>Spillway/],
      [`/${MAIN_SCRIPT}`, /^text\/javascript/, /view\.json/],
      ['/metrics?x=1', /^text\/plain; version=0\.0\.4/, /^spillway_queue_messages{queue="q"/m],
      ['/healthz', /^text\/plain/, /^ok\n$/],
      ['/dump', /^application\/json/, /^{"diagnosis":\[\],/],
      ['/dump.txt', /^text\/plain/, /q \[QueueShard\]/],
    ]) {
      const reply = await get(sw.url, path);
      assert.equal(reply.status, 200, path);
      assert.match(reply.headers['content-type'], type);
      assert.match(
        reply.headers['content-security-policy'],
        /^default-src 'none'; script-src 'self';/,
      );
      assert.match(reply.body, body);
    }
  });

  it('is read-only, and serves no other file', async () => {
    const { url } = await sandbox().start({ listen: 0 });
    assert.equal((await get(url, '/dump', { method: 'POST' })).status, 405);
    const head = await get(url, '/dump', { method: 'HEAD' });
    assert.deepEqual([head.status, head.body], [200, '']);
    const scripts = ['system/start.js', '../package.json', 'system/net/page/browser/none.js'];
    for (const path of ['/x', '/x/dump', '/%', ...scripts.map((name) => `/scripts/${name}`)]) {
      assert.equal((await get(url, path)).status, 404, path);
    }
  });

  it('refuses a foreign Host', async () => {
    const { url } = await sandbox().start({ listen: 0 });
    const status = async (host) => (await get(url, '/dump', { headers: { host } })).status;
    for (const host of [
      'shop.example',
      'localhost.example:80',
      '127.0.0.1.example',
      'a@localhost',
    ]) {
      assert.equal(await status(host), 403, host);
    }
    for (const host of ['LOCALHOST', 'localhost:8080', '127.0.0.1:1', '[::1]:3301']) {
      assert.equal(await status(host), 200, host);
    }
  });

  it('needs credentials and tls beyond loopback', async () => {
    const refuses = (config, message) =>
      assert.rejects(readSettings(config), failure('CONFIG_INVALID', message));
    for (const listen of ['0.0.0.0:1', '[::]:1', 'shop.example:1', '127.0.0.1.example:1']) {
      await refuses({ listen }, /listen: .* needs credentials[^]*listen: .* needs tls/);
    }
    for (const listen of ['localhost', '::1:80', 65_536, -1, 1.5, 'http://localhost:1', true, {}]) {
      await refuses({ listen }, /listen: must be an address such as 127\.0\.0\.1:3301/);
    }
    const credentials = { users: { ann: { password: 'p' } } };
    await refuses({ listen: '0.0.0.0:1', credentials }, /needs tls/);
    await refuses({ listen: '0.0.0.0:1', tls: 'off' }, /needs credentials/);
    assert((await readSettings({ listen: '0.0.0.0:1', tls: 'off', credentials })).listen);
    assert.deepEqual((await readSettings({ listen: '[::1]:80' })).listen, {
      host: '[::1]',
      port: 80,
    });
  });

  it('cannot be changed by a reload', async () => {
    const sw = await sandbox().start({ listen: 0 });
    const reload = (config) => sw.reload(sandbox().config(config));
    await assert.rejects(reload({}), failure('CONFIG_INVALID', /cannot change listen/));
    await assert.rejects(reload({ listen: 1 }), failure('CONFIG_INVALID', /cannot change listen/));
    await reload({ listen: '127.0.0.1:0', queues: ['new'] });
    assert.match((await get(sw.url, '/dump.txt')).body, /new \[QueueShard\]/);
  });

  it('says that its port is in use, and frees its own at a close', () =>
    inSandbox(async (other) => {
      const first = await other.start({ listen: 0 });
      const { host, hostname, port } = new URL(first.url);
      const config = { listen: host, queues: ['q'] };
      await assert.rejects(sandbox().start(config), {
        code: 'CONFIG_INVALID',
        message: /the port is in use/,
      });
      const idle = connect(Number(port), hostname).on('error', () => {});
      await once(idle, 'connect');
      await Promise.all([first.close(), new Promise((resolve) => idle.once('close', resolve))]);
      assert.equal((await sandbox().start(config)).url, first.url);
    }));

  it('is unhealthy with a failed actor, with a dead disk, and while closing', async () => {
    const [clock, faulty] = [new ManualClock(), new FaultyDisk()];
    const sw = await sandbox().start({ listen: 0 }, { ports: { clock, disk: faulty.disk } });
    async function health() {
      const { status, body } = await get(sw.url, '/healthz');
      return `${status} ${body}`;
    }
    for (let crashes = 0; crashes < 11; crashes++) {
      crashActor(sw, 'spillway/memory');
      await clock.advance(1000);
    }
    assert.equal(await health(), '503 spillway/memory has failed.\n');
    await clock.advance(60_000);
    const hold = faulty.hold('write', /\.part$/);
    const put = sw.spill.open('s').put(1, Buffer.alloc(1));
    await hold.reached;
    try {
      await clock.advance(5000);
      assert.equal(await health(), '200 ok\n');
      await clock.advance(25_000);
      assert.match(await health(), /^503 The disk does not answer spillway\/files\/io-/);
      sw.close();
      assert.match(await health(), /^503 Spillway is closing/);
    } finally {
      hold.release();
    }
    await put;
  });

  it('does not keep the process alive, even with a connection open', async () => {
    const source = `import { connect } from 'node:net';
      const { hostname, port } = new URL((await start(config)).url);
      const socket = connect(port, hostname).once('data', () => (socket.unref(), console.log('ok')));
      socket.write('GET /healthz HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\nGET /');`;
    const result = await Program.of(sandbox().config({ listen: 0 }), source).ended;
    assert.deepEqual(result, { status: 0, stdout: 'ok\n', stderr: '' });
  });

  it('loads no HTTP code when it is not set', async () => {
    const source = `const sw = await start(config);
      console.log(sw.url, typeof sw.handler, process.moduleLoadList.filter((name) => /http/.test(name)));`;
    const { stdout } = await Program.of(sandbox().config({ queues: ['q'] }), source).ended;
    assert.equal(stdout, 'undefined function []\n');
  });
});

describe('sw.handler', () => {
  const sandbox = useSandbox();

  /** What Express does before it calls a mounted handler. */
  function strip(request) {
    request.originalUrl = request.url;
    request.url = request.url.slice('/ops/queues'.length).replace(/^\/?/, '/');
  }

  for (const [how, prepare] of [
    ['whole', () => {}],
    ['stripped', strip],
  ]) {
    it(`serves under a prefix that is ${how}, to whoever the host lets in`, async () => {
      const { handler } = await sandbox().start();
      const server = createServer(
        (request, response) => (prepare(request), handler(request, response)),
      );
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const url = `http://127.0.0.1:${server.address().port}`;
      const at = (path) => get(url, `/ops/queues${path}`, { headers: { host: 'shop.example' } });
      try {
        assert.equal((await at('?x=1')).headers.location, './queues/');
        assert.match((await at('/')).body, /<title>/);
        assert.match((await at('/metrics')).body, /^# HELP/);
        assert.equal((await at('/healthz/')).body, 'ok\n');
        assert.match((await at(`/${MAIN_SCRIPT}`)).body, /view\.json/);
      } finally {
        server.close();
      }
    });
  }
});
