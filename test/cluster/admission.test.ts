import assert from 'node:assert/strict';
import { Etcd3 } from 'etcd3';
import { startEtcd } from '../../scripts/servers/etcd.js';
import { startPostgres, urlOfAll } from '../../scripts/servers/postgres.js';
import { SystemClock } from '../../system/adapters/clock.js';
import { Proxy } from '../net/proxy.js';
import { KEY_ON, KiB, oneQueue, THREE_SHARDS } from '../support/queues.js';
import { readPayloads } from '../support/reading.js';
import { failure, nodesOf, useSandbox } from '../support/sandbox.js';
import { eventually } from './owners.js';
import { Proxy as PostgresProxy } from './postgres-proxy.js';
import { usePostgres } from './postgres.js';

describe('a node that joins a cluster', () => {
  const sandbox = useSandbox();
  const rig = usePostgres(sandbox);
  const on = (journal) => ({ ...oneQueue(), journal });
  const nodeCount = (node) => nodesOf(node, 'Cluster')[0].details.nodes.length;
  const says = (node, pattern) => eventually(() => pattern.test(node.dump().diagnosis));

  /** A database in which a cluster has run, and a copy of it. */
  async function twins(configOf = on) {
    const original = await rig.database('original');
    await (await rig.start(configOf(original))).close();
    await rig.server.query('drop database if exists copied with (force)');
    await rig.server.query('create database copied template original');
    return { original, copy: original.replace(/original$/, 'copied') };
  }

  /** Gives `work` a node behind a proxy, and a second etcd that is empty. */
  async function withEmptyEtcd(work) {
    const empty = await startEtcd();
    const config = rig.config();
    const proxy = await Proxy.to(config.cluster.etcd.endpoints[0]);
    const admin = new Etcd3({ hosts: empty.endpoints });
    const startThere = (journal) => {
      const other = rig.config(on(journal));
      other.cluster.etcd.endpoints = empty.endpoints;
      return sandbox().start(other);
    };
    try {
      config.cluster.etcd.endpoints = [proxy.url];
      await using node = await sandbox().start(config);
      await node.queue('q').publish({ payload: 'first' });
      const switchOver = () => Object.assign(proxy, { target: empty.endpoints[0] }).cut();
      const key = `${config.cluster.etcd.prefix}/storage`;
      await work({ node, switchOver, startThere, admin, key });
    } finally {
      admin.close();
      proxy.close();
      await empty.stop();
    }
  }

  it('is refused with another database', async () => {
    const node = await rig.start();
    await assert.rejects(
      rig.start(on(await rig.database('stray'))),
      failure('LAYOUT_CHANGED', /other databases .*\/storage/),
    );
    assert.equal(nodeCount(node), 1);
  });

  it("is refused with a copy of the others' database, and takes no role meanwhile", async () => {
    const { original, copy } = await twins();
    const node = await sandbox().start(rig.config(on(copy)), { instance: 'restored' });
    await node.queue('q').publish({ payload: 'kept' });
    await eventually(() =>
      sandbox()
        .logs.findLast(({ role }) => role === 'orchestrator')
        ?.message.includes('taken'),
    );
    const logged = sandbox().logs.length;
    await assert.rejects(
      rig.start(on(original)),
      failure('LAYOUT_CHANGED', /another database than the node "restored"/),
    );
    assert.deepEqual(sandbox().logs.slice(logged), []);
    const second = await rig.start(on(`${copy}?application_name=other`));
    assert.deepEqual(await readPayloads(second.queue('q')), ['kept']);
  });

  it("is refused if one shard's database alone is a copy", async () => {
    const configOf = (c) => ({
      ...on({ a: rig.server.url, b: rig.server.url, c }),
      sharding: THREE_SHARDS,
    });
    const { original, copy } = await twins(configOf);
    await rig.start(configOf(original));
    await assert.rejects(rig.start(configOf(copy)), failure('LAYOUT_CHANGED', /a copy/));
  });

  it('waits out a member that gives no answer, so that of two on twins one is refused', async () => {
    const { original, copy } = await twins();
    const config = rig.config(on(original));
    const proxy = await Proxy.to(config.cluster.etcd.endpoints[0]);
    config.cluster.etcd.endpoints = [proxy.url];
    try {
      await using silent = await sandbox().start(config);
      await silent.queue('q').stats();
      Object.assign(proxy, { refusing: true }).cut();
      const starts = await Promise.allSettled([original, copy].map((one) => rig.start(on(one))));
      assert.deepEqual(starts.map(({ reason }) => reason?.code).sort(), [
        'LAYOUT_CHANGED',
        undefined,
      ]);
      proxy.refusing = false;
    } finally {
      proxy.close();
    }
  });

  it('stays out when it comes back to a cluster that has gone on with a copy', async () => {
    const { original, copy } = await twins();
    const config = rig.config(on(original));
    const proxy = await Proxy.to(config.cluster.etcd.endpoints[0]);
    config.cluster.etcd.endpoints = [proxy.url];
    try {
      await using away = await sandbox().start(config);
      await away.queue('q').publish({ payload: 'kept' });
      Object.assign(proxy, { refusing: true }).cut();
      const restored = await rig.start(on(copy));
      proxy.refusing = false;
      await says(away, /Could not join the cluster again: .* a copy/);
      assert.deepEqual(nodesOf(away, 'Shard'), []);
      await restored.close();
      assert.deepEqual(await readPayloads(away.queue('q')), ['kept']);
    } finally {
      proxy.close();
    }
  });

  it("comes back and serves while another shard's database is down", async () => {
    const proxy = await PostgresProxy.before({ ...rig.server, url: await rig.database('third') });
    const journal = { a: rig.server.url, b: rig.server.url, c: proxy.url };
    try {
      const nodes = await Promise.all(
        [0, 1].map(() => rig.start({ ...on(journal), sharding: THREE_SHARDS })),
      );
      await nodes[0].queue('q').stats();
      Object.assign(proxy, { refusing: true }).cutAll();
      const passed = async () => (await rig.records()).filter(({ sign }) => sign === undefined);
      await rig.revokeLeases();
      await eventually(async () => (await passed()).length === 2);
      assert.equal(
        (await nodes[1].queue('q').publish({ payload: 1, shardingKey: KEY_ON.a })).shard,
        'a',
      );
      proxy.refusing = false;
      await Promise.all(nodes.map((node) => node.close()));
    } finally {
      await proxy.close();
    }
  });

  it('joins although the connection that held its sign breaks', async () => {
    await rig.start();
    const proxy = await PostgresProxy.before(rig.server);
    try {
      const [node] = await Promise.all([
        rig.start(on(proxy.url)),
        proxy.loseRequest('pg_advisory_unlock'),
      ]);
      assert.equal(nodeCount(node), 2);
      await node.close();
    } finally {
      await proxy.close();
    }
  });

  it('joins on a promoted standby, while an idle member is still on the old primary', async () => {
    const primary = await startPostgres();
    try {
      const standby = await primary.addStandby();
      await using idle = await rig.start(on(urlOfAll(primary, standby)));
      await idle.queue('q').stats();
      await standby.promote();
      await using node = await rig.start(on(urlOfAll(standby, primary)));
      assert.equal(nodeCount(node), 2);
      await primary.kill();
    } finally {
      await primary.stop();
    }
  });

  it('is refused with another database after etcd has come back empty', () =>
    withEmptyEtcd(async ({ switchOver, startThere, admin, key }) => {
      switchOver();
      await eventually(() => admin.get(key).exists());
      await assert.rejects(startThere(await rig.database('stray')), failure('LAYOUT_CHANGED'));
      await (await startThere(rig.server.url)).close();
    }));

  it('gets no request from the others if it was first in an empty etcd with another database', () =>
    withEmptyEtcd(async ({ node, switchOver, startThere, admin, key }) => {
      const stray = await startThere(await rig.database('stray'));
      await stray.queue('q').stats();
      switchOver();
      await says(node, /other databases than this cluster began with/);
      assert.equal(nodeCount(node), 0);
      const publishing = node.queue('q').publish({ payload: 'second' });
      await stray.close();
      await admin.delete().key(key);
      await publishing;
      assert.deepEqual(await readPayloads(node.queue('q')), ['first', 'second']);
    }));

  it('is told that etcd is full, and so are those who cannot take a role', async () => {
    const etcd = await startEtcd({ quotaBytes: 1024 * KiB });
    const admin = new Etcd3({ hosts: etcd.endpoints });
    const start = () => {
      const config = rig.config();
      config.cluster.etcd.endpoints = etcd.endpoints;
      return sandbox().start(config);
    };
    try {
      const leaving = await start();
      await using staying = await start();
      await leaving.queue('q').stats();
      const fill = () => admin.put('filler').value(Buffer.alloc(256 * KiB));
      await eventually(() => fill().then(() => false, Boolean));
      await leaving.close();
      await says(staying, /etcd is at its space quota.*alarm disarm/);
      await assert.rejects(start(), failure('UNAVAILABLE', /space quota/));
    } finally {
      admin.close();
      await etcd.stop();
    }
  });

  it("says for as long as its clock is far from PostgreSQL's", async () => {
    let aheadMs = 3_600_000;
    const clock = Object.assign(new SystemClock(), { now: () => Date.now() + aheadMs });
    const node = await sandbox().start(rig.config(), { ports: { clock } });
    await node.queue('q').stats();
    assert(sandbox().logs.some(({ message }) => /clock is 60 min ahead/.test(message)));
    aheadMs = -aheadMs;
    assert.match(node.dump().diagnosis.join(), /clock is 60 min behind PostgreSQL's/);
    aheadMs = 0;
    assert.deepEqual(node.dump().diagnosis, []);
  });
});
