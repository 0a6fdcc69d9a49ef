import assert from 'node:assert/strict';
import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Etcd3 } from 'etcd3';
import { startEtcd } from '../../scripts/servers/etcd.js';
import { startPostgres } from '../../scripts/servers/postgres.js';
import { issueCertificate } from '../support/certificates.js';
import { oneQueue, range } from '../support/queues.js';
import { readPayloads } from '../support/reading.js';
import { failure, nodesOf, useSandbox } from '../support/sandbox.js';
import { eventually } from './owners.js';
import { usePostgres } from './postgres.js';

describe("a node's credentials", () => {
  const sandbox = useSandbox();
  const rig = usePostgres(sandbox);
  const detailsOf = (node) => nodesOf(node, 'Cluster')[0].details;
  const diagnosisOf = (node) => node.dump().diagnosis.join();

  async function newEtcd(options) {
    const server = await startEtcd(options);
    rig.cleanUps.push(() => server.stop());
    return server;
  }

  function configOf(etcd) {
    const config = sandbox().config(rig.config(oneQueue()));
    return { ...config, cluster: { ...config.cluster, etcd } };
  }

  async function assertServing(node) {
    await eventually(() => detailsOf(node).etcd && diagnosisOf(node) === '');
    await node.queue('q').publish({ payload: 'tea' });
    assert.deepEqual(await readPayloads(node.queue('q')), ['tea']);
    await node.close();
  }

  it('take a new password for etcd by a reload, for the cluster and for the settings', async () => {
    const { endpoints } = await newEtcd();
    const open = new Etcd3({ hosts: endpoints });
    await open.put('/app/config/all').value('features: {}');
    await (await open.user('root').create('old')).addRole('root');
    await open.auth.authEnable();
    open.close();
    const etcd = { endpoints, prefix: '/app', username: 'root', password: 'old' };
    const config = { ...configOf(etcd), config: { etcd } };
    const node = await sandbox().start(config);

    const admin = new Etcd3({ hosts: endpoints, auth: { username: 'root', password: 'old' } });
    await admin.user('root').setPassword('new');
    admin.close();
    await eventually(() => diagnosisOf(node).match(/etcd refuses access/g)?.length === 2);
    const mistyped = { ...configOf({ ...etcd, password: 'nwe' }), data_dir: config.data_dir };
    etcd.password = 'new';
    await assert.rejects(
      node.reload({ ...mistyped, config: { etcd } }),
      failure('CONFIG_INVALID', /refuses access/),
    );
    await node.reload(config);
    etcd.prefix = '/other';
    await assert.rejects(
      node.reload({ ...config, config: undefined }),
      failure('CONFIG_INVALID', /cannot change cluster/),
    );
    await assertServing(node);
  });

  for (const [place, urlOf] of Object.entries({
    'after the user': (host, password) => `postgres://app:${password}@${host}/postgres`,
    'as a parameter': (host, password) => `postgres://app@${host}/postgres?password=${password}`,
  })) {
    it(`take a new password for PostgreSQL by a reload, ${place}`, async () => {
      const server = await startPostgres();
      rig.cleanUps.push(() => server.stop());
      await server.query(`create role app login superuser password 'old'`);
      const rules = 'host all app all scram-sha-256\nhost all all all trust\n';
      writeFileSync(join(server.directory, 'pg_hba.conf'), rules);
      await server.restart();
      const config = sandbox().config(rig.config(oneQueue()));
      const configWith = (password, host = `127.0.0.1:${server.port}`) => ({
        ...config,
        cluster: { ...config.cluster, journal: urlOf(host, password) },
      });
      const node = await sandbox().start(configWith('old'));

      await server.query(`alter role app password 'n@w'`);
      await assert.rejects(
        node.reload(configWith('mistyped')),
        failure('CONFIG_INVALID', /refuses the login/),
      );
      await assert.rejects(
        node.reload(configWith('n%40w', `localhost:${server.port}`)),
        failure('CONFIG_INVALID', /cannot change cluster/),
      );
      await server.restart();
      const waiting = node.queue('q').publish({ payload: 'tea' });
      await eventually(() => /answered no request.*refuses the login/.test(diagnosisOf(node)));
      assert.match(await node.metrics(), /^spillway_cluster_postgres_up\S* 0$/m);
      await node.reload(configWith('n%40w'));
      await waiting;
      assert.deepEqual(await readPayloads(node.queue('q')), ['tea']);
      await node.close();
    });
  }

  it('are warned of once while old connections to PostgreSQL work and new ones are refused', async () => {
    const server = await startPostgres();
    rig.cleanUps.push(() => server.stop());
    await server.query('create role app login superuser');
    const queues = range(4).map((number) => `q${number}`);
    const config = sandbox().config(rig.config({ queues: ['q0'] }));
    config.cluster.journal = `postgres://app@127.0.0.1:${server.port}/postgres`;
    const node = await sandbox().start(config);
    await server.query('alter role app nologin');
    await node.reload({ ...config, queues });
    for (let round = 0; round < 20; round++)
      await Promise.all(queues.map((name) => node.queue(name).publish({ payload: 'tea' })));
    const count = (pattern) => sandbox().logs.filter(({ message }) => pattern.test(message)).length;
    assert.deepEqual([count(/refuses the login/), count(/is back/)], [1, 1]);
    await node.close();
  });

  it('take renewed certificates by a reload, and name one that etcd refuses', async () => {
    const [served, own, renewed] = ['served', 'own', 'renewed'].map((name) =>
      issueCertificate(sandbox().directory, name),
    );
    const trusted = `${own.certFile}.ca`;
    copyFileSync(own.certFile, trusted);
    const server = await newEtcd({ tls: { ...served, caFile: trusted } });
    const ssl = { ca_file: served.certFile, ssl_cert: own.certFile, ssl_key: own.keyFile };
    const config = configOf({ endpoints: server.endpoints, prefix: '/app', ssl });
    const node = await sandbox().start(config);

    copyFileSync(renewed.certFile, trusted);
    await server.members[0].kill();
    await server.members[0].restart();
    await eventually(() => /refuses etcd.ssl.ssl_cert/.test(diagnosisOf(node)));
    for (const file of ['certFile', 'keyFile']) copyFileSync(renewed[file], own[file]);
    await node.reload(config);
    await assertServing(node);
  });
});
