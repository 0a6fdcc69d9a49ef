import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { startEtcd } from '../../scripts/servers/etcd.js';
import { issueCertificate } from '../support/certificates.js';
import { useChildren } from '../support/child.js';
import { failure, useSandbox } from '../support/sandbox.js';
import { requireEtcd, useEtcd } from './etcd.js';
import { count, eventually, LEASE_MS, optionsOf, ROLES, spread, useOwners } from './owners.js';

const SCRIPT = new URL('owner-child.js', import.meta.url);

describe('ownership', () => {
  const join = useOwners();
  const spawn = useChildren();
  const etcd = useEtcd();
  const node = (name, more?) => join(etcd.settings, name, more);
  const key = (name) => `${etcd.settings.prefix}/${name}`;

  /** A node in a process of its own, once it has every role. */
  async function child(name) {
    const started = spawn(SCRIPT, optionsOf(etcd.settings, name));
    await started.line(1 + ROLES.length);
    return Object.assign(started, { pid: started.lines[0][1] });
  }

  it('spreads the roles as nodes join and leave, and moves no more than it must', async () => {
    const one = await node('one');
    await spread([one], [6]);
    const two = await node('two');
    await spread([one, two], [3, 3]);
    const three = await node('three');
    await spread([one, two, three], [2, 2, 2]);
    assert.deepEqual([count(one, 'take'), count(two, 'take'), count(three, 'take')], [6, 3, 2]);
    assert.deepEqual(one.ownership.nodes[2], {
      ...optionsOf({}, 'three').node,
      leaving: false,
    });
    const changes = two.changes;
    await one.ownership.leave();
    await spread([two, three], [3, 3]);
    assert.deepEqual([count(one, 'handOver'), count(two, 'take'), count(three, 'take')], [6, 4, 3]);
    assert.equal(await etcd.admin.get(key('nodes/one')), null);
    assert(two.changes > changes);
  });

  it('keeps a key until its drop has ended, and hands the others over meanwhile', async () => {
    let finish;
    const slow = new Promise((resolve) => (finish = resolve));
    const one = await node('one', { hooks: { drop: (role) => role === 'a' && slow } });
    await spread([one], [6]);
    const two = await node('two');
    const left = one.ownership.leave();
    await spread([one, two], [1, 5]);
    assert.deepEqual(
      [two.ownership.ownerOf('a').name, two.ownership.nodes[0].leaving],
      ['one', true],
    );
    finish();
    await left;
    await spread([two], [6]);
  });

  it('takes over from a killed node, which can start again under its name', async () => {
    const killed = await child('one');
    const two = await node('two');
    await spread([two], [3]);
    await killed.kill();
    const again = await node('one');
    await spread([two, again], [3, 3]);
    assert.match(again.logs[0], /Waiting for the lease/);
  });

  it('drops everything as lost after a freeze, and joins again', async () => {
    const frozen = await child('one');
    process.kill(frozen.pid, 'SIGSTOP');
    const two = await node('two');
    await spread([two], [6]);
    process.kill(frozen.pid, 'SIGCONT');
    await spread([two], [3]);
    const holds = () =>
      ROLES.filter((role) => frozen.lines.findLast((line) => line[1] === role)[0] === 'take');
    await eventually(() => holds().length === 3 && holds().every((role) => !two.held.has(role)));
    assert(frozen.lines.filter(([kind]) => kind === 'lost').length >= 3);
    assert.equal(frozen.stderr, '');
  });

  it('refuses a second node of the same name, and leaves the first alone', async () => {
    const one = await node('one');
    await assert.rejects(node('one'), failure('CONFIG_INVALID', /"one" is already running/));
    assert.deepEqual([one.held.size, one.events.length], [6, 6]);
  });

  it('drops a fenced role as lost, and takes it again', async () => {
    const one = await node('one');
    await spread([one], [6]);
    one.ownership.fenced('b');
    one.ownership.fenced('no such role');
    await eventually(() => one.events.length === 8);
    assert.deepEqual(one.events.slice(6).flat(), ['lost', 'b', 'take', 'b']);
  });

  it('passes over a node that fails to take, until it can', async () => {
    let broken = true;
    const sick = await node('sick', { hooks: { take: () => assert(!broken, 'no database') } });
    await eventually(() => sick.logs.some((line) => /Could not take "a": no database/.test(line)));
    const well = await node('well');
    await spread([sick, well], [0, 6]);
    broken = false;
    await spread([sick, well], [3, 3]);
  });

  it('tries again when no other node can take a role', async () => {
    let failures = 3;
    const one = await node('one', {
      hooks: { take: (role) => assert(role !== 'a' || !failures--) },
    });
    await spread([one], [6]);
    assert.equal(one.events.length, 6);
  });

  it('gives a role only to a node that lists it', async () => {
    const one = await node('one', { roles: ['a', 'b', 'old'] });
    const two = await node('two', { roles: ['b', 'a', 'new'] });
    await spread([one, two], [2, 2]);
    assert(one.held.has('old') && two.held.has('new'));
    assert.equal(two.events.length, 2);
  });

  it('recovers from keys that somebody deleted or added', async () => {
    await etcd.admin.put(key('nodes/junk')).value('not JSON');
    const one = await node('one');
    await spread([one], [6]);
    await etcd.admin.delete().key(key('roles/a'));
    await eventually(() => count(one, 'take') === 7);
    await etcd.admin.delete().key(key('nodes/one'));
    await eventually(() => count(one, 'take') === 13);
    assert.deepEqual([count(one, 'lost'), one.ownership.nodes.length], [7, 1]);
  });

  it('keeps its roles while etcd is down, and follows it again after a compaction', async () => {
    const one = await node('one');
    await spread([one], [6]);
    await etcd.admin.put('/elsewhere').value('1');
    const { header } = await etcd.admin.put('/elsewhere').value('2');
    await etcd.admin.kv.compact({ revision: header.revision, physical: true });
    await etcd.server.members[0].kill();
    await eventually(() => Date.now() - one.ownership.describe().unreachableSince > LEASE_MS);
    // The first attempts may have met the member as it died.
    await eventually(() =>
      /does not answer at 127.*ECONNREFUSED/.test(one.ownership.describe().problem),
    );
    await etcd.server.members[0].restart();
    const two = await node('two');
    await spread([one, two], [3, 3]);
    assert.deepEqual([count(one, 'lost'), one.ownership.describe().reachable], [0, true]);
  });

  it('leaves while etcd hangs', async () => {
    const one = await node('one');
    await spread([one], [6]);
    etcd.server.members[0].freeze();
    await one.ownership.leave().finally(() => etcd.server.members[0].thaw());
    assert.equal(count(one, 'handOver'), 6);
  });

  it('does not keep an idle process alive', async () => {
    const idle = spawn(SCRIPT, optionsOf(etcd.settings, 'one', { idle: true }));
    assert.deepEqual([await idle.ended, idle.stderr, idle.lines[0][0]], [0, '', 'joined']);
  });

  it('does not keep one alive while etcd hangs', async () => {
    const started = await child('one');
    etcd.server.members[0].freeze();
    try {
      await started.line(2 + ROLES.length);
      started.send('end');
      assert.deepEqual([await started.ended, started.stderr], [0, '']);
    } finally {
      etcd.server.members[0].thaw();
    }
  });
});

describe('ownership on three members of etcd', () => {
  const join = useOwners();
  const etcd = useEtcd({ members: 3 });

  for (const fault of ['kill', 'freeze']) {
    it(`loses no lease to a ${fault} of the leader`, async () => {
      const { endpoints, members } = etcd.server;
      // Each node begins with another member.
      const from = (first) => ({
        ...etcd.settings,
        endpoints: [...endpoints.slice(first), ...endpoints.slice(0, first)],
      });
      const owners = await Promise.all(members.map((_, index) => join(from(index), `n${index}`)));
      await spread(owners, [2, 2, 2]);
      const leader = await etcd.server.leader();
      await leader[fault]();
      // A lease that is granted now and never renewed outlasts any that was missed.
      const witness = await join(from(members.indexOf(leader)), 'witness', { roles: [] });
      const alive = endpoints.filter((_, index) => members[index] !== leader);
      const admin = new etcd.admin.constructor({ hosts: alive });
      const { ID } = await admin.leaseClient.leaseGrant({ TTL: 4 });
      await eventually(async () => (await admin.leaseClient.leaseTimeToLive({ ID })).TTL === '-1');
      admin.close();
      await owners[0].ownership.leave();
      await spread([owners[1], owners[2], witness], [3, 3, 0]);
      assert.deepEqual(
        owners.map((owner) => count(owner, 'lost')),
        [0, 0, 0],
      );
      await leader.kill();
      await leader.restart();
    });
  }
});

describe('ownership on a guarded etcd', () => {
  const join = useOwners();
  const sandbox = useSandbox();
  let server;
  before(function () {
    requireEtcd(this);
  });
  afterEach(() => server.stop());

  it('logs in, and again when etcd has forgotten the token', async () => {
    server = await startEtcd();
    const { Etcd3 } = await import('etcd3');
    const admin = new Etcd3({ hosts: server.endpoints });
    const role = await admin.role('app').create();
    await role.grant({ permission: 'Readwrite', range: admin.range({ prefix: '/app/' }) });
    await (await admin.user('app').create('hunter2')).addRole(role);
    await (await admin.user('root').create('root')).addRole('root');
    await admin.auth.authEnable();
    admin.close();
    const etcd = {
      endpoints: server.endpoints,
      prefix: '/app',
      username: 'app',
      password: 'hunter2',
    };
    for (const wrong of [{ password: 'hunter3' }, { username: undefined }, { prefix: '/other' }]) {
      const refused = failure('CONFIG_INVALID', /^etcd refuses access(?!.*hunter)/);
      await assert.rejects(join({ ...etcd, ...wrong }, 'one'), refused);
    }
    const one = await join(etcd, 'one');
    await server.members[0].kill();
    await server.members[0].restart();
    const two = await join(etcd, 'two');
    await spread([one, two], [3, 3]);
    await Promise.all([one.ownership.leave(), two.ownership.leave()]);
  });

  it('speaks TLS with a certificate of its own, and checks that of etcd', async () => {
    const { certFile, keyFile } = issueCertificate(sandbox().directory, 'etcd');
    const folder = joinPath(sandbox().directory, 'cas');
    mkdirSync(folder);
    copyFileSync(certFile, joinPath(folder, 'ca.pem'));
    server = await startEtcd({ tls: { certFile, keyFile, caFile: certFile } });
    const [byAddress] = server.endpoints;
    const byName = byAddress.replace('https://127.0.0.1', 'localhost');
    const node = (name, endpoint, ssl) =>
      join(
        {
          endpoints: [endpoint],
          prefix: '/app',
          ssl: { ssl_cert: certFile, ssl_key: keyFile, ...ssl },
        },
        name,
      );
    const owners = [
      await node('one', byAddress, { ca_file: certFile }),
      await node('two', byName, { ca_path: folder, verify_host: false }),
      await node('three', byAddress, { verify_peer: false }),
    ];
    await spread(owners, [2, 2, 2]);
    await Promise.all([
      assert.rejects(node('four', byAddress, {}), failure('UNAVAILABLE', /self.signed/)),
      assert.rejects(
        node('five', byName, { ca_file: certFile }),
        failure('UNAVAILABLE', /does not match/),
      ),
      assert.rejects(
        node('six', byAddress, { ca_file: `${certFile}x` }),
        failure('CONFIG_INVALID', /ENOENT/),
      ),
    ]);
  });
});
