import assert from 'node:assert/strict';
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startPostgres, urlOfAll } from '../../scripts/servers/postgres.js';
import { assertFailed, useCommands } from '../cli/support.js';
import { contentsOf, editFile, fill, KEY_ON, KiB, numbersOf } from '../support/queues.js';
import { oneQueue, range, segmentsOf, THREE_SHARDS } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, until } from '../support/sandbox.js';
import { Proxy } from './postgres-proxy.js';
import { openNode, usePostgres } from './postgres.js';

describe('spillway migrate', () => {
  const { sandbox, launch, run, output, configure } = useCommands();
  const rig = usePostgres(sandbox);
  let proxy, primary;
  after(() => primary?.stop());
  beforeEach(async () => void (proxy = await Proxy.before(rig.server)));
  afterEach(() => proxy.close());

  const migrate = (config = oneQueue()) => {
    return ['migrate', configure(rig.config(config)), '--from', sandbox().dataDir];
  };

  async function embed(work, config = oneQueue()) {
    const system = await sandbox().start(config);
    const result = await work(system.queue('q'), system);
    await system.close();
    return result;
  }

  const embedOne = (payload) => embed((queue) => queue.publish({ payload }));
  const served = async () => readPayloads((await rig.start()).queue('q'));

  /** Kills the command just after its first statement with `marker` has committed. */
  async function killAfter(marker) {
    const command = launch(migrate(oneQueue({}, { journal: proxy.url })));
    await Promise.race([proxy.loseAnswer(marker, () => command.stop('SIGKILL')), command.ended]);
    assert.equal((await command.ended).status, 'SIGKILL', command.stderr);
  }

  it('keeps ids, keys and cursors, leaves the source alone, and does nothing twice', async () => {
    const queues = [...oneQueue().queues, { name: 'заказы', poll_batch_timeout: 0 }];
    const config = { queues, sharding: THREE_SHARDS };
    const publish = (queue, payload, shardingKey) =>
      queue.publish({ payload, shardingKey, deduplicationKey: payload });
    const { cursor, last } = await embed(async (queue, system) => {
      await system.queue('заказы').publish({ payload: 'чай' });
      for (const key of Object.values(KEY_ON)) await publish(queue, `done-${key}`, key);
      const worker = queue.consume('billing', () => {});
      await until(async () => (await queue.stats()).groups.billing?.lag === 0);
      await worker.close();
      const { cursor } = await queue.subscribe({ from: 'end' }).poll();
      return { cursor, last: await publish(queue, 'waiting', KEY_ON.b) };
    }, config);
    const source = contentsOf(sandbox());
    const journal = { a: rig.server.url, b: await rig.database('two'), c: rig.server.url };

    assert.match(await output(migrate({ ...config, journal })), /Migrated 2 queues/);
    assert.deepEqual(contentsOf(sandbox()), source);
    const system = await rig.start({ ...config, journal });
    const queue = system.queue('q');
    assert.deepEqual(await readPayloads(system.queue('заказы')), ['чай']);
    assert.deepEqual(await readPayloads(queue, { from: cursor }), ['waiting']);
    assert.equal((await queue.stats()).groups.billing.lag, 1);
    await assert.rejects(publish(queue, 'waiting', KEY_ON.b), failure('DUPLICATE'));
    assert.equal((await publish(queue, 'new', KEY_ON.b)).id, last.id + 1);

    assert.match(await output(migrate({ ...config, journal })), /Nothing to do/);
    await publish(queue, 'newer', KEY_ON.b);
    assert.equal((await queue.stats()).messages, 6);
  });

  it('goes on after kills, and nothing is served before it has ended', async () => {
    await embed((queue) => fill(queue, range(96), 32 * KiB, 48));
    await killAfter('insert into spillway.journals');
    for (const marker of ['"done":false', 'SPWH', 'SPWJ', 'copy (']) {
      await killAfter(marker);
      await assert.rejects(openNode(sandbox(), rig.config()), failure('UNAVAILABLE', /migrate/));
    }
    await killAfter('"done":true');
    assert.match(await output(migrate()), /Nothing to do/);
    assert.deepEqual(numbersOf(await readAll((await rig.start()).queue('q'))), range(96));
  });

  it('starts again if the source was used after a kill', async () => {
    await embedOne('first');
    await killAfter('SPWJ');
    await embedOne('second');
    await output(migrate());
    assert.equal(await rig.rows('journals'), 1);
    assert.deepEqual(await served(), ['first', 'second']);
  });

  it('finds a copy that differs, and makes it again', async () => {
    await embedOne('whole');
    await killAfter('SPWJ');
    await rig.server.query(`update spillway.frames set bytes = set_byte(bytes, 0, 0)
      where file in (select id from spillway.files where name <> 'head')`);
    assertFailed(await run(migrate()), 5, /differed/);
    await output(migrate());
    assert.deepEqual(await served(), ['whole']);
  });

  it('takes a directory with an unfinished write at its end', async () => {
    await embedOne('whole');
    appendFileSync(segmentsOf(sandbox()).at(-1).path, 'torn');
    await output(migrate());
    const system = await rig.start();
    await system.queue('q').publish({ payload: 'next' });
    await system.close();
    assert.deepEqual(await served(), ['whole', 'next']);
  });

  it('replaces a queue that the cluster has only started, also after a kill', async () => {
    await (await rig.start()).close();
    await embedOne('embedded');
    await killAfter('update spillway.journals set state');
    await output(migrate());
    assert.deepEqual(await served(), ['embedded']);
  });

  it('does not overwrite a queue that the cluster has written to', async () => {
    const system = await rig.start();
    await system.queue('q').publish({ payload: 'theirs' });
    await embed((queue) => queue.publish({ payload: 'ours' }), { queues: ['other', 'q'] });
    assertFailed(await run(migrate()), 1, /already has the queue "q"/);
    await system.queue('q').publish({ payload: 'still' });
    await system.close();
    assert.equal(await rig.rows('journals'), 1);
    assert.deepEqual(await served(), ['theirs', 'still']);
  });

  it('replaces a queue that has only been started, also across a promotion', async () => {
    const standby = await (primary = await startPostgres()).addStandby();
    const config = oneQueue({}, { journal: urlOfAll(primary, standby) });
    const startOnce = async () => {
      const system = await rig.start(config);
      await system.queue('q').stats();
      await system.close();
    };
    await startOnce();
    await primary.kill().then(() => standby.promote());
    await startOnce();
    await embedOne('moved');
    await output(migrate(config));
    assert.deepEqual(await readPayloads((await rig.start(config)).queue('q')), ['moved']);
  });

  it('tells whoever verifies a node that its queues are elsewhere', async () => {
    assertFailed(await run(['verify', migrate()[1]]), 4, /are in PostgreSQL/);
  });

  it('asks for a start where the first one was cut short', async () => {
    await embed(() => undefined);
    const path = join(sandbox().dataDir, 'catalog.json');
    writeFileSync(path, readFileSync(path, 'utf8').replace('"started":true', '"started":false'));
    rmSync(join(sandbox().dataDir, 'queues/q/core-1/head'));
    assertFailed(await run(migrate()), 4, /first start was cut short/);
    await embed(() => undefined);
    await output(migrate());
  });

  it('refuses a source that is missing, in use, of another layout or damaged', async () => {
    assertFailed(await run(migrate()), 4, /no data directory/);
    await embed(async (queue) => {
      await queue.publish({ payload: 'one' });
      assertFailed(await run(migrate()), 4, /in use/);
    });
    assertFailed(await run(migrate({ sharding: THREE_SHARDS })), 3, /sharding.routing/);
    assertFailed(await run(migrate({ cluster: undefined })), 3, /no cluster section/);
    editFile(segmentsOf(sandbox())[0].path, (bytes) => (bytes[bytes.length - 1] ^= 1));
    assertFailed(await run(migrate()), 5, /spillway verify/);
    assert.equal(
      await rig.number("select count(*) from pg_tables where schemaname = 'spillway'"),
      0,
    );
  });
});
