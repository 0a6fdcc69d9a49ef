import assert from 'node:assert/strict';
import { once } from 'node:events';
import { range } from '../groups/support.js';
import { ManualClock } from '../support/manual-clock.js';
import { failure, useSandbox } from '../support/sandbox.js';

const line = ({ from, to, type }) => `${from} > ${to} ${type}`.replaceAll('spillway/', '');

describe('the trace', () => {
  const sandbox = useSandbox();

  it('tells who sent what to whom, with no content, until the system closes', async () => {
    const sw = await sandbox().start({ queues: ['q'] });
    const traced = sw.trace().toArray();
    await sw.queue('q').publish({ payload: 'secret', routingKey: 'secret' });
    await assert.rejects(sw.spill.open('s').get(1));
    await sw.close();
    const events = await traced;
    const lines = events.map(line);
    assert.deepEqual(lines.slice(0, 2), ['host > router store', 'router > core-1/q append']);
    assert(
      lines.some((one) => /^core-1\/q > files\/io-\d write$/.test(one)),
      lines.join('\n'),
    );
    const reply = events[lines.indexOf('core-1/q > router appended')];
    assert.equal(reply.replyTo, 'append');
    assert(reply.elapsedMs > 0 && Math.abs(reply.time - Date.now()) < 60_000);
    assert.equal(events[lines.indexOf('spilling > host failed')].code, 'BLOB_NOT_FOUND');
    assert.doesNotMatch(JSON.stringify(events), /secret/);
    assert.throws(() => sw.trace(), failure('CLOSED'));
  });

  it('keeps to one path and what is below it', async () => {
    const sw = await sandbox().start({ queues: ['q', 'q2'] });
    assert.throws(() => sw.trace({ actor: 'x' }), failure('INVALID_REQUEST'));
    const [one, both] = ['core-1/q', 'core-1'].map((path) =>
      sw.trace({ path: `spillway/${path}` }),
    );
    for (const name of ['q', 'q2']) await sw.queue(name).publish({ payload: 1 });
    await sw.close();
    for (const event of await one.toArray()) assert.match(line(event), /core-1\/q /);
    assert((await both.toArray()).map(line).includes('router > core-1/q2 append'));
  });

  it('counts what a slow reader misses, and holds no more than 10,000 events', async () => {
    const sw = await sandbox().start();
    const store = sw.spill.open('s');
    const trace = sw.trace();
    await Promise.allSettled(range(6000).map((id) => store.delete(id)));
    await new Promise(setImmediate);
    assert.equal(trace.readableLength, 10_000);
    while (trace.read());
    await store.close();
    await new Promise(setImmediate);
    assert.deepEqual([trace.read().dropped, trace.read().dropped], [2000, undefined]);
  });

  it('is off again once its last reader has left', async () => {
    let readings = 0;
    const clock = Object.assign(new ManualClock(), { now: () => ++readings });
    const sw = await sandbox().start({}, { ports: { clock } });
    const store = sw.spill.open('s');
    /** Each traced event reads the wall clock, and a spill request does not. */
    async function tracedEvents() {
      readings = 0;
      await store.delete(1).catch(() => {});
      return readings;
    }
    const [first, second] = [sw.trace(), sw.trace()];
    assert.equal(await tracedEvents(), 2);
    for await (const { type } of first) if (type === 'delete') break;
    assert.equal(await tracedEvents(), 2);
    await once(second.destroy(), 'close');
    assert.equal(await tracedEvents(), 0);
  });
});
