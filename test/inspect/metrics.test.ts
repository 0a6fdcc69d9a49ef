import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { groupConfig, lagOf, nextBatch, publishNumbers, range } from '../groups/support.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { assertSamples } from '../support/samples.js';
import { failure, until, useSandbox } from '../support/sandbox.js';
import { ROOT } from '../system/program.js';
import { requireProgram } from './support.js';

const G = '{queue="jobs",group="g"}';
const read = (file) => readFileSync(join(ROOT, file), 'utf8');

/** Of 10 messages one goes to the dead-letter queue, after two attempts. */
async function consumeAll(sw) {
  const jobs = sw.queue('jobs');
  await publishNumbers(jobs, 10);
  const options = { retries: 1, backoff: { initial: 0 }, deadLetter: 'dead' };
  const worker = jobs.consume('g', ({ payload }) => assert.notEqual(payload, 3), options);
  await until(async () => (await lagOf(jobs)) === 0);
  return worker;
}

describe('metrics of groups, operators and stalls', () => {
  const sandbox = useSandbox();

  it("count a worker's handlers and dead letters", async () => {
    const sw = await sandbox().start(groupConfig());
    await consumeAll(sw);
    assertSamples(await sw.metrics(), {
      [`group_handled_total${G}`]: 9,
      [`group_handler_failures_total${G}`]: 2,
      [`group_dead_letters_total${G}`]: 1,
      [`group_members${G}`]: 1,
      [`group_rebalances_total${G}`]: 1,
      [`group_lag${G}`]: 0,
      'requests_total{role="orchestrator",method="dead_letter"}': 1,
    });
  });

  it('keep no series of a deleted group or queue', async () => {
    const sw = await sandbox().start(groupConfig());
    const jobs = sw.queue('jobs');
    await (await consumeAll(sw)).close();
    await jobs.group('g').delete();
    assert.doesNotMatch(await sw.metrics(), /group="g"/);
    const worker = jobs.consume('g', () => {});
    await until(async () => (await lagOf(jobs)) === 0);
    assertSamples(await sw.metrics(), { [`group_handled_total${G}`]: 10 });
    await sw.deleteQueue('jobs');
    await assert.rejects(worker.done, failure('UNKNOWN_QUEUE'));
    assert.doesNotMatch(await sw.metrics(), /queue="jobs"/);
  });

  it('show the lag, and a message that is retried for ever', async () => {
    const sw = await sandbox().start(groupConfig());
    await publishNumbers(sw.queue('jobs'), 7, { keys: 1 });
    sw.queue('jobs').consume('g', () => assert.fail(), { retries: 0 });
    await until(() => /for ever/.test(sw.dump().diagnosis[0]));
    assertSamples(await sw.metrics(), { [`group_lag${G}`]: 7, [`group_stuck_messages${G}`]: 1 });
  });

  it('count each method of groups, queues and memory, with its errors', async () => {
    const sw = await sandbox().start(groupConfig());
    const jobs = sw.queue('jobs');
    await publishNumbers(jobs, 1);
    const member = jobs.joinGroup('g');
    await (await nextBatch(member)).commit();
    await member.close();
    await jobs.group('g').seek('start');
    await jobs.group('g').delete();
    await Promise.all([jobs.stats(), jobs.purge()]);
    await sw.memory.reserve('r').grow(1);
    await assert.rejects(sw.memory.reserve('r').grow(2 ** 40), failure('OUT_OF_MEMORY'));
    const once = (role, methods) =>
      methods.flatMap((method) =>
        ['requests_total', 'request_duration_seconds_count'].map((name) => [
          `${name}{role="${role}",method="${method}"}`,
          1,
        ]),
      );
    assertSamples(await sw.metrics(), {
      ...Object.fromEntries(once('orchestrator', ['join', 'commit', 'leave', 'seek', 'delete'])),
      ...Object.fromEntries(once('router', ['publish', 'stats', 'purge'])),
      'requests_total{role="memory",method="reserve"}': 2,
      'request_errors_total{role="memory",method="reserve",code="OUT_OF_MEMORY"}': 1,
    });
  });

  it('tell the types of spill client apart', async () => {
    const queues = [{ name: 'q', wal: { mode: 'none' } }];
    const sw = await sandbox().start({ queues, memory: { limit: '1MiB' } });
    const store = sw.spill.open('s');
    await store.put(1, Buffer.alloc(300));
    await store.take(1);
    await assert.rejects(store.get(1));
    const rows = range(3000).map((n) => `${n}`.padEnd(1000));
    const key = (row) => row;
    const fold = { key, init: () => 0, add: (sum) => sum + 1, merge: (one, other) => one + other };
    const channel = sw.spill.channel({ objectMode: true });
    for (const row of rows) channel.write(row);
    await new Promise((resolve) => channel.end(resolve));
    for (const results of [
      channel,
      sw.spill.sort(rows, { key }),
      sw.spill.groupBy(rows, fold),
      sw.spill.join(rows, rows, { leftKey: key, rightKey: key }),
    ]) {
      for await (const result of results) assert(result);
    }
    for (let n = 0; n < 30; n++) await sw.queue('q').publish({ payload: Buffer.alloc(100_000) });
    const text = await sw.metrics();
    for (const type of ['queue', 'channel', 'sort', 'groupBy', 'join']) {
      assert.match(text, new RegExp(`spill_blobs_written_total{client_type="${type}"} [1-9]`));
    }
    assertSamples(text, {
      'spill_written_bytes_total{client_type="store"}': 300,
      'spill_read_bytes_total{client_type="store"}': 300,
      'spill_errors_total{client_type="store",code="BLOB_NOT_FOUND"}': 1,
      'spill_blobs{client_type="sort"}': 0,
      spill_quota_bytes: 20 * 2 ** 30,
    });
  });

  it('show how long the disk has not answered, and the tasks behind it', async () => {
    const [clock, faulty] = [new ManualClock(), new FaultyDisk()];
    const sw = await sandbox().start({}, { ports: { clock, disk: faulty.disk } });
    const hold = faulty.hold('write', /\.part$/);
    const store = sw.spill.open('s');
    const puts = [store.put(1, Buffer.alloc(1))];
    await hold.reached;
    puts.push(store.put(2, Buffer.alloc(1)));
    await clock.advance(12_000);
    const text = await sw.metrics();
    hold.release();
    await Promise.all(puts);
    assertSamples(text, { disk_wait_seconds: 12 });
    assert.match(text, /^spillway_spill_queued_tasks [12]$/m);
    assertSamples(await sw.metrics(), { disk_wait_seconds: 0, spill_queued_tasks: 0 });
  });

  it('are all in the manual, and the alert rules use no others', async () => {
    const text = await (await sandbox().start()).metrics();
    const names = [...text.matchAll(/^# TYPE spillway_(\S+)/gm)].map(([, name]) => name);
    const manual = read('docs/metrics.md');
    for (const name of names) assert(manual.includes(`\`${name}\``), name);
    for (const [, name] of read('config/alerts.yml').matchAll(/spillway_(\w+)/g)) {
      assert(name.startsWith('cluster_') || names.includes(name), name);
    }
  });

  describe('by promtool', () => {
    let promtool;
    before(function () {
      promtool = requireProgram(this, 'promtool');
    });

    function passes(args, input) {
      const run = spawnSync(promtool, args, { cwd: ROOT, input, encoding: 'utf8' });
      assert.equal(run.status, 0, run.stdout + run.stderr);
    }

    it('follow the conventions', async () => {
      const sw = await sandbox().start(groupConfig());
      await consumeAll(sw);
      await assert.rejects(sw.spill.open('s').get(1));
      passes(['check', 'metrics'], await sw.metrics());
    });

    it('have alert rules that are valid, and that fire when they should', () => {
      passes(['check', 'rules', 'config/alerts.yml']);
      passes(['test', 'rules', 'test/inspect/alerts.test.yml']);
    });
  });
});
