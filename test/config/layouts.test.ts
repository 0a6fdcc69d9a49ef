import assert from 'node:assert/strict';
import { readSettings } from '../../config/index.js';
import { readYaml, refusal, yamlRefusal } from './files.js';

const MiB = 2 ** 20;

function roles(storage, router?) {
  return { roles_cfg: { 'roles.tqe-storage': storage, 'roles.tqe-router': router } };
}

/** A router and two storages, each with the given options. */
function cluster({ top = {}, router = {}, first = {}, second = {} }) {
  return JSON.stringify({
    ...top,
    groups: {
      front: { sharding: { roles: ['router'] }, replicasets: { r: { instances: { r1: router } } } },
      back: {
        sharding: { roles: ['storage'] },
        replicasets: { b: { instances: { b1: second } }, a: { instances: { a1: first } } },
      },
    },
  });
}

describe('configuration: TQE roles', () => {
  it('joins the lists of queues by name', async () => {
    const { queues } = await readSettings(
      roles(
        { queues: ['a', { name: 'b', storage: 'disk', poll_batch_timeout: 0.05 }] },
        {
          queues: [
            { name: 'a', latency: 3 },
            { name: 'b', storage: 'DISK', poll_batch_timeout: '50ms', latency: 4 },
            'c',
          ],
        },
      ),
    );
    assert.deepEqual(
      [...queues.values()].map(({ name, storage, latencyMs }) => [name, storage, latencyMs]),
      [
        ['a', 'memory', 3],
        ['b', 'disk', 4],
        ['c', 'memory', 1],
      ],
    );
  });

  it('names both sides of a conflict', async () => {
    const message = await yamlRefusal(`roles_cfg:
  roles.tqe-storage:
    queues: [{ name: a, storage: disk }]
  roles.tqe-router:
    queues: [{ name: a, storage: memory }]`);
    assert.match(
      message,
      /:5: roles_cfg\.roles\.tqe-router\.queues\[0\]\.storage: conflicts with .*tqe-storage.* \(line 3\)/,
    );
  });

  it('still sees a name repeated within one list', async () => {
    assert.match(await refusal(roles({ queues: ['a'] }, { queues: ['a', 'a'] })), /already at/);
  });

  it('takes the orchestrator from a map named roles', async () => {
    const settings = await readYaml(
      'roles: {roles.tqe-orchestrator: {partitions: 4, sync_timeout: 3}}\ngroups: {g: {roles: [roles.tqe-router]}}',
    );
    assert.deepEqual([settings.layout.partitions, settings.orchestrator.syncTimeoutMs], [4, 3000]);
  });

  it('keeps metrics apart for each role', async () => {
    const { features } = await readYaml(
      JSON.stringify(roles({ features: { metrics_enabled: false } })),
    );
    assert.deepEqual(features, { validation: true, routerMetrics: true, storageMetrics: false });
  });

  it('validates if either role says so', async () => {
    const off = { features: { validation_enabled: false } };
    const on = { features: { validation_enabled: true } };
    for (const [config, validation] of [
      [roles(off, off), false],
      [roles(off), false],
      [roles(off, on), true],
      [roles(off, {}), true],
      [{ ...off, ...roles({}, {}) }, false],
      [{ ...off, ...roles(on) }, true],
    ]) {
      assert.equal((await readSettings(config)).features.validation, validation);
    }
  });

  it("ignores other roles, but not a slip in a TQE role's name", async () => {
    const { ignored } = await readYaml(
      'roles: [roles.tqe-router, greeter]\nroles_cfg: {greeter: {any: 1}}',
    );
    assert.deepEqual(ignored, ['roles_cfg.greeter', 'roles[1]']);
    for (const name of ['roles.tqe-storge', 'roles.tqe_storage', 'tqe-storage']) {
      assert.match(
        await refusal({ roles_cfg: { [name]: {} } }),
        /nearest valid key is "roles.tqe-storage"/,
      );
    }
  });
});

describe('configuration: Tarantool scopes', () => {
  it('lets the narrower scope win, merging maps and replacing lists', async () => {
    const settings = await readYaml(`
memory: { limit: 8MiB, spilling_percent: 70 }
queues: [a, b]
groups:
  g:
    queues: [c]
    replicasets:
      r:
        instances:
          i: { memtx: { memory: 4194304 } }`);
    assert.deepEqual(settings.memory, { limitBytes: 4 * MiB, spillingPercent: 70 });
    assert.deepEqual([...settings.queues.keys()], ['c']);
  });

  it('makes shards of the storage replica sets, in name order', async () => {
    const text = cluster({ router: { sharding: { bucket_count: 11 } } });
    for (const options of [undefined, { instance: 'b1' }]) {
      assert.deepEqual((await readYaml(text, options)).layout.shards, [
        { name: 'a', buckets: [[1, 6]] },
        { name: 'b', buckets: [[7, 11]] },
      ]);
    }
    assert.match(
      await yamlRefusal(cluster({ top: { sharding: { bucket_count: 1 } } })),
      /at least 2/,
    );
  });

  it('prefers a routing map to the replica sets', async () => {
    const { layout } = await readYaml(
      cluster({
        router: roles(undefined, { sharding: { routing: { x: { buckets: [[1, 20]] } } } }),
      }),
    );
    assert.deepEqual(layout.shards, [{ name: 'x', buckets: [[1, 20]] }]);
  });

  it("does not let a router's wal.mode cost the queues their journal", async () => {
    const settings = await readYaml(
      cluster({ top: { queues: ['q'] }, router: { wal: { mode: 'none' } } }),
    );
    assert.equal(settings.queues.get('q').walMode, 'write');
    assert.deepEqual(settings.ignored, ['groups.front.replicasets.r.instances.r1.wal.mode']);
  });

  it('asks for an instance where storages disagree', async () => {
    for (const second of [{ wal: { mode: 'fsync' } }, {}]) {
      const text = cluster({ top: { queues: ['q'] }, first: { wal: { mode: 'none' } }, second });
      assert.match(await yamlRefusal(text), /conflicts with .* choose one instance/);
      assert.equal((await readYaml(text, { instance: 'a1' })).queues.get('q').walMode, 'none');
    }
  });

  it("takes the storages' largest memory, or the chosen instance's", async () => {
    const memtx = (memory) => ({ memtx: { memory } });
    const text = cluster({ top: memtx('8MiB'), router: memtx('1GiB'), first: memtx('2MiB') });
    assert.equal((await readYaml(text)).memory.limitBytes, 8 * MiB);
    assert.equal((await readYaml(text, { instance: 'a1' })).memory.limitBytes, 2 * MiB);
  });

  it("gives a chosen router the storages' queues", async () => {
    const text = cluster({
      first: roles({ queues: ['a'] }),
      second: roles({ queues: ['a', 'b'] }),
    });
    assert.deepEqual([...(await readYaml(text, { instance: 'r1' })).queues.keys()], ['a', 'b']);
  });

  it('refuses an unknown instance, a repeated name and a wrong key in a scope', async () => {
    assert.match(
      await yamlRefusal(cluster({}), { instance: 'r11' }),
      /no instance "r11"\. The nearest is "r1"/,
    );
    assert.match(
      await yamlRefusal('groups: {a: {replicasets: {r: }}, b: {replicasets: {r: }}}'),
      /has the name of groups\.a\.replicasets\.r/,
    );
    assert.match(
      await yamlRefusal('groups:\n  a:\n    memtx: {memroy: 1}'),
      /:3: groups\.a\.memtx\.memroy: unknown/,
    );
  });

  it('reports an inherited mistake once', async () => {
    assert.doesNotMatch(await yamlRefusal(cluster({ top: { wal: { mode: 'x' } } })), /problems/);
  });

  it('lists what it ignores, and warns where that could surprise', async () => {
    const settings = await readYaml(
      'iproto: {listen: []}\nwal: {dir: logs}\nsharding: {rebalancer_mode: off}\nconditional: []',
    );
    assert.deepEqual(settings.ignored, [
      'iproto',
      'wal.dir',
      'sharding.rebalancer_mode',
      'conditional',
    ]);
    assert.match(settings.warnings.join('\n'), /^wal\.dir is ignored.*\nconditional is ignored/);
  });
});

describe('configuration: YDB', () => {
  const ydb = (local_file_config) => ({
    table_service_config: { sql_version: 1, spilling_service_config: { local_file_config } },
  });

  it('reads local_file_config as spilling, at the top or under config', async () => {
    const file = { ...ydb({ enable: false, root: '/spill' }), hosts: [] };
    for (const config of [file, { metadata: { kind: 'MainConfig' }, config: file }]) {
      const { spilling, ignored } = await readYaml(JSON.stringify(config));
      assert.deepEqual([spilling.enabled, spilling.root], [false, '/spill']);
      assert.match(ignored.join(), /table_service_config\.sql_version,(config\.)?hosts$/);
    }
  });

  it("takes YDB's tags in its selectors, and nowhere else", async () => {
    const file = `config:
  client_certificate_authorization: { request_client_certificate: true }
selector_config:
  - config:
      log_config: !inherit
        entry: !inherit_key:component
          - !remove
            component: A
`;
    const { ignored } = await readYaml(file);
    assert.deepEqual(ignored, ['config.client_certificate_authorization', 'selector_config']);
    for (const text of [`${file}data_dir: !inherit\n`, `data_dir: !inherit\n${file}`, '!inherit'])
      await assert.rejects(readYaml(text), /is a tag/);
  });

  it('refuses slips and conflicts', async () => {
    assert.match(await refusal(ydb({ max_totl_size: 1 })), /"max_total_size"/);
    assert.match(await refusal({ table_servce_config: {} }), /"table_service_config"/);
    assert.match(
      await refusal({ ...ydb({ root: '/a' }), spilling: { root: '/b' } }),
      /local_file_config\.root: conflicts with spilling\.root/,
    );
  });
});
