import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { readSettings } from '../../config/index.js';
import { preparePush } from '../../config/push.js';
import { loadConfig } from '../../system/index.js';
import { assertFailed, useCommands } from '../cli/support.js';
import { failure } from '../support/sandbox.js';
import { useEtcd } from './etcd.js';
import { eventually } from './owners.js';

const ROOT = join(import.meta.dirname, '../..');
const SCOPED = `
groups:
  g:
    replicasets:
      r:
        instances:
          one: { listen: 3301, memtx: { memory: 8MiB }, data_dir: '{{ instance_name }}' }
          two: { listen: 3302 }
`;

describe('settings in etcd', () => {
  const cli = useCommands();
  const etcd = useEtcd();
  const key = (name) => `${etcd.settings.prefix}/config/${name}`;
  const put = (name, text) => etcd.admin.put(key(name)).value(text).exec();
  const address = () => `config: { etcd: ${JSON.stringify(etcd.settings)} }\n`;
  const file = (name, text) => join(cli.sandbox().directory, cli.write(name, text));
  const local = (text = '') => file('node.yml', address() + text);
  const queuesOf = (sw) => [...sw.system.topology.settings.queues.keys()].join();
  /** Prints what `start` came to, in a process that then has nothing to do. */
  const startIdle = (root, path) => {
    const code = `const { start } = await import(${JSON.stringify(join(root, 'dist/system/index.js'))});
      console.log(await start(process.argv[1]).then(() => 'started', (error) => error.code + error.message));`;
    const options = { encoding: 'utf8', timeout: 20_000 } as const;
    return execFileSync(process.execPath, ['--input-type=module', '-e', code, path], options);
  };

  it('merges the keys in order, under a local file that is incomplete alone', async () => {
    await put(
      'b',
      'queues: [late]\nmemory: { spilling_percent: 60 }\ncredentials: { users: { ann: } }',
    );
    await put(
      'a',
      'queues: [early]\nmemory: { spilling_percent: 50, limit: 2MiB }\ntls: off\ndata_dir: d',
    );
    await put('c', 'config: { etcd: { prefix: /elsewhere, username: mallory } }');
    await etcd.admin.put(`${etcd.settings.prefix}/configuration`).value('not ours');
    const settings = await readSettings(local('listen: 192.0.2.1:3301\nmemtx: { memory: 4MiB }'));
    assert.deepEqual([...settings.queues.keys()], ['late']);
    assert.deepEqual(settings.memory, { limitBytes: 4 << 20, spillingPercent: 60 });
    assert.deepEqual([...settings.credentials.users.keys()], ['ann']);
    assert.equal(settings.dataDir, join(cli.sandbox().directory, 'd'));
    assert.equal(settings.inEtcd.etcd.username, undefined);
  });

  it('takes scopes and variables from either side, and the local file wins over any scope', async () => {
    await put('all', `${SCOPED}queues: ['{{ context.prefix }}']`);
    file('prefix.txt', etcd.settings.prefix);
    const config = {
      context: { prefix: { from: 'file', file: 'prefix.txt' } },
      etcd: { ...etcd.settings, prefix: '{{ context.prefix }}' },
    };
    const path = file('node.yml', JSON.stringify({ config, memory: { limit: '4MiB' } }));
    const { listen, memory, dataDir, queues } = await readSettings(path, { instance: 'one' });
    assert.deepEqual(
      [listen.port, memory.limitBytes, dataDir, [...queues.keys()]],
      [3301, 4 << 20, join(cli.sandbox().directory, 'one'), [etcd.settings.prefix]],
    );
  });

  it('names the key and the line of a mistake', async () => {
    const refused = (pattern) =>
      assert.rejects(loadConfig(local('wal: { mode: x }')), failure('CONFIG_INVALID', pattern));
    await put('all', 'queues:\n  - name: q\n    storage: tape');
    await refused(/node.yml:2: wal.mode[^]*etcd:\/test-\d+\/config\/all:3: queues\[0\].storage/);
    await put('more', 'a: b\n\tc: d');
    await refused(/config\/more:\d: is not valid YAML/);
    await put('more', Buffer.from([0xff, 0xfe]));
    await refused(/config\/more: the value is not UTF-8/);
  });

  it('does not start from a prefix with no settings', async () => {
    const refused = () =>
      assert.rejects(
        cli.sandbox().start(local()),
        failure('CONFIG_INVALID', /config\/: has no settings/),
      );
    await refused();
    await put('all', `# nothing\n${address()}`);
    await refused();
  });

  it('follows changes, keeps the last good one, and says so', async () => {
    await put('all', 'queues: [a]');
    const sw = await cli.sandbox().start(local());
    await put('all', 'queues: [a, b]');
    await eventually(() => queuesOf(sw) === 'a,b');
    await sw.queue('b').publish({ payload: 1 });
    const said = (pattern) => eventually(() => pattern.test(sw.dump().diagnosis.join()));
    await put('bad', 'queus: [c]');
    await said(/refused.*config\/bad:1: queus/);
    await etcd.admin.delete().key(key('bad'));
    await said(/^$/);
    await put('all', 'queues: [c]\nsharding: { bucket_count: 10 }');
    await said(/refused.*bucket/);
    await etcd.admin.delete().key(key('all'));
    await said(/has no settings/);
    assert.equal(queuesOf(sw), 'a,b');
    assert.equal(cli.sandbox().logs.filter(({ level }) => level === 'error').length, 3);
    for (let last = 0; last <= 20; last++) await put('all', `queues: [a, b, q${last}]`);
    await eventually(() => queuesOf(sw) === 'a,b,q20');
    await said(/^$/);
    await assert.rejects(
      sw.reload({ data_dir: cli.dataDir() }),
      failure('CONFIG_INVALID', /cannot change config.etcd/),
    );
  });

  it('does not start without etcd, but runs on without it and catches up', async () => {
    await put('all', 'queues: [a]');
    const sw = await cli.sandbox().start(local());
    await etcd.server.members[0].kill();
    try {
      await assert.rejects(
        cli.sandbox().start(local()),
        failure('UNAVAILABLE', /etcd does not answer/),
      );
      assert.match(sw.dump().diagnosis.join(), /has not followed etcd/);
      await sw.queue('a').publish({ payload: 1 });
    } finally {
      await etcd.server.members[0].restart();
    }
    await put('all', 'queues: [a, b]');
    await eventually(() => queuesOf(sw) === 'a,b');
    assert.deepEqual(sw.dump().diagnosis, []);
  });

  it('gives loadConfig a copy that says it does not follow', async () => {
    await put('all', 'queues: [a]');
    const copy = await loadConfig(local());
    assert.deepEqual([copy.queues, copy.config], [['a'], undefined]);
    await cli.sandbox().start(copy);
    assert.match(cli.sandbox().logs[0].message, /do not follow etcd/);
  });

  it('does not keep an idle process alive', async () => {
    await put('all', 'queues: [a]');
    assert.equal(startIdle(ROOT, local()), 'started\n');
  });

  it('says to install etcd3, and needs it only with config.etcd', () => {
    const root = join(cli.sandbox().directory, 'package');
    for (const name of ['dist', 'package.json'])
      cpSync(join(ROOT, name), join(root, name), { recursive: true });
    mkdirSync(join(root, 'node_modules'));
    for (const name of readdirSync(join(ROOT, 'node_modules'))) {
      if (name !== 'etcd3' && name !== '@grpc')
        symlinkSync(join(ROOT, 'node_modules', name), join(root, 'node_modules', name));
    }
    assert.match(startIdle(root, local()), /^CONFIG_INVALID.*npm install etcd3/);
    assert.equal(startIdle(root, file('plain.yml', 'queues: [a]')), 'started\n');
  });

  describe('spillway config push', () => {
    it('uploads a file that names etcd itself, and the commands see it with no password', async () => {
      const text = `${address()}queues: [q] # kept\ncredentials: { users: { ann: { password: hunter2 } } }`;
      assert.match(await cli.output(['config', 'push', file('all.yml', text), '-n']), /is valid/);
      assert.equal(await etcd.admin.get(key('all')), null);
      assert.match(await cli.output(['config', 'push', 'all.yml']), /config\/all, as revision \d+/);
      assert.equal(await etcd.admin.get(key('all')), text);
      etcd.settings.endpoints = etcd.settings.endpoints.map((one) =>
        one.replace('//', '//bob:hunter2@'),
      );
      etcd.settings.password = 'hunter2';
      const shown = await cli.output(['check', local()]);
      assert.match(shown, /ann:[^]*1 queue/);
      assert.doesNotMatch(shown, /hunter2|warning/);
      await cli.output(['publish', 'q', 'tea', '-c', 'node.yml']);
    });

    it('checks each instance with the local file and the other keys, and writes nothing wrong', async () => {
      const push = (text, ...flags) => cli.run(['config', 'push', file('new.yml', text), ...flags]);
      assertFailed(await push('queues: [q]'), 3, /has no config.etcd.*--config/);
      const flags = ['-c', local('tls: off')];
      const open = SCOPED.replace('3302', '192.0.2.1:3302');
      assertFailed(await push('', ...flags), 3, /new.yml: has no settings to upload/);
      assertFailed(await push(open, ...flags), 3, /new.yml:8: .*needs credentials/);
      assertFailed(
        await cli.run(['config', 'push', 'node.yml', '-k', 'x', '--instance', 'a', '-c', 'no.yml']),
        3,
        /does not exist/,
      );
      assert.equal(await etcd.admin.getAll().prefix(key('')).count(), 0);
      assert.equal(
        (await push('credentials: { users: { ann: } }', '-k', 'users', ...flags)).status,
        0,
      );
      assert.equal((await push(open, ...flags)).status, 0);
      const { stderr } = await push(`${SCOPED}sharding: { bucket_count: 10 }`, ...flags);
      assert.match(stderr, /changes the shards[^]*changes listen/);
      const queues = (disabled) => `queues: [{ name: z, disabled_filters_by: [${disabled}] }]`;
      await push(queues(''), ...flags);
      assert.match(
        (await push(queues('routing_key'), ...flags)).stderr,
        /disables a filter of "z"/,
      );
      assertFailed(await push(queues(''), ...flags, '--instance', ''), 3, /instance is empty/);
    });

    it('writes nothing if another push got in between', async () => {
      const push = await preparePush(local('queues: [q]'), { key: 'all' });
      await put('other', 'queues: [r]');
      await assert.rejects(push.upload(), failure('UNAVAILABLE', /Push it again/));
      assert.equal(await etcd.admin.get(key('all')), null);
    });
  });
});
