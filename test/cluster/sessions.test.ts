import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import pg from 'pg';
import { freePorts } from '../../scripts/servers/ports.js';
import { oneQueue } from '../support/queues.js';
import { readPayloads } from '../support/reading.js';
import { failure, until, useSandbox } from '../support/sandbox.js';
import { requireServer } from './etcd.js';
import { prolongOutage, usePostgres } from './postgres.js';

const PGBOUNCER = [...process.env.PATH.split(delimiter), '/usr/sbin']
  .map((directory) => join(directory, 'pgbouncer'))
  .find(existsSync);

describe("a node's sessions in PostgreSQL", () => {
  const sandbox = useSandbox();
  const rig = usePostgres(sandbox);

  async function pooled(mode) {
    const [port] = await freePorts(1);
    const [file, users] = ['pgbouncer.ini', 'users'].map((name) => join(sandbox().directory, name));
    writeFileSync(users, '"spillway" ""\n');
    writeFileSync(
      file,
      `[databases]\npostgres = host=127.0.0.1 port=${rig.server.port}\n` +
        `[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\n` +
        `auth_type = trust\nauth_file = ${users}\npool_mode = ${mode}\n`,
    );
    const asUser = process.getuid() === 0 ? ['--user', 'nobody'] : [];
    const child = spawn(PGBOUNCER, [...asUser, file], { stdio: 'ignore' });
    rig.cleanUps.push(() => child.kill('SIGKILL') && once(child, 'exit'));
    const url = `postgres://spillway@127.0.0.1:${port}/postgres`;
    const useSession = async () => {
      const client = new pg.Client(url);
      await client.connect();
      await client.query('select pg_sleep(0.05)');
      await client.end();
    };
    await until(() => Promise.all([useSession(), useSession()]).catch(() => false), {
      pauseMs: 10,
    });
    return url;
  }

  it('may pass a pooler in session mode, and no other', async function () {
    requireServer(this, 'PgBouncer', PGBOUNCER);
    for (const mode of ['transaction', 'statement', 'transaction\nserver_round_robin = 1']) {
      const starting = rig.start(oneQueue({}, { journal: await pooled(mode) }));
      await assert.rejects(starting, failure('CONFIG_INVALID', /pooler in session mode/));
    }
    const system = await rig.start(oneQueue({}, { journal: await pooled('session') }));
    await system.queue('q').publish({ payload: 'tea' });
    assert.deepEqual(await readPayloads(system.queue('q')), ['tea']);
    await system.close();
  });

  for (const [setting, cause] of [
    ['connection limit 0', /has no free connection .* max_connections/],
    ['set default_transaction_read_only = on', /takes no writes .* default_transaction_read_only/],
  ]) {
    it(`fail with their cause under ${setting}`, async () => {
      await rig.server.query('drop database if exists limited with (force)');
      await rig.server.query('drop role if exists limited');
      await rig.server.query('create role limited login');
      await rig.server.query('create database limited owner limited');
      await rig.server.query(`alter role limited ${setting}`);
      const journal = `postgres://limited@127.0.0.1:${rig.server.port}/limited`;
      const refused = assert.rejects(
        rig.start(oneQueue({}, { journal })),
        failure('UNAVAILABLE', cause),
      );
      await until(() => sandbox().logs.some(({ message }) => cause.test(message)));
      prolongOutage();
      await refused;
    });
  }
});
