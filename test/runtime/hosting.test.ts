import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import nact from 'nact';
import { HostActor } from '../support/host-actor.js';
import { ManualClock } from '../support/manual-clock.js';
import { readPayloads } from '../support/reading.js';
import { failure, until, useSandbox } from '../support/sandbox.js';

const QUEUES = { queues: [{ name: 'q', poll_batch_timeout: 0 }] };
const BLOB = Buffer.from('blob');

describe("runtime: under the host's actors", () => {
  const sandbox = useSandbox();
  let host;
  beforeEach(() => void (host = new HostActor()));
  afterEach(() => host.stop());

  const spawnParent = () => nact.spawn(host.system, (_, ask, context) => ask(context), 'app');
  const childrenOf = (parent) =>
    new Promise((resolve) => nact.dispatch(parent, ({ children }) => resolve(children.size)));
  const stopped = (sw) => until(() => sw.dump().root.status === 'stopped').then(() => sw.close());

  it('lives under an actor, for as long as that does, and leaves it without children', async () => {
    const clock = new ManualClock();
    const parent = spawnParent();
    const sw = await sandbox().start(QUEUES, { parent, ports: { clock } });
    assert.equal(await childrenOf(parent), 1);
    await clock.advance(2000);
    clock.block(60_000);
    await clock.advance(1000);
    await sw.queue('q').publish({ payload: 1 });
    await sw.close();
    assert.deepEqual([await childrenOf(parent), sandbox().logs], [0, []]);
  });

  it('keeps two systems under one parent apart', async () => {
    const start = () => sandbox().start({}, { parent: host.system });
    const [one, two] = [await start(), await start()];
    const target = { client: 'c', blobId: 1 };
    await host.ask(one.refs.spilling, { type: 'write', ...target, blob: BLOB });
    const missing = await host.ask(two.refs.spilling, { type: 'read', ...target });
    failure('BLOB_NOT_FOUND')(missing.error);
    await two.close();
    assert.deepEqual((await host.ask(one.refs.spilling, { type: 'read', ...target })).blob, BLOB);
  });

  it("does not let a closed system's references reach its successor", async () => {
    const old = await sandbox().start({}, { parent: host.system });
    await old.close();
    const next = await sandbox().start({}, { parent: host.system });
    host.ask(old.refs.memory, { type: 'reserve', holder: 'h', bytes: 100 });
    const reply = await host.ask(next.refs.memory, { type: 'reserve', holder: 'h', bytes: 1 });
    assert.equal(reply.heldBytes, 1);
  });

  const targets = {
    'the parent': (_, parent) => parent,
    'its system': () => host.system,
    'our root': (sw) => sw.refs.router.parent,
    'the router': (sw) => sw.refs.router,
    'the SpillingService': (sw) => sw.refs.spilling,
  };
  for (const [name, target] of Object.entries(targets)) {
    it(`finishes what is in flight and closes when the host stops ${name}`, async () => {
      const parent = spawnParent();
      const sw = await sandbox().start(QUEUES, { parent });
      const store = sw.spill.open('s');
      const numbers = Array.from({ length: 50 }, (_, number) => number);
      const work = numbers.flatMap((n) => [
        sw.queue('q').publish({ payload: n }),
        store.put(n, BLOB),
      ]);
      nact.stop(target(sw, parent));
      await Promise.all(work);
      await stopped(sw);
      assert.match(sandbox().logs[0].message, /The host has stopped/);
      assert.deepEqual(readdirSync(sandbox().spillRoot), []);
      await assert.rejects(nact.query(sw.refs.memory, {}, 1000), /stopped or never existed/);
      assert.deepEqual(await readPayloads((await sandbox().start(QUEUES)).queue('q')), numbers);
    });
  }

  it('closes when the host stops its system and then closes it', async () => {
    const sw = await sandbox().start(QUEUES, { parent: spawnParent() });
    host.stop();
    await sw.close();
    await sandbox().start(QUEUES);
  });

  it('finishes a reload that meets a stopped ancestor', async () => {
    const sw = await sandbox().start(QUEUES, { parent: spawnParent() });
    host.stop();
    await sw.reload(sandbox().config({ queues: ['q', 'new'] }));
    await stopped(sw);
  });

  it('leaves alone a system that has taken its place under a new parent of the same name', async () => {
    const parent = spawnParent();
    const old = await sandbox().start({}, { parent });
    nact.stop(parent);
    const next = await sandbox().start({}, { parent: spawnParent() });
    await stopped(old);
    const reply = await host.ask(next.refs.memory, { type: 'reserve', holder: 'h', bytes: 1 });
    assert.equal(reply.type, 'reserved');
  });

  it('refuses a parent that has stopped, or is no reference', async () => {
    host.stop();
    for (const parent of [host.system, host.ref, {}]) {
      await assert.rejects(sandbox().start({}, { parent }), failure('INVALID_REQUEST', /parent/));
    }
  });
});
