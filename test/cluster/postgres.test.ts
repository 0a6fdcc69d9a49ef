import assert from 'node:assert/strict';
import { chownSync, readdirSync, statSync } from 'node:fs';
import { mock } from 'node:test';
import { inspect } from 'node:util';
import { BACKUP_ID_GAP, STATEMENT_TIMEOUT_MS } from '../../protocols/limits.js';
import { startPostgres, urlOfAll } from '../../scripts/servers/postgres.js';
import { issueCertificate } from '../support/certificates.js';
import { contentsOf, fill, KEY_ON, KiB, MiB, numbered, numbersOf } from '../support/queues.js';
import { oneQueue, range, THREE_SHARDS, watch } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, nodesOf, until, useSandbox } from '../support/sandbox.js';
import { Proxy } from './postgres-proxy.js';
import { openNode, prolongOutage, usePostgres } from './postgres.js';

describe('queues in PostgreSQL', () => {
  const sandbox = useSandbox();
  const rig = usePostgres(sandbox);
  const { cleanUps } = rig;

  const node = (journal) => openNode(sandbox(), rig.config(oneQueue({}, { journal })));
  const own = async (journal) => (await node(journal)).take();
  const storedBytes = () => rig.number('select sum(length(bytes)) from spillway.frames');
  const keyed = (number, sizeBytes = 4) => ({
    payload: numbered(number, sizeBytes),
    deduplicationKey: `key-${number}`,
  });

  async function proxied() {
    const proxy = await Proxy.before(rig.server);
    cleanUps.push(() => proxy.close());
    return proxy;
  }

  async function newServer(settings) {
    const server = await startPostgres(settings);
    cleanUps.push(() => server.stop());
    return server;
  }

  describe('a node with an empty disk', () => {
    it('finds the messages, keys and cursors of every shard', async () => {
      const config = oneQueue({}, { sharding: THREE_SHARDS });
      const first = await rig.start(config);
      const publish = (system, shardingKey) =>
        system.queue('q').publish({ payload: shardingKey, shardingKey, deduplicationKey: 'once' });
      for (const key of Object.values(KEY_ON)) await publish(first, key);
      const before = await readAll(first.queue('q'));
      const { cursor } = await first.queue('q').subscribe({ from: 'end' }).poll();
      await first.close();

      const second = await rig.start(config);
      const byShard = (left, right) => left.shard.localeCompare(right.shard);
      assert.deepEqual((await readAll(second.queue('q'))).sort(byShard), before.sort(byShard));
      await assert.rejects(publish(second, KEY_ON.b), failure('DUPLICATE'));
      assert.equal((await second.queue('q').publish({ payload: 'new' })).id, 2);
      assert.deepEqual(await readPayloads(second.queue('q'), { from: cursor }), ['new']);
    });

    it('loads the index in place of replaying, and reads cold blocks back', async () => {
      const config = oneQueue({ storage: 'disk' }, { memory: { limit: '8MiB' } });
      const first = await rig.start(config);
      for (const batch of range(30)) {
        await first.queue('q').publishBatch(range(1000, batch * 1000).map((n) => keyed(n, 256)));
      }
      await first.queue('q').publish(keyed(30_000, 3 * MiB));
      await first.close();

      const second = await rig.start(config);
      await assert.rejects(second.queue('q').publish(keyed(17)), failure('DUPLICATE'));
      assert(nodesOf(second, 'PostgresJournal')[0].details.readBytes < 4 * KiB);
      assert.deepEqual(numbersOf(await readAll(second.queue('q'))), range(30_001));
    });

    it('rebuilds a damaged index, and reports a damaged frame', async () => {
      const first = await rig.start();
      await first.queue('q').publishBatch(range(10).map((number) => keyed(number)));
      await first.close();
      const flip = (column) => `${column} = set_byte(${column}, 30, get_byte(${column}, 30) # 1)`;
      await rig.server.query(`update spillway.index_entries set ${flip('value')} where key ~ '/p'`);
      const second = await rig.start();
      for (const number of range(10)) {
        await assert.rejects(second.queue('q').publish(keyed(number)), failure('DUPLICATE'));
      }
      await second.close();
      await rig.server.query(`update spillway.frames set ${flip('bytes')} where start > 0`);
      await assert.rejects(readAll((await rig.start()).queue('q')), failure('CORRUPT'));
    });

    it('gives out no id again under wal.mode none, which stores no message', async () => {
      const config = oneQueue({ wal: { mode: 'none' } });
      const first = await rig.start(config);
      const { id } = (await fill(first.queue('q'), range(64), KiB)).at(-1);
      await first.close();
      const queue = (await rig.start(config)).queue('q');
      assert.deepEqual(await readAll(queue), []);
      assert((await queue.publish({ payload: 'next' })).id > id);
      assert.equal(await storedBytes(), KiB);
    });
  });

  describe('freeing space', () => {
    it('deletes the rows of what retention drops', async () => {
      const retention = { max_bytes: '1MiB', overflow: 'drop_oldest' };
      const system = await rig.start(oneQueue({ retention }));
      await fill(system.queue('q'), range(512), 16 * KiB);
      await until(async () => (await storedBytes()) < 3 * MiB);
      await system.close();
      const kept = numbersOf(await readAll((await rig.start()).queue('q')));
      assert(kept.length > 32);
      assert.deepEqual(kept, range(kept.length, 512 - kept.length));
    });

    it('compacts what keep_latest has replaced', async () => {
      const config = oneQueue({ deduplication_mode: 'keep_latest' });
      const system = await rig.start(config);
      await system.queue('q').publish(keyed(1000));
      for (const number of range(128)) {
        await system.queue('q').publish({ ...keyed(number, 64 * KiB), deduplicationKey: 'same' });
      }
      await until(async () => (await storedBytes()) < 3 * MiB);
      await system.close();
      assert.deepEqual(numbersOf(await readAll((await rig.start(config)).queue('q'))), [1000, 127]);
    });

    it('deletes a queue under its owner, who cannot write to its successor either', async () => {
      const owner = await own();
      await owner.index.put([[`${owner.indexPath}/a/b`, Buffer.from('value')]]);
      const other = await node();
      await other.storage.deleteQueue('q');
      assert.deepEqual(await other.storage.queueNames(), []);
      await other.adopt();
      await assert.rejects(owner.write(1, 'late'), failure('UNKNOWN_QUEUE'));
      await assert.rejects(owner.create(), failure('UNKNOWN_QUEUE'));
      for (const table of ['files', 'frames', 'index_entries'])
        assert.equal(await rig.rows(table), 0);
      assert.deepEqual(owner.fencings, []);
    });
  });

  describe('two owners', () => {
    const requests = {
      append: (owner) => owner.write(4, 'late'),
      creation: (owner) => owner.create(),
      truncation: (owner) => owner.truncate(1),
      renaming: (owner) => owner.rename(),
      removal: (owner) => owner.remove(),
      read: (owner) => owner.read(),
      checkpoint: ({ index, indexPath }) => index.put([[`${indexPath}/a/b`, Buffer.from('late')]]),
      sweep: ({ index, indexPath }) => index.removeAll(`${indexPath}/a`),
    };
    for (const [name, request] of Object.entries(requests)) {
      it(`refuses the former one's ${name}, and all that follows`, async () => {
        const former = await own();
        await former.write(1, 'old');
        await former.index.put([[`${former.indexPath}/a/b`, Buffer.from('old')]]);
        const latter = await node();
        await latter.take();
        for (const next of [request, ...Object.values(requests)]) {
          await assert.rejects(next(former), failure('UNAVAILABLE', /another owner/));
        }
        assert.equal(former.fencings.length, 1);
        await former.store.release();
        const { read, index, indexPath } = await latter.take();
        assert.equal(await read(), '<old');
        assert.equal(index.get(`${indexPath}/a/b`).toString(), 'old');
      });
    }

    it('keeps exactly the appends that were confirmed, as the shard goes back and forth', async () => {
      const nodes = [await node(), await node()];
      const confirmed = [];
      const writers = [];
      for (const round of range(12)) {
        const owner = await nodes[round % 2].take();
        const write = async (position) => {
          for (; ; position++)
            confirmed[position] = await owner
              .write(position, `${round % 10}`)
              .then(() => round % 10);
        };
        const [{ sizeBytes }] = await owner.list();
        writers.push(assert.rejects(write(sizeBytes), failure('UNAVAILABLE', /another owner/)));
        await until(() => confirmed.length > sizeBytes + 2);
      }
      const last = await own();
      await Promise.all(writers);
      assert.equal(await last.read(0, MiB), `<${confirmed.join('')}`);
    });

    it('does not trust the index that it had as an earlier owner', async () => {
      const first = await node();
      const early = await first.take();
      await early.index.put([[`${early.indexPath}/a/b`, Buffer.from('stale')]]);
      const between = await own();
      await between.index.removeAll(`${between.indexPath}/a`);
      const { index, indexPath } = await first.take();
      assert.deepEqual(index.children(indexPath), []);
    });

    it('takes a shard from one who froze between a statement and its commit', async () => {
      const proxy = await proxied();
      const former = await own(proxy.url);
      const frozen = proxy.freeze('never');
      const write = assert.rejects(former.write(1, 'never'), failure('UNAVAILABLE'));
      await frozen;
      const open = `select count(*) from pg_locks where relation = 'spillway.frames'::regclass`;
      await until(async () => (await rig.number(`${open} and mode = 'RowExclusiveLock'`)) > 0);
      const latter = await own();
      await latter.write(1, 'new');
      await write;
      assert.equal(await latter.read(), '<new');
    });

    it('releases a shard while its statement hangs', async () => {
      const proxy = await proxied();
      const owner = await own(proxy.url);
      const frozen = proxy.freeze('hangs');
      const write = assert.rejects(owner.write(1, 'hangs'), failure('UNAVAILABLE', /no longer/));
      await frozen;
      await owner.store.release();
      await write;
      assert.deepEqual(owner.fencings, []);
    });
  });

  describe('a lost connection', () => {
    for (const mishap of ['loseRequest', 'loseAnswer']) {
      it(`stores a publish once after ${mishap}`, async () => {
        const proxy = await proxied();
        const system = await rig.start(oneQueue({}, { journal: proxy.url }));
        await system.queue('q').publish({ payload: 'before' });
        await Promise.all([
          proxy[mishap]('unlucky'),
          system.queue('q').publish({ payload: 'unlucky' }),
        ]);
        await system.queue('q').publish({ payload: 'after' });
        await system.close();
        const stored = await readPayloads((await rig.start()).queue('q'));
        assert.deepEqual(stored, ['before', 'unlucky', 'after']);
      });
    }

    it('stores a publish once after the primary has gone silent', async () => {
      const proxy = await proxied();
      const system = await rig.start(oneQueue({}, { journal: proxy.url }));
      await system.queue('q').publish({ payload: 'before' });
      const timers = mock.method(globalThis, 'setTimeout').mock;
      const silent = proxy.goSilent('unlucky');
      const publishing = system.queue('q').publish({ payload: 'unlucky' });
      await silent;
      const isDeadline = ({ arguments: [, ms] }) => Math.floor(ms) === STATEMENT_TIMEOUT_MS;
      timers.calls.findLast(isDeadline).arguments[0]();
      await publishing;
      assert(sandbox().logs.some(({ code }) => code === 'ETIMEDOUT'));
      await system.close();
      assert.deepEqual(await readPayloads((await rig.start()).queue('q')), ['before', 'unlucky']);
    });

    it('refuses the lost statement when it arrives after all', async () => {
      const proxy = await proxied();
      const owner = await own(proxy.url);
      const [deliver] = await Promise.all([proxy.delay('ghost'), owner.write(1, 'ghost')]);
      await owner.truncate(1);
      await deliver();
      assert.equal(await owner.read(), '<');
    });

    it('tells an unknown outcome from a refusal in a long outage, and recovers', async () => {
      const proxy = await proxied();
      const system = await rig.start(oneQueue({}, { journal: proxy.url }));
      const publish = (payload) => system.queue('q').publish({ payload });
      await publish('before');
      const cut = proxy.loseAnswer('doubtful', () => {
        proxy.refusing = true;
        proxy.cutAll();
      });
      const doubtful = assert.rejects(publish('doubtful'), failure('OUTCOME_UNKNOWN'));
      await cut;
      await until(() => sandbox().logs.some(({ message }) => /does not answer/.test(message)));
      prolongOutage();
      await doubtful;
      await assert.rejects(publish('refused'), failure('UNAVAILABLE', /does not answer/));
      proxy.refusing = false;
      await publish('after');
      await system.close();
      assert.deepEqual(await readPayloads((await rig.start()).queue('q')), ['before', 'after']);
    });

    it('takes no time in which the process stood still for an outage', async () => {
      const proxy = await proxied();
      const system = await rig.start(oneQueue({}, { journal: proxy.url }));
      const publishing = system.queue('q').publish({ payload: 'frozen' });
      await proxy.loseAnswer('frozen', prolongOutage);
      await publishing;
      assert.deepEqual(await readPayloads(system.queue('q')), ['frozen']);
    });

    it('gives the shard up if the database has lost a confirmed append', async () => {
      const owner = await own();
      await owner.write(1, 'lost');
      await rig.server.query('delete from spillway.frames where start = 1');
      await assert.rejects(owner.write(5, 'next'), failure('UNAVAILABLE', /lost writes/));
      assert.equal(owner.fencings.length, 1);
    });
  });

  describe('a server that fails', () => {
    /** Publishes all through `disturb`, and then a new node has to find each message once. */
    async function survives(journal, disturb) {
      const system = await rig.start(oneQueue({}, { journal }));
      let [count, running] = [0, true];
      const publishing = (async () => {
        for (; running; count += 4) await fill(system.queue('q'), range(4, count), KiB);
      })();
      const progress = (from = count) => Promise.race([publishing, until(() => count > from + 40)]);
      await progress();
      await disturb();
      await progress();
      running = false;
      await publishing;
      await system.close();
      const next = await rig.start(oneQueue({}, { journal }));
      assert.deepEqual(numbersOf(await readAll(next.queue('q'))), range(count));
      await next.close();
    }

    it('rides out a restart', () => survives(rig.server.url, () => rig.server.restart()));

    it('rides out a crash, although the default is not to wait for the log', () =>
      survives(rig.server.url, () => rig.server.kill().then(() => rig.server.restart())));

    it('rides out the promotion of the standby', async () => {
      const primary = await newServer();
      const standby = await primary.addStandby();
      await survives(urlOfAll(standby, primary), () =>
        primary.kill().then(() => standby.promote()),
      );
    });

    describe('whose standby is promoted without the latest writes', () => {
      /** `meanwhile` comes between the standby's last news and the promotion. */
      async function loseWrites(meanwhile) {
        const primary = await newServer();
        const standby = await primary.addStandby();
        const config = oneQueue({}, { journal: urlOfAll(primary, standby) });
        const system = await rig.start(config);
        await fill(system.queue('q'), [0], 4);
        await standby.kill();
        await primary.leaveStandbysBehind();
        const result = await meanwhile(system.queue('q'), system);
        await primary.kill();
        await standby.restart();
        await standby.promote();
        return { system, config, result };
      }

      it('writes no head for what is gone, so that the shard still opens', async () => {
        const { system, config } = await loseWrites((queue) => fill(queue, [1], 4));
        await system.close().catch(failure('UNAVAILABLE'));
        const queue = (await rig.start(config)).queue('q');
        await fill(queue, [2], 4);
        assert.deepEqual(numbersOf(await readAll(queue)), [0, 2]);
      });

      it('gives out no id again, so that a running worker and an old cursor skip nothing', async () => {
        const seen = [];
        const { system, result } = await loseWrites(async (queue) => {
          queue.consume('g', (message) => void seen.push(...numbersOf([message])));
          const lost = await fill(queue, [1, 2, 3], 4);
          await until(() => seen.length === 4);
          return { lost, cursor: (await queue.subscribe().poll()).cursor };
        });
        const queue = system.queue('q');
        const [{ id }] = await fill(queue, [4, 5], 4);
        assert(id > result.lost.at(-1).id);
        await until(() => seen.includes(4) && seen.includes(5));
        assert.deepEqual(numbersOf(await readAll(queue, { from: result.cursor })), [4, 5]);
        assert.deepEqual(numbersOf(await readAll(queue)), [0, 4, 5]);
        assert(sandbox().logs.some(({ message }) => /another primary/.test(message)));
      });

      it('stores a running group again whose creation was lost', async () => {
        const seen = [];
        const { system } = await loseWrites(async (queue) => {
          queue.consume('g', (message) => void seen.push(...numbersOf([message])), { from: 'end' });
          await until(async () => (await queue.stats()).groups.g);
        });
        await fill(system.queue('q'), [1], 4);
        await until(async () => (await system.queue('q').stats()).groups.g?.lag === 0);
        assert.deepEqual(seen, [1]);
      });

      for (const [whose, mark] of [
        ['has no mark', undefined],
        ['has the mark of another server', 'timeline-1-3'],
      ]) {
        it(`skips the ids of two promotions if the journal ${whose}`, async () => {
          const primary = await newServer();
          const second = await primary.addStandby();
          const system = await rig.start(oneQueue({}, { journal: primary.url }));
          await fill(system.queue('q'), [0], 4);
          await system.close();
          const insert =
            'insert into spillway.files (journal, name) select id, $1 from spillway.journals';
          if (mark) await primary.query(insert, [mark]);
          await primary.kill().then(() => second.promote());
          const third = await second.addStandby();
          await second.kill().then(() => third.promote());
          const queue = (await rig.start(oneQueue({}, { journal: third.url }))).queue('q');
          assert.equal((await fill(queue, [1], 4))[0].id, 2 + 2 * BACKUP_ID_GAP);
        });
      }

      it('skips ids once for each promotion', async () => {
        const { system, config } = await loseWrites(() => undefined);
        const [first] = await fill(system.queue('q'), [1], 4);
        await system.close();
        const [second] = await fill((await rig.start(config)).queue('q'), [2], 4);
        assert.equal(second.id, first.id + 1);
      });
    });

    it('confirms nothing that only the primary has', async () => {
      const primary = await newServer();
      const standby = await primary.addStandby();
      const journal = urlOfAll(primary, standby);
      const owner = await own(journal);
      await standby.kill();
      const writing = owner.write(1, 'waits');
      const write = watch(writing);
      const waiting = `select pid from pg_stat_activity where wait_event = 'SyncRep' and pid <> $1`;
      let pid = 0;
      const nextWaiter = () =>
        until(async () => {
          const [row] = await primary.query(waiting, [pid]);
          pid = row?.pid ?? pid;
          return row || write.state !== 'pending';
        });
      await nextWaiter();
      // Either makes the commit visible on the primary.
      for (const end of ['pg_cancel_backend', 'pg_terminate_backend']) {
        await primary.query(`select ${end}($1)`, [pid]);
        await nextWaiter();
        assert.equal(
          (await primary.query('select from spillway.frames where start = 1')).length,
          1,
        );
        assert.equal(write.state, 'pending');
      }
      await standby.restart();
      await writing;
      await primary.kill();
      await standby.promote();
      assert.equal(await (await own(journal)).read(), '<waits');
    });

    it('refuses publishes while its disk is full, and goes on once there is room', async () => {
      const system = await rig.start();
      const publish = (payload) => system.queue('q').publish({ payload });
      await publish('before');
      await rig.server.query(`
        create function spillway.no_room() returns trigger language plpgsql
          as 'begin raise disk_full; end';
        create trigger no_room before insert on spillway.frames execute function spillway.no_room()`);
      for (const payload of ['first', 'second'])
        await assert.rejects(publish(payload), failure('NO_SPACE', /PostgreSQL.* full disk/));
      assert.deepEqual(await readPayloads(system.queue('q')), ['before']);
      await rig.server.query('drop trigger no_room on spillway.frames');
      await publish('after');
      await system.close();
      assert.deepEqual(await readPayloads((await rig.start()).queue('q')), ['before', 'after']);
    });

    it('warns of one that does not sync', async () => {
      await node((await newServer({ fsync: 'off' })).url);
      assert.equal(sandbox().logs.filter(({ message }) => /fsync off/.test(message)).length, 1);
    });
  });

  describe('TLS', () => {
    const verifying = ({ url }, certFile) => `${url}?sslmode=verify-full&sslrootcert=${certFile}`;

    it('carries the journal, to a server with a trusted certificate alone', async () => {
      const server = await newServer();
      const { certFile, keyFile } = issueCertificate(server.directory, 'database');
      const { uid, gid } = statSync(server.directory);
      chownSync(keyFile, uid, gid);
      const settings = { ssl: 'on', ssl_cert_file: certFile, ssl_key_file: keyFile };
      for (const [name, value] of Object.entries(settings))
        await server.query(`alter system set ${name} = '${value}'`);
      await server.restart();

      const stranger = issueCertificate(sandbox().directory, 'stranger').certFile;
      await assert.rejects(
        node(verifying(server, stranger)),
        failure('CONFIG_INVALID', /not trusted/),
      );
      const config = oneQueue({}, { journal: verifying(server, certFile) });
      const first = await rig.start(config);
      await first.queue('q').publish({ payload: 'secret' });
      const sessions = `select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid)
        where application_name = 'spillway'`;
      assert.deepEqual(await server.query(sessions), [{ ssl: true }]);
      await first.close();
      const second = await rig.start(config);
      assert.deepEqual(await readPayloads(second.queue('q')), ['secret']);
      await second.close();
    });

    it('does not fall back to a server without it', async () => {
      const { certFile } = issueCertificate(sandbox().directory, 'database');
      await assert.rejects(
        node(verifying(rig.server, certFile)),
        failure('CONFIG_INVALID', /sslmode/),
      );
    });
  });

  describe('the catalog', () => {
    const adopt = (config) => openNode(sandbox(), rig.config(config));

    it('is made once by nodes that start together', async () => {
      const names = range(4).map((number) => `q${number}`);
      const nodes = await Promise.all(names.map((name) => adopt({ queues: [name, 'shared'] })));
      assert.deepEqual((await nodes[0].storage.queueNames()).sort(), [...names, 'shared']);
      assert.equal(await rig.rows('journals'), 5);
    });

    it('refuses another layout, and a filter that is disabled later', async () => {
      await adopt(oneQueue());
      await assert.rejects(
        adopt(oneQueue({}, { sharding: THREE_SHARDS })),
        failure('LAYOUT_CHANGED', /sharding.routing/),
      );
      await assert.rejects(
        adopt(oneQueue({ disabled_filters_by: ['routing_key'] })),
        failure('CONFIG_INVALID', /routing_key/),
      );
    });

    it('refuses a map of databases that is swapped, or has an empty one', async () => {
      const [one, two, empty] = [
        rig.server.url,
        await rig.database('two'),
        await rig.database('empty'),
      ];
      const mapped = (a, b, c) => oneQueue({}, { sharding: THREE_SHARDS, journal: { a, b, c } });
      const first = await rig.start(mapped(one, two, two));
      await first.queue('q').publish({ payload: 'kept', shardingKey: KEY_ON.b });
      await first.close();
      for (const urls of [
        [two, one, one],
        [one, one, two],
        [one, two, empty],
        [empty, two, two],
      ]) {
        await assert.rejects(adopt(mapped(...urls)), failure('LAYOUT_CHANGED', /cluster.journal/));
      }
      const second = await rig.start(mapped(one, two, `${two}?keepalives=1`));
      assert.deepEqual(await readPayloads(second.queue('q')), ['kept']);
    });

    it('keeps two clusters in one database apart', async () => {
      const [left, right] = [
        await rig.start(),
        await rig.start(oneQueue({}, { prefix: "/o'ther" })),
      ];
      await left.queue('q').publish({ payload: 'left' });
      await right.queue('q').publish({ payload: 'right' });
      await right.deleteQueue('q');
      await left.queue('q').publish({ payload: 'still' });
      await left.close();
      assert.deepEqual(await readPayloads((await rig.start()).queue('q')), ['left', 'still']);
    });

    it('leaves newer tables untouched', async () => {
      await adopt(oneQueue());
      await rig.server.query('update spillway.version set version = 2');
      await assert.rejects(adopt({ queues: ['new'] }), failure('LAYOUT_CHANGED', /Upgrade/));
      assert.equal(await rig.rows('journals'), 1);
    });
  });

  describe('mistakes', () => {
    it("refuses an embedded system's data_dir, and leaves it as it was", async () => {
      const embedded = await sandbox().start(oneQueue());
      await embedded.queue('q').publish({ payload: 'kept' });
      await embedded.close();
      const { dataDir } = sandbox();
      const before = [contentsOf(sandbox()), readdirSync(dataDir)];
      await assert.rejects(
        rig.start(oneQueue({}, { data_dir: dataDir })),
        failure('CONFIG_INVALID', /spillway migrate/),
      );
      assert.deepEqual([contentsOf(sandbox()), readdirSync(dataDir)], before);
    });

    it('needs no more than a role that may create a schema', async () => {
      await rig.server.query('create role plain login; grant create on database postgres to plain');
      const journal = rig.server.url.replace('spillway@', 'plain@');
      const queue = (await rig.start(oneQueue({}, { journal }))).queue('q');
      await queue.publish({ payload: 'stored' });
      assert.deepEqual(await readPayloads(queue), ['stored']);
    });

    it('names what is wrong with a URL, and nothing of it', async () => {
      const host = `127.0.0.1:${rig.server.port}`;
      for (const [journal, message] of [
        [`postgres://hunter2:hunter2@${host}/postgres`, /refuses the login/],
        [`postgres://spillway:hunter2@${host}/hunter2`, /no database/],
        [`postgres://spillway:hunter2@${host}x/postgres`, /malformed/],
        [`postgres://spillway:hunter2@${host}/postgres?sslmode=verify-full`, /has no TLS/],
        [`postgres://spillway:hunter2@${host}/postgres?sslrootcert=no.pem`, /file "no\.pem"/],
      ]) {
        const error = await node(journal).catch((caught) => caught);
        failure('CONFIG_INVALID', message)(error);
        assert.doesNotMatch(inspect([error, sandbox().logs]), /hunter2|127\.0/);
      }
    });

    it("points from backup() to PostgreSQL's own", async () => {
      const backup = (await rig.start()).backup(`${sandbox().directory}/copy`);
      await assert.rejects(backup, failure('INVALID_REQUEST', /pg_basebackup/));
    });
  });
});
