import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { readSettings } from '../../config/index.js';
import { readYaml, refusal, save, yamlRefusal } from './files.js';

describe('configuration: errors', () => {
  it("gives all of a file's problems together, in line order", async () => {
    const path = save(`queues:
  - name: orders
    storag: disk
    poll_max_batch: 0
  - orders
sharding:
  routing: { a: { buckets: [[1, 100], [201, 300]] } }
memroy:
`);
    assert.deepEqual((await refusal(path)).replaceAll(path, 'FILE').split('\n  '), [
      'Invalid configuration (5 problems):',
      'FILE:3: queues[0].storag: unknown key. The nearest valid key is "storage".',
      'FILE:4: queues[0].poll_max_batch: must be a whole number from 1 to 100000; it is "0".',
      'FILE:5: queues[1]: the queue "orders" is already at queues[0] (line 2). Keep one.',
      'FILE:7: sharding.routing: no shard has buckets 101-200. Give every bucket to a shard.',
      'FILE:8: memroy: unknown key. The nearest valid key is "memory".',
    ]);
  });

  it('points a misspelled or misplaced key to the right one', async () => {
    assert.match(await refusal({ dataDir: 'x' }), /nearest valid key is "data_dir"/);
    assert.match(await refusal({ wal: { mod: 'none' } }), /nearest valid key is "mode"/);
    assert.match(await refusal({ spilling: { workers_count: 1 } }), /under "io_thread_pool"/);
    assert.match(await refusal({ wal: { queues: [] } }), /one level further out/);
    assert.match(await refusal({ constructor: 1 }), /constructor: unknown key/);
  });

  it('points a key of other words to those that share them, or lists the valid ones', async () => {
    const inQueue = (keys) => ({ queues: [{ name: 'q', ...keys }] });
    for (const [config, advice] of [
      [{ dir: 'x' }, 'The nearest valid key is "data_dir".'],
      [inQueue({ dedup: 'basic' }), 'The nearest valid key is "deduplication_mode".'],
      [inQueue({ maxSize: 1 }), 'The nearest valid key is "max_message_size".'],
      [inQueue({ retention: { max_size: 1 } }), 'valid key is "max_age" or "max_bytes".'],
      [inQueue({ wal_mode: 'none' }), 'Write it as "mode" under "wal".'],
      [{ 'memory.limit': 1 }, 'Write it as "limit" under "memory".'],
      [{ retention: {} }, 'It belongs in an entry of "queues".'],
      [inQueue({ partitions: 3 }), 'It belongs under "orchestrator", one level further out.'],
      [{ memory: { max: 1 } }, 'The valid keys are limit, spilling_percent.'],
      [{ memory: '64MiB' }, 'it is "64MiB". The valid keys are limit, spilling_percent.'],
      [{ topics: [] }, 'docs/configuration.md lists the valid keys.'],
      [inQueue({ maxAge: 1 }), 'Write it as "max_age" under "retention".'],
      [inQueue({ Wal: {} }), 'The nearest valid key is "wal".'],
      [{ wal: { dataDir: 'x' } }, 'Write it as "data_dir" one level further out.'],
      [inQueue({ maxAgeMs: 1 }), 'under "retention". Put the unit in its value, as in 500ms.'],
      [{ memory: { limit_mb: 1 } }, 'is "limit". Put the unit in its value, as in 500mb.'],
      [inQueue({ groups: ['g'] }), 'given in code: see docs/groups.md.'],
      [inQueue({ dead_letter: 'd' }), 'given in code: see docs/groups.md.'],
      [{ Instance: 'a' }, 'start(config, { instance }).'],
      [{ port: 1 }, '"listen: 127.0.0.1:3301".'],
      [{ spillway: {} }, 'What it holds belongs one level further out.'],
    ]) {
      const message = await refusal(config);
      assert.ok(message.endsWith(advice), message);
    }
    assert.match(await refusal(inQueue({ ttl: 1 })), /The valid keys are name, .*retention\.$/);
  });

  it('refuses config.storage', async () => {
    assert.match(
      await refusal({ config: { storage: {} } }),
      /config\.storage: needs a Tarantool cluster\. Use config\.etcd/,
    );
  });

  it('refuses what is not plain data', async () => {
    for (const source of [
      7,
      [],
      new Map(),
      () => {},
      { queues: new Set(['a']) },
      { wal: new Date() },
    ])
      await refusal(source);
    await refusal({
      get queues() {
        throw new Error('no');
      },
    });
  });

  it('keeps a message short and printable', async () => {
    const keys = Array.from({ length: 500 }, (_, index) => [
      `\x1b[31m${index}${'k'.repeat(999)}`,
      1,
    ]);
    const message = await refusal(Object.fromEntries(keys));
    assert.match(message, /and 450 more/);
    assert.ok(message.length < 20_000 && !message.includes('\x1b'));
  });

  it('never shows a password', async () => {
    const typed = [
      '"hunter2',
      '!hunter2',
      '*hunter2',
      '@hunter2',
      '|hunter2',
      '"a\\hunter2"',
      '[hunter2]',
      'a: hunter2',
      '{hunter2}',
      "'a'hunter2",
      "'{{ hunter2 }}'",
    ];
    for (const text of [
      ...typed.map((password) => `credentials:\n  users:\n    ann:\n      password: ${password}\n`),
      'credentials: {users: {ann: {password: a,hunter2}}}',
      'credentials: {users: {ann: {password:hunter2}}}',
      'credentials: {users: {ann: {pasword: hunter2}}}',
      'credentials: {users: {ann: hunter2}}',
      'config: {etcd: {endpoints: "http://root:hunter2@etcd", prefix: /a}}',
      'hunter2',
    ]) {
      assert.doesNotMatch(await yamlRefusal(text), /unter2/, text);
    }
    const filled =
      "config: {context: {a: {from: file, file: a.txt}}}\nwal: {mode: '{{ context.a }}'}";
    assert.doesNotMatch(await refusal(save(filled, { 'a.txt': 'hunter2' })), /hunter2/);
  });

  it('never shows the password of a connection string, wherever it stands', async () => {
    const places = [
      ...['cluster: X', 'wal: X', 'wal: {mode: X}', 'queues: X', 'queues: [{name: q, storage: X}]'],
      ...['X: 1', 'memory: {X}', 'cluster: {journal: {X}}', 'sharding: {routing: {X}}'],
      "config: {context: {a: {from: env, env: X}}}\nwal: {mode: '{{ context.a }}'}",
    ];
    for (const secret of ['postgres://ann:hunter2@db/app', 'host=db password=hunter2']) {
      for (const place of places)
        assert.doesNotMatch(await yamlRefusal(place.replace('X', secret)), /hunter2/, place);
    }
    for (const url of ['postgres://ann:hunter2@db/app', 'file:///srv/data'])
      assert.match(await refusal({ data_dir: url }), /must be a path, not a URL(?!.*hunter2)/);
  });

  it('prints nothing, and loads the parser only for a file', () => {
    const script = `
      import { createRequire } from 'node:module';
      import { readSettings } from ${JSON.stringify(new URL('../../config/index.js', import.meta.url))};
      const { cache } = createRequire(process.cwd() + '/');
      const parserLoaded = () => Object.keys(cache).some((path) => /node_modules.yaml./.test(path));
      process.stderr.write = (text) => process.stdout.write(text);
      await readSettings({ queues: ['a'] });
      const before = parserLoaded();
      await readSettings(${JSON.stringify(save('%ODD\n---\napp: !odd {[a]: b}'))}).catch(() => {});
      console.log(before, parserLoaded());`;
    const output = execFileSync(process.execPath, [
      '--import=tsx',
      '--input-type=module',
      '-e',
      script,
    ]);
    assert.equal(String(output), 'false true\n');
  });

  it('fails only with CONFIG_INVALID, whatever the shape', async () => {
    const key = fc.constantFrom(
      ...`queues name wal mode memory limit memtx sharding routing buckets roles roles_cfg groups replicasets
        instances roles.tqe-storage roles.tqe-router features metrics_enabled config context from
        credentials users orchestrator partitions ignored __proto__`.split(/\s+/),
    );
    const { map } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 5 },
        fc.constantFrom(null, 1, 'storage', 'env', '{{ a }}', true),
        tie('map'),
        fc.array(tie('value'), { maxLength: 2 }),
      ),
      map: fc.dictionary(key, tie('value'), { maxKeys: 4 }),
    }));
    await fc.assert(
      fc.asyncProperty(map, async (config) => {
        await readSettings(config).catch((error) =>
          assert.equal(error.code, 'CONFIG_INVALID', error),
        );
      }),
      { seed: 3, numRuns: 500 },
    );
  });
});

describe('configuration: credentials and etcd', () => {
  it('warns of an undefined role, and keeps passwords out of the settings', async () => {
    const settings = await readYaml(`
credentials:
  users:
    guest:
    ann: { password: 987654, roles: [tqe_producer, auditor], privileges: [{ permissions: [read], universe: true, lua_call: [all] }] }
cluster:
  journal: postgres://localhost/app
  etcd: { endpoints: ['http://localhost:2379'], prefix: /app, ssl: { ca_file: ca.pem }, http: { request: { timeout: 3 } } }
`);
    assert.deepEqual(settings.ignored, [
      'credentials.users.ann.privileges[0].lua_call',
      'cluster.etcd.http',
    ]);
    assert.match(settings.warnings.join('\n'), /^.*"auditor" is not defined.*$/);
    assert.doesNotMatch(JSON.stringify(settings), /987654/);
  });

  for (const [text, warning] of [
    ['credentials: {users: {ann:hunter2}}', /^The user "ann:…" has no password/],
    ['queues:\n  - name:orders', /"name:orders" has YAML in its name/],
    ['queues:\n  - a\n    - b', /"a - b" has YAML in its name/],
    ['queues: [{name: q, retention: {overflow: drop_oldest}}]', /nothing without max_bytes/],
    ['queues: [{name: q, retention: {min_age: 1d}}]', /nothing without consumed/],
    [
      'queues: [q]\ncredentials: {roles: {r: {privileges: [{permissions: [read], spaces: [q]}]}}}',
      /space is "queue_q"/,
    ],
  ]) {
    it(`warns of ${JSON.stringify(text)}`, async () => {
      const { warnings } = await readYaml(text);
      assert.equal(warnings.length, 1);
      assert.match(warnings[0], warning);
    });
  }

  it('warns of a password that YAML has taken for a comment or an anchor', async () => {
    for (const password of ['#hunter2', '&hunter2']) {
      const text = `credentials:\n  users:\n    ann:\n      password: ${password}\n`;
      const { warnings } = await readYaml(text);
      assert.match(warnings.join('\n'), /^The user "ann" has no password.*needs quotes\.$/);
    }
  });

  it('checks them', async () => {
    assert.match(
      await yamlRefusal('credentials: {roles: {a: {privileges: [{permissions: [raed]}]}}}'),
      /must be one of read, write/,
    );
    assert.match(
      await yamlRefusal('credentials: {roles: {a: {roles: [b]}, b: {roles: [a]}}}'),
      /"b" include itself/,
    );
    assert.match(
      await yamlRefusal('config: {etcd: {prefix: app}}'),
      /needs "endpoints"[^]*starts with "\/"/,
    );
  });
});

describe('configuration: tls and cluster', () => {
  const etcd = { endpoints: ['127.0.0.1:2379'], prefix: '/app/' };
  const sharding = { routing: { a: { buckets: [[1, 5]] }, b: { buckets: [[6, 10]] } } };

  it('takes off in each spelling, and asks for both files otherwise', async () => {
    for (const word of ['off', 'OFF', 'false', '"no"']) {
      const text = `listen: 0.0.0.0:1\ncredentials: {users: {}}\ntls: ${word}`;
      assert.equal((await readYaml(text)).tls, undefined);
    }
    assert.match(await refusal({ tls: true }), /tls: must be off, or a map with cert_file/);
    assert.match(await refusal({ tls: { cert_file: 'c.pem' } }), /needs "key_file"/);
  });

  it('gives each shard its database', async () => {
    const read = async (journal) =>
      (await readYaml(JSON.stringify({ sharding, cluster: { etcd, journal } }))).cluster;
    const one = await read('postgres://db/all');
    assert.deepEqual([one.leaseTtlMs, one.etcd.prefix], [3000, '/app']);
    assert.deepEqual([...one.journals.values()], ['postgres://db/all', 'postgres://db/all']);
    const map = { a: 'postgres://db/a', b: 'postgresql://db/b' };
    assert.deepEqual(Object.fromEntries((await read(map)).journals), map);
  });

  it('refuses a journal URL that the driver could not read, and takes those that it can', async () => {
    for (const url of ['u:hunter2#@db/q', 'u:hunter2/@db/q', 'db:5432,db:54x/q', 'db:99999/q']) {
      const journal = { a: 'postgres://db/q', b: `postgres://${url}` };
      const problem = await refusal({ sharding, cluster: { etcd, journal } });
      assert.match(problem, /cluster\.journal:? has a URL that is malformed/);
      assert.doesNotMatch(problem, /hunter2/);
    }
    for (const url of ['u@/q?host=/run/pg', '/q', '%2Frun%2Fpg/q', 'u:p@ss@[::1]:1,db:2/q'])
      await readYaml(JSON.stringify({ cluster: { etcd, journal: `postgres://${url}` } }));
  });

  it('names what is wrong with a journal, and never shows its URL', async () => {
    const problems = (journal) => refusal({ sharding, cluster: { etcd, journal } });
    const stray = await problems({ a: 'postgres://u:hunter2@db', c: 'postgres://u:hunter2@db' });
    assert.match(stray, /journal\.c: is not a shard[^]*no database for the shard "b"/);
    const foreign = await problems('mysql://u:hunter2@db');
    assert.match(foreign, /must be a URL that starts with postgres:/);
    assert.doesNotMatch(stray + foreign, /hunter2/);
  });
});
