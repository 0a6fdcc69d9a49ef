import assert from 'node:assert/strict';
import nact from 'nact';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { HostActor } from '../support/host-actor.js';
import { failure, nodesOf, until, useSandbox } from '../support/sandbox.js';

const write = (blobId) => ({ type: 'write', client: 'c', blobId, blob: Buffer.from('blob') });
const commit = (offsets) => ({ type: 'commit', member: 'm', offsets });
const publish = (...messages) => ({ type: 'publish', queue: 'q', messages });

function transferredBytes() {
  const bytes = new Uint8Array(8);
  structuredClone(bytes.buffer, { transfer: [bytes.buffer] });
  return bytes;
}

describe('runtime: raw events', () => {
  const sandbox = useSandbox();
  let host, sw, faulty;
  beforeEach(async () => {
    host = new HostActor();
    faulty = new FaultyDisk();
    sw = await sandbox().start({ queues: ['q'] }, { ports: { disk: faulty.disk } });
  });
  afterEach(() => host.stop());

  it('repeats the requestId, and suits a query', async () => {
    for (const requestId of ['mine', '', 0, undefined]) {
      const event = (replyTo) => ({ type: 'release', holder: 'h', replyTo, requestId });
      const reply = await nact.query(sw.refs.memory, event, 10_000);
      assert.deepEqual(reply, { type: 'released', holder: 'h', heldBytes: 0, requestId });
    }
  });

  for (const [actor, event, problem] of [
    ['router', {}, /type/],
    ['router', { type: 'purge', queue: 'q' }, /type/],
    ['router', { type: 'publish', queue: 'q', messages: 'x' }, /messages: expected an array/],
    ['router', { type: 'poll', queue: 'q', form: 'end' }, /unknown key "form"/],
    ['spilling', { ...write(1), blob: 'text' }, /blob: expected a Buffer/],
    ['spilling', { ...write(1), blob: new Proxy(Buffer.of(1), {}) }, /expected a Buffer or/],
    ['spilling', { ...write(1), blob: transferredBytes() }, /blob: its memory was transferred/],
    ['spilling', { ...write(1), client: '' }, /client/],
    // Each list is read up to its first wrong item alone.
    ['orchestrator', commit(new Array(1e6)), /offsets\[0\][^;]*$/],
    [
      'orchestrator',
      commit(Array(1e6).fill({ partition: -1, epoch: 0, position: 0 })),
      /\[0\].partition[^;]*$/,
    ],
    ['router', publish({ payload: 1, metadata: { a: 1, b: 2 } }), /\[0\].metadata: [^;]*$/],
    ['spilling', write(NaN), /blobId: expected a finite number/],
    ['spilling', { type: 'read', client: 'c', blobId: 1, into: Buffer.alloc(1) }, /"into"/],
    ['memory', { type: 'reserve', holder: 'h', bytes: -1 }, /bytes/],
    ['memory', { type: 'usageChanged' }, /type/],
  ]) {
    it(`refuses a malformed event to ${actor}: ${problem.source}`, async () => {
      const reply = await host.ask(sw.refs[actor], event);
      assert.equal(reply.type, 'failed');
      failure('INVALID_REQUEST', problem)(reply.error);
    });
  }

  it("tells nact's sender that replyTo is missing", async () => {
    const reply = await nact.query(sw.refs.spilling, write(1), 10_000);
    failure('INVALID_REQUEST', /replyTo/)(reply.error);
  });

  it('logs what cannot be answered, and goes on', async () => {
    const events = [undefined, null, 7, 'text', [], write(1), { ...write(1), replyTo: 'me' }];
    for (const event of events) nact.dispatch(sw.refs.spilling, event);
    assert.equal((await host.ask(sw.refs.spilling, write(1))).type, 'written');
    assert.equal(sandbox().logs.filter(({ message }) => /dropped/.test(message)).length, 7);
  });

  it('keeps its blobs when nact cannot follow a replyTo', async () => {
    nact.dispatch(sw.refs.spilling, { ...write(1), replyTo: { ...host.ref, path: { parts: 5 } } });
    const read = await host.ask(sw.refs.spilling, { type: 'read', client: 'c', blobId: 1 });
    assert.deepEqual([read.type, sandbox().logs], ['blob', []]);
  });

  it('keeps its blobs when reading an event throws', async () => {
    await host.ask(sw.refs.spilling, write(1));
    for (const key of ['blob', 'replyTo']) {
      const get = () => assert.fail('a broken getter');
      const event = Object.defineProperty({ ...write(2), replyTo: host.ref }, key, { get });
      nact.dispatch(sw.refs.spilling, event);
    }
    const read = await host.ask(sw.refs.spilling, { type: 'read', client: 'c', blobId: 1 });
    assert.equal(read.type, 'blob');
    assert.equal(host.notices.length, 1);
    failure('INVALID_REQUEST', /a broken getter/)(host.notices[0].error);
  });

  it('refuses a message that throws when it is read, as a handle does, and does not crash', async () => {
    const transferred = transferredBytes();
    const { proxy: revoked, revoke } = Proxy.revocable({}, {});
    revoke();
    const broken = (key, rest) =>
      Object.defineProperty({ ...rest }, key, { enumerable: true, get: () => assert.fail('tea') });
    const refused = failure('INVALID_REQUEST', /^(?!.*tea).*threw \w+.*getter.*transferred/);
    for (const message of [
      ...[transferred, { transferred }, revoked, broken('field')].map((payload) => ({ payload })),
      ...['payload', 'shardingKey'].map((key) => broken(key, { payload: 1 })),
      { payload: 1, metadata: broken('field') },
      revoked,
    ]) {
      const messages = [{ payload: 'beside it' }, message];
      refused((await host.ask(sw.refs.router, publish(...messages))).error);
      await assert.rejects(sw.queue('q').publish(message), refused);
      await assert.rejects(sw.queue('q').publishBatch(messages), refused);
    }
    assert.equal((await sw.queue('q').stats()).messages, 0);
    assert.deepEqual(sandbox().logs, []);
  });

  it('answers each request once through a crash', async () => {
    const hold = faulty.hold('write', /\.part$/);
    const first = host.ask(sw.refs.spilling, write(1));
    await hold.reached;
    crashActor(sw, 'spillway/spilling');
    await until(() => nodesOf(sw, 'SpillingService')[0].status === 'restarting');
    const second = host.ask(sw.refs.spilling, write(2));
    hold.release();
    failure('UNAVAILABLE')((await first).error);
    assert.equal((await second).type, 'written');
    await sw.close();
    assert.deepEqual(host.notices, []);
  });

  it('answers all that was dispatched before close', async () => {
    const publish = { type: 'publish', queue: 'q', messages: [{ payload: 1 }] };
    const replies = Array.from({ length: 100 }, (_, blobId) => [
      host.ask(sw.refs.router, publish),
      host.ask(sw.refs.spilling, write(blobId)),
    ]).flat();
    await sw.close();
    const types = new Set((await Promise.all(replies)).map(({ type }) => type));
    assert.deepEqual([...types], ['published', 'written']);
  });
});
