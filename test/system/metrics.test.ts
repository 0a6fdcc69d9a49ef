import assert from 'node:assert/strict';
import { Registry } from 'prom-client';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { readAll } from '../support/reading.js';
import { assertSamples } from '../support/samples.js';
import { failure, filesUnder, useSandbox } from '../support/sandbox.js';

describe('metrics', () => {
  const sandbox = useSandbox();

  it("count a queue's requests and messages, the same at every scrape", async () => {
    const queues = [{ name: 'q', deduplication_mode: 'keep_first', poll_batch_timeout: 0 }];
    const sw = await sandbox().start({ queues });
    const queue = sw.queue('q');
    const message = { payload: 'abc', deduplicationKey: 'k' };
    await Promise.all([queue.publish(message), queue.publish(message)]);
    await queue.publishBatch([{ payload: 'a' }, { payload: 'b' }]);
    await assert.rejects(queue.publish({ payload: 'a', typo: 1 }), failure('INVALID_REQUEST'));
    await readAll(queue);
    await sw.metrics();
    assertSamples(await sw.metrics(), {
      'requests_total{role="router",method="publish"}': 4,
      'requests_total{role="router",method="poll"}': 2,
      'request_errors_total{role="router",method="publish",code="INVALID_REQUEST"}': 1,
      'messages_published_total{queue="q"}': 4,
      'messages_duplicate_total{queue="q"}': 1,
      'messages_delivered_total{queue="q"}': 3,
      'queue_messages{queue="q",shard="core-1"}': 3,
      'queue_bytes{queue="q",shard="core-1"}': (await queue.stats()).bytes,
    });
  });

  it('measure spilling, memory, durations and restarts', async () => {
    const [clock, faulty] = [new ManualClock(), new FaultyDisk()];
    const ports = { clock, disk: faulty.disk };
    const sw = await sandbox().start({ memory: { limit: '2MiB' } }, { ports });
    const hold = faulty.hold('write', /\.part$/);
    const put = sw.spill.open('s').put(1, Buffer.alloc(700));
    await hold.reached;
    await clock.advance(50);
    hold.release();
    await put;
    sw.memory.reserve('r').tryGrow(1000);
    crashActor(sw, 'spillway/memory');
    await clock.advance(10);
    const labels = 'role="spilling",method="write"';
    assertSamples(await sw.metrics(), {
      [`request_duration_seconds_bucket{${labels},le="0.025"}`]: 0,
      [`request_duration_seconds_bucket{${labels},le="0.1"}`]: 1,
      [`request_duration_seconds_bucket{${labels},le="+Inf"}`]: 1,
      [`request_duration_seconds_sum{${labels}}`]: 0.05,
      [`request_duration_seconds_count{${labels}}`]: 1,
      'spill_blobs{client_type="store"}': 1,
      'spill_disk_bytes{client_type="store"}': filesUnder(sandbox().spillRoot)[0].size,
      open_descriptors: 1,
      memory_used_bytes: 1150,
      memory_limit_bytes: 2 * 1024 * 1024,
      'actor_restarts_total{kind="MemoryController"}': 1,
    });
  });

  it('drop the methods of a role that a reload switches off, and go on counting later', async () => {
    const sw = await sandbox().start({ queues: ['q'] });
    const publishWith = async (enabled) => {
      await sw.reload(sandbox().config({ queues: ['q'], features: { metrics_enabled: enabled } }));
      await sw.queue('q').publish({ payload: 1 });
      return (await sw.metrics()).match(/(?<=requests_total\{role=")\w+(?=.*(publish|append))/g);
    };
    assert.deepEqual(await publishWith(true), ['router', 'storage']);
    assert.deepEqual(await publishWith({ router: false, storage: true }), ['storage']);
    assert.equal(await publishWith(false), null);
    await publishWith(true);
    assert.match(await sw.metrics(), /requests_total\{role="router",method="publish"\} 2\n/);
  });

  it('leave out the methods when metrics_enabled is false', async () => {
    const sw = await sandbox().start({ queues: ['q'], features: { metrics_enabled: false } });
    await sw.queue('q').publish({ payload: 1 });
    await sw.spill.open('s').put(1, Buffer.alloc(1));
    await assert.rejects(sw.queue('q').publish(null));
    assert.doesNotMatch(await sw.metrics(), /method=/);
    assertSamples(await sw.metrics(), { 'messages_published_total{queue="q"}': 1 });
  });

  it('escape label values', async () => {
    const sw = await sandbox().start({ queues: ['я "a"\\b'] });
    await sw.queue('я "a"\\b').publish({ payload: 1 });
    assertSamples(await sw.metrics(), { 'messages_published_total{queue="я \\"a\\"\\\\b"}': 1 });
  });

  it("are in the host's registry until the system closes, one system at a time", async () => {
    const registry = new Registry();
    registry.setDefaultLabels({ app: 'shop' });
    const sw = await sandbox().start({}, { registry });
    await sw.spill.open('s').put(1, Buffer.alloc(1));
    await assert.rejects(sandbox().start({}, { registry }), failure('INVALID_REQUEST', /registry/));
    assertSamples(await registry.metrics(), { 'open_descriptors{app="shop"}': 1 });
    const json = await registry.getMetricsAsJSON();
    const { values } = json.find(({ type }) => type === 'histogram');
    assert.equal(
      values.find(({ labels }) => labels.method === 'write' && labels.le === '+Inf').value,
      1,
    );
    await sw.close();
    assert.deepEqual(registry.getMetricsAsArray(), []);
  });

  it('keep their names beside an OpenMetrics registry', async () => {
    const registry = new Registry(Registry.OPENMETRICS_CONTENT_TYPE);
    const sw = await sandbox().start({}, { registry });
    const expected = { 'actor_restarts_total{kind="Router"}': 0 };
    assertSamples(await registry.metrics(), expected);
    assertSamples(await sw.metrics(), expected);
    await sw.close();
    assert.deepEqual(registry.getMetricsAsArray(), []);
  });
});
