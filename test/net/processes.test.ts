import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { freePorts } from '../../scripts/servers/ports.js';
import { assertFailed, jsonLines, useCommands } from '../cli/support.js';
import { assignment, groupConfig, range } from '../groups/support.js';
import { issueCertificate } from '../support/certificates.js';
import { useChildren } from '../support/child.js';
import { ManualClock } from '../support/manual-clock.js';
import { THREE_SHARDS } from '../support/queues.js';
import { Random } from '../support/random.js';
import { failure, until } from '../support/sandbox.js';
import { Program } from '../system/program.js';
import { History } from './history.js';
import { useNetwork } from './support.js';

const WORKER = new URL('client.js', import.meta.url);
const STEPS = Number(process.env.CHAOS_STEPS ?? 60);
const SEED = Number(process.env.CHAOS_SEED ?? 8);

describe('several processes', () => {
  const net = useNetwork();
  const cli = useCommands();
  const spawn = useChildren();

  it(`lose, repeat and reorder nothing through cuts, delays and kills (seed ${SEED})`, async function () {
    this.timeout(60_000 + STEPS * 1000);
    const random = new Random(SEED);
    const [listen] = await freePorts(1);
    const file = cli.configure(groupConfig({ listen, sharding: THREE_SHARDS }));
    const serve = async () => {
      const command = cli.launch(['serve', file]);
      await command.printed(/Serving/);
      return command;
    };
    let server = await serve();
    const proxy = await net.proxy(`http://127.0.0.1:${listen}`);
    const clients = [await net.connect(proxy.url), await net.connect(proxy.url)];
    proxy.delayMs = () => (random.chance(0.1) ? random.int(1, 15) : 0);
    const everyWorker = [];
    const hire = () =>
      everyWorker[
        everyWorker.push(spawn(WORKER, { url: proxy.url, batches: everyWorker.length % 2 })) - 1
      ];
    const workers = range(3).map(hire);

    const history = new History();
    history.publish(
      clients.map((client) => client.queue('jobs')),
      7,
    );
    for (let step = 1; step <= STEPS; step++) {
      const goal = history.acknowledged + random.int(20, 200);
      await history.until(() => history.acknowledged >= goal);
      if (step % 20 === 0) {
        await server.stop(step % 60 === 0 ? 'SIGTERM' : 'SIGKILL');
        server = await serve();
      } else if (step % 8 === 0) {
        const index = random.int(0, workers.length - 1);
        await workers[index].line(1).then(() => workers[index].kill());
        workers[index] = hire();
      } else proxy.cut(() => random.chance(0.6));
    }
    proxy.delayMs = () => 0;

    const stored = await history.verify(clients[0].queue('jobs'));
    assert.deepEqual(history.failures, []);
    assert.deepEqual(
      await Promise.all(workers.map((worker) => worker.kill())),
      Array(3).fill('SIGKILL'),
    );
    const handled = everyWorker.flatMap(({ lines }) => lines.flat());
    assert.equal(new Set(handled.map(String)).size, stored.size);
    // Whoever handles a key goes on by one, goes back for a redelivery, or takes over from another.
    for (const worker of everyWorker) {
      const elsewhere = new Set(
        everyWorker
          .filter((one) => one !== worker)
          .flatMap(({ lines }) => lines.flat().map(String)),
      );
      const seen = new Set();
      for (const [key, place] of worker.lines.flat()) {
        const before = `${key},${place - 1}`;
        assert(
          key < 0 || place === 0 || seen.has(before) || elsewhere.has(before),
          `${key},${place} came early`,
        );
        seen.add(`${key},${place}`);
      }
    }
    assert(proxy.connections > STEPS);
  });

  it("move a killed worker's partitions on without waiting for sync_timeout", async () => {
    const sw = await net.serve({ orchestrator: { sync_timeout: 3600 } });
    const local = sw.queue('jobs').consume('g', () => {});
    const remote = spawn(WORKER, { url: sw.url });
    await until(() => assignment(sw).length === 2 && local.partitions.length === 2);
    await remote.kill();
    await until(() => local.partitions.length === 4);
  });

  it('keep a client alive while it waits, and not when it is idle', async () => {
    const sw = await net.serve();
    const source = `import { connect } from 'spillway/client';
      const client = await connect('${sw.url}');
      for await (const { messages } of client.queue('jobs').subscribe()) { console.log(messages[0].payload); break; }`;
    const program = Program.of({}, source);
    await until(
      () => sw.dump().root.children.find(({ kind }) => kind === 'Gateway')?.details.polls,
    );
    await sw.queue('jobs').publish({ payload: 'hello' });
    assert.deepEqual(await program.ended, { status: 0, stdout: 'hello\n', stderr: '' });
  });

  it('take commands at a URL, with a login', async () => {
    const privileges = [{ permissions: ['write'], universe: true }];
    const users = {
      admin: { password: 'hunter2', roles: ['super'] },
      feed: { password: 'hunter2', roles: ['tqe_producer'], privileges },
    };
    const { url } = await net.serve({ credentials: { users } });
    const env = { SPILLWAY_PASSWORD: 'hunter2' };
    const as = (name) => ['--url', url, '--user', name];
    await cli.output(['publish', 'jobs', 'tea', ...as('feed')], { env });
    assert.equal(
      await cli.output(['tail', 'jobs', '--no-follow', '--payloads', ...as('admin')], { env }),
      'tea\n',
    );
    assert.equal(
      jsonLines(await cli.output(['stats', '--json', ...as('feed')], { env }))[0][0].messages,
      1,
    );
    assert.match(
      await cli.output(['dump', url.replace('//', '//admin:hunter2@')]),
      /gateway \[Gateway\]/,
    );
    assertFailed(await cli.run(['tail', 'jobs', ...as('feed')], { env }), 1, /may not read "jobs"/);
    assertFailed(
      await cli.run(['stats', ...as('admin')]),
      1,
      /UNAUTHENTICATED[^]*SPILLWAY_PASSWORD/,
    );
    assertFailed(await cli.run(['purge', 'jobs', '--yes', ...as('feed')], { env }), 1, /FORBIDDEN/);
    const gone = await net.serve({ data_dir: join(net.sandbox().directory, 'gone') });
    await gone.close();
    assert.match(
      await cli.output(['purge', 'jobs', '--yes', '--url', gone.url, ...as('admin')], { env }),
      /Dropped/,
    );
    const schemeless = await cli.run(['dump', url.replace('http://', 'admin:hunter2@')]);
    assertFailed(schemeless, 1, /^(?![^]*hunter2)[^]*such as http:/);
    assertFailed(await cli.run(['stats', '--url', url, '-d', 'data']), 2, /cannot be used with/);
  });

  it('speak TLS, and take a new certificate at a reload', async () => {
    const at = (name) => join(net.sandbox().directory, name);
    const issue = (name) => ({
      tls: { ca: readFileSync(issueCertificate(net.sandbox().directory, name).certFile) },
    });
    const [first, second] = [issue('first'), issue('second')];
    const config = { tls: { cert_file: at('first.pem'), key_file: at('first.key') } };
    const sw = await net.serve(config);
    const client = await net.connect(sw.url, first);
    await assert.rejects(net.connect(sw.url), failure('UNAVAILABLE', /self.signed.*tls\.ca/));
    await assert.rejects(
      net.connect(sw.url.replace('https', 'http')),
      failure('UNAVAILABLE', /use https/),
    );

    copyFileSync(at('second.pem'), at('first.pem'));
    await assert.rejects(net.reload(sw, config), failure('CONFIG_INVALID', /tls\.key_file/));
    await net.connect(sw.url, first);
    copyFileSync(at('second.key'), at('first.key'));
    await net.reload(sw, config);
    await net.connect(sw.url, second);
    const [listed] = await once(get(`${sw.url}/v1/queues`, second.tls), 'response');
    assert.equal((await json(listed)).queues[0].name, 'jobs');
    assert.equal((await client.queue('jobs').publish({ payload: 1 })).id, 1);
    await assert.rejects(net.reload(sw, {}), failure('CONFIG_INVALID', /whether there is tls/));
    const { privateKey } = generateKeyPairSync('ed25519');
    writeFileSync(at('first.key'), privateKey.export({ type: 'pkcs8', format: 'pem' }));
    await assert.rejects(net.reload(sw, config), failure('CONFIG_INVALID', /another type/));
    writeFileSync(at('first.pem'), '');
    await assert.rejects(net.reload(sw, config), failure('CONFIG_INVALID', /tls\.cert_file/));
  });

  it('report a certificate that has expired', async () => {
    const { certFile, keyFile } = issueCertificate(net.sandbox().directory, 'old');
    const config = { tls: { cert_file: certFile, key_file: keyFile } };
    const clock = new ManualClock();
    clock.step(Date.now() - clock.now());
    const sw = await net.serve(config, { ports: { clock } });
    assert.deepEqual([sw.dump().diagnosis, net.sandbox().logs], [[], []]);
    clock.step(365 * 24 * 3600_000);
    assert.match(sw.dump().diagnosis.join(), /tls\.cert_file is valid only from .* Renew it/);
    await net.reload(sw, config);
    assert.match(net.sandbox().logs[0].message, /Renew it/);
  });
});
