import assert from 'node:assert/strict';
import { MAX_TOTAL_INTAKE_BYTES } from '../../protocols/limits.js';
import { encodeValue } from '../../protocols/values.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { range, watch } from '../support/queues.js';
import { readPayloads } from '../support/reading.js';
import { nodesOf, until } from '../support/sandbox.js';
import { Wire } from './http-client.js';
import { rawStore, sized, useNetwork } from './support.js';

const DOCUMENTS = 100;
/** Of over 200 KiB, and some milliseconds to check. */
const documentOf = (number) => ({ number, rows: range(10_000).map(() => ['x'.repeat(20)]) });
const documents = () => range(DOCUMENTS).map((number) => ({ payload: documentOf(number) }));
const numbersIn = async (queue) => (await readPayloads(queue)).map(({ number }) => number);
const waitingBytes = (sw) =>
  sw.dump().memory.holders.find(({ holder }) => /other processes/.test(holder))?.bytes ?? 0;

function endingUnreadable(count) {
  const values = [...range(count).map((one) => encodeValue(documentOf(one))), Buffer.of(0x92)];
  const sizes = values.map(({ length }) => sized(length, 2));
  return rawStore([values.length], sizes, Buffer.concat(values));
}

describe('a server that checks a large batch of objects', () => {
  const net = useNetwork();

  it("serves others meanwhile, and keeps the client's later calls behind it", async () => {
    const sw = await net.serve({ queues: ['jobs', 'other'] });
    const jobs = (await net.connect(sw.url)).queue('jobs');
    const other = (await net.connect(sw.url)).queue('other');
    const large = watch(jobs.publishBatch(documents()));
    const later = [jobs.publish({ payload: { number: DOCUMENTS } }), jobs.stats()];
    await until(() => waitingBytes(sw) > MAX_TOTAL_INTAKE_BYTES);
    await other.publish({ payload: 'tea' });
    const [shard] = nodesOf(sw, 'QueueShard');
    assert.deepEqual([large.state, shard.name, shard.details.nextId], ['pending', 'jobs', 1]);
    await Promise.all(later);
    assert.deepEqual(await numbersIn(sw.queue('jobs')), range(DOCUMENTS + 1));
  });

  it('stores it once and in order if the connection breaks meanwhile', async () => {
    const sw = await net.serve();
    const proxy = await net.proxy(sw.url);
    const jobs = (await net.connect(proxy.url)).queue('jobs');
    const calls = [
      jobs.publishBatch(documents()),
      jobs.publish({ payload: { number: DOCUMENTS } }),
    ];
    await until(() => waitingBytes(sw) > MAX_TOTAL_INTAKE_BYTES);
    proxy.cut();
    await Promise.all(calls);
    assert.deepEqual(await numbersIn(sw.queue('jobs')), range(DOCUMENTS + 1));
  });

  it('answers it before it closes', async () => {
    const sw = await net.serve();
    const large = (await net.connect(sw.url)).queue('jobs').publishBatch(documents());
    await until(() => waitingBytes(sw) > MAX_TOTAL_INTAKE_BYTES);
    await sw.close();
    assert.equal((await large).length, DOCUMENTS);
  });

  it("takes its member's sync meanwhile", async () => {
    const peer = await net.raw((await net.serve()).url);
    const { member } = await peer.ask('orchestrator', { type: 'join', queue: 'jobs', group: 'g' });
    // The refusal marks the end of the check, with no disk in between.
    const checked = peer.send(...endingUnreadable(8));
    const synced = peer.send('orchestrator', { type: 'sync', member });
    await until(() => peer.replies.has(checked) && peer.replies.has(synced));
    assert.deepEqual([...peer.replies.keys()].slice(-2), [synced, checked]);
  });

  it('stores none of it if the last is unreadable, and then the next', async () => {
    const sw = await net.serve();
    const peer = await net.raw(sw.url);
    const bad = peer.send(...endingUnreadable(4));
    await peer.ask(...rawStore([1], [sized(3, 1)], 'tea'));
    assert.match(JSON.stringify(peer.replies.get(bad)), /INVALID_REQUEST/);
    assert.deepEqual(await readPayloads(sw.queue('jobs')), ['tea']);
  });
});

describe('a light caller', () => {
  const net = useNetwork();

  it('has several requests under way while another fills the intake', async () => {
    const faulty = new FaultyDisk();
    const queues = [{ name: 'jobs', wal: { mode: 'fsync' } }, 'other'];
    const sw = await net.serve({ queues }, { ports: { disk: faulty.disk } });
    const [heavy, light] = [await net.connect(sw.url), await net.connect(sw.url)];
    for (const name of ['jobs', 'other']) await light.queue(name).publish({ payload: 'first' });
    const held = faulty.hold('sync', /jobs/);
    const stuck = [heavy.queue('jobs').publishBatch(documents())];
    await held.reached;
    stuck.push(light.queue('jobs').publish({ payload: 'behind' }));
    await light.queue('other').publish({ payload: 'past' });
    held.release();
    await Promise.all(stuck);
    assert.deepEqual(await readPayloads(sw.queue('other')), ['first', 'past']);
  });

  it('is told that its connection closes if it has not logged in', async () => {
    const sw = await net.serve();
    const connectionAfter = async (path) => {
      const wire = await Wire.to(sw, net);
      wire.socket.write(`GET ${path} HTTP/1.1\r\nhost: localhost\r\n\r\n`);
      await wire.replies();
      return /^connection: (.*)\r/im.exec(wire.text)[1];
    };
    assert.equal(await connectionAfter('/healthz'), 'close');
    assert.equal(await connectionAfter('/metrics'), 'keep-alive');
  });
});
