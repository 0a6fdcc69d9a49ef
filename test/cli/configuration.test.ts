import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { assertFailed, jsonLines, payloads, useCommands } from './support.js';

describe('spillway check', () => {
  const cli = useCommands();
  const config = {
    queues: [{ name: 'q', latency: 90_000, retention: { max_bytes: 1_000_000, consumed: true } }],
    sharding: { routing: { a: { buckets: [[1, 30]] }, b: { buckets: [[31, 100]] } } },
    iproto: { listen: [] },
  };

  it('shows the effective configuration, ignored keys, buckets and partitions, and no password', async () => {
    cli.configure({
      ...config,
      credentials: { users: { bob: { password: 'hunter2' } } },
      cluster: {
        journal: 'postgres://bob:hunter2@127.0.0.1/app',
        etcd: {
          endpoints: ['http://bob:hunter2@127.0.0.1:2379'],
          prefix: '/p',
          password: 'hunter2',
        },
      },
    });
    const shown = await cli.output(['check', 'app.yml']);
    for (const line of [
      /poll_max_batch: 100/,
      /Ignored keys\n {2}iproto/,
      /b +70 +31-100 +3-9/,
      /2 +a +21-30/,
    ]) {
      assert.match(shown, line);
    }
    assert.doesNotMatch(shown + (await cli.output(['check', 'app.yml', '--json'])), /hunter2/);
    assert.deepEqual(readdirSync(cli.sandbox().directory), ['app.yml']);
  });

  for (const query of ['password=hunter2', 'a=b&sslpassword=x@hunter2', 'pass%77ord=hunter2']) {
    it(`hides a password in a URL that ends in ?${query}`, async () => {
      const journal = { a: `postgres://127.0.0.1/app?${query}`, b: 'postgres://127.0.0.1/b?a=b' };
      const etcd = { endpoints: ['127.0.0.1:2379'], prefix: '/p' };
      cli.configure({ ...config, cluster: { journal, etcd } });
      const shown = JSON.parse(await cli.output(['check', 'app.yml', '--json']));
      assert.deepEqual(shown.config.cluster.journal, { a: '(hidden)', b: journal.b });
    });
  }

  it('hides a password that a missing space has made part of a name', async () => {
    const file = join(cli.sandbox().directory, 'typed.yml');
    writeFileSync(file, 'credentials: {users: {ann:hunter2, "team:bob": {password: x}}}');
    const { stdout, stderr } = await cli.run(['check', file, '--json']);
    assert.deepEqual(Object.keys(JSON.parse(stdout).config.credentials.users), [
      'ann:…',
      'team:bob',
    ]);
    assert.doesNotMatch(stdout + stderr, /hunter2/);
  });

  it('prints a configuration that comes to the same', async () => {
    const effective = async (one) =>
      JSON.parse(await cli.output(['check', cli.configure(one), '--json'])).config;
    const first = await effective(config);
    assert.deepEqual(await effective(first), first);
  });

  it('names a mistake, and a layout that the data does not have', async () => {
    cli.write('app.yml', 'queues:\n  - name: q\n    storge: disk\n');
    assertFailed(await cli.run(['check', 'app.yml']), 3, /app.yml:3: .*storage/);
    await cli.start();
    assertFailed(await cli.run(['check', cli.configure(config), '-q']), 3, /LAYOUT_CHANGED/);
  });
});

describe('spillway serve', () => {
  const cli = useCommands();

  it('ends on SIGTERM while its start waits for a server', async () => {
    const silent = createServer().listen(0, '127.0.0.1');
    await once(silent, 'listening');
    const etcd = { endpoints: [`http://127.0.0.1:${silent.address().port}`], prefix: '/app' };
    const serve = cli.launch(['serve', cli.configure({ config: { etcd } })]);
    await once(silent, 'connection');
    const { status, stdout } = await serve.stop('SIGTERM').finally(() => silent.close());
    assert.deepEqual([status, jsonLines(stdout)[0].signal], [0, 'SIGTERM']);
  });

  it('logs JSON, reloads all or nothing on SIGHUP, and closes on SIGTERM', async () => {
    const serve = cli.launch(['serve', cli.configure({ queues: ['q'] })]);
    await serve.printed(/Serving/);
    assertFailed(await cli.run(['serve', 'app.yml']), 4, /DATA_DIR_LOCKED/);
    cli.configure({ queues: ['q', 'added'], nonsense: 1 });
    serve.child.kill('SIGHUP');
    await serve.printed(/CONFIG_INVALID/);
    const diagnosis = async () =>
      JSON.parse(await cli.output(['dump', '--json', '-d', cli.dataDir()])).diagnosis;
    assert.match((await diagnosis()).join(), /^The reload was refused.*nonsense: unknown key/);
    cli.configure({ queues: ['q', 'added'] });
    serve.child.kill('SIGHUP');
    await serve.printed(/Reloaded/);
    assert.deepEqual(await diagnosis(), []);
    await cli.output(['publish', 'added', 'x']);

    const { status, stdout, stderr } = await serve.stop('SIGTERM');
    assert.deepEqual([status, stderr], [0, '']);
    assert.deepEqual(
      jsonLines(stdout).map(({ level }) => level),
      ['info', 'error', 'info', 'info', 'info'],
    );
    assert.deepEqual(
      readdirSync(cli.dataDir()).filter((name) => name.startsWith('lock')),
      [],
    );
    assert.deepEqual(await payloads(await cli.start({ queues: ['added'] }), 'added'), ['x']);
  });
});

describe('spillway with listen', () => {
  const cli = useCommands();

  it('logs the address when it serves, and leaves it alone in other commands', async () => {
    const serve = cli.launch(['serve', cli.configure({ queues: ['q'], listen: '127.0.0.1:0' })]);
    await serve.printed(/Serving.*\n/);
    const { url } = jsonLines(serve.stdout).at(-1);
    assert.equal((await fetch(new URL('/healthz', url))).status, 200);
    cli.configure({ queues: ['q'], listen: new URL(url).host, data_dir: 'other' });
    await cli.output(['publish', 'q', 'x', '-c', 'app.yml']);
    assert.equal((await serve.stop('SIGINT')).status, 0);
  });
});

describe('spillway', () => {
  const cli = useCommands();

  it('has help with examples that fits 80 columns', async () => {
    for (const help of await Promise.all(
      [[], ['publish'], ['groups']].map((args) => cli.output([...args, '--help'])),
    )) {
      assert.match(help, /Examples:\n {2}spillway/);
      assert.doesNotMatch(help, /.{81}/);
    }
  });

  it('explains a mistake, and creates nothing', async () => {
    const mistakes = [
      [['tial'], 2, /Did you mean tail/],
      [['tail', 'q', '--from', '2027-01-31T09:00'], 2, /a time with its zone/],
      [['tail', 'q', '--from', '2027-02-30T09:00Z'], 2, /is invalid/],
      [['publish', 'q', '-f', 'absent.txt'], 2, /There is no file absent.txt/],
      [['stats'], 4, /no data directory at .*spillway-data.\n.*--data-dir/],
      [['verify', '.'], 4, /no data directory/],
    ];
    await Promise.all(
      mistakes.map(async ([args, status, message]) =>
        assertFailed(await cli.run(args), status, message),
      ),
    );
    assert.deepEqual(readdirSync(cli.sandbox().directory), []);
  });
});
