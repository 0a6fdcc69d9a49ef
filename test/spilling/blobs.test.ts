import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { HostActor } from '../support/host-actor.js';
import { failure, until, useSandbox } from '../support/sandbox.js';
import { blobOf, outcomesOf, PART, range, startSpilling } from './fixture.js';

describe('spilling: a store', () => {
  const sandbox = useSandbox();

  it('returns blobs of every size and kind', async () => {
    const { store, assertEmpty } = await startSpilling(sandbox());
    const blobs = [
      ...[0, 1, 4096, 0, 256 * 1024 + 1, 5 * 1024 * 1024].map((size, id) => blobOf(id, size)),
      new Uint8Array([1, 2, 3, 4]).subarray(1, 3),
      new Uint8Array(new SharedArrayBuffer(8)).fill(7),
      new Uint8Array(),
    ];
    await Promise.all(blobs.map((blob, id) => store.put(id, blob)));
    const expected = blobs.map((blob) => Buffer.from(blob));
    for (const id of blobs.keys()) assert.deepEqual(await store.get(id), expected[id]);
    assert.deepEqual(await Promise.all(blobs.map((_, id) => store.take(id))), expected);
    assertEmpty();
  });

  it("counts each blob's entry and the text of its id in the budget, until it is gone", async () => {
    const { sw, store } = await startSpilling(sandbox());
    for (const id of [1, 'a'.repeat(1000), 'я'.repeat(100)]) await store.put(id, blobOf(0, 9));
    assert.equal(sw.memory.usedBytes, 3 * 150 + 1000 + 200);
    await store.take('a'.repeat(1000));
    assert.equal(sw.memory.usedBytes, 2 * 150 + 200);
    await store.close();
    assert.equal(sw.memory.usedBytes, 0);
  });

  it('keeps ids apart by type and by store, and is not changed through a result', async () => {
    const { sw, store } = await startSpilling(sandbox());
    const namesake = sw.spill.open('task');
    const places = [
      [store, 1],
      [store, '1'],
      [store, '../../x'],
      [store, ''],
      [namesake, 1],
    ];
    for (const [seed, [owner, id]] of places.entries()) await owner.put(id, blobOf(seed, 9));
    for (const [seed, [owner, id]] of places.entries()) {
      (await owner.get(id)).fill(0);
      assert.deepEqual(await owner.get(id), blobOf(seed, 9));
    }
  });

  it('applies calls in order, without waiting between them', async () => {
    const { store } = await startSpilling(sandbox());
    const [first, second] = [blobOf(1, 5), blobOf(2, 7)];
    const calls = [
      [store.get(1), 'BLOB_NOT_FOUND'],
      [store.put(1, first)],
      [store.put(1, second), 'BLOB_EXISTS'],
      [store.take(1), first],
      [store.take(1), 'BLOB_NOT_FOUND'],
      [store.delete(1)],
      [store.put(1, second)],
      [store.get(1), second],
      [store.close()],
      [store.get(1), 'CLOSED'],
    ];
    const results = await Promise.all(calls.map(([call]) => call.catch(({ code }) => code)));
    const expected = calls.map(([, result]) => result);
    assert.deepEqual(results, expected);
  });

  it('refuses bad arguments, and 2 GiB + 1 byte, before any write', async () => {
    const { sw, store, assertEmpty } = await startSpilling(sandbox());
    for (const id of [undefined, null, {}, NaN, Infinity, 1n, 'x'.repeat(1025)]) {
      await assert.rejects(store.put(id, blobOf(1, 1)), failure('INVALID_REQUEST', /blobId/));
    }
    for (const blob of ['text', undefined, [1], new ArrayBuffer(1), new Uint16Array(1)]) {
      await assert.rejects(store.put(1, blob), failure('INVALID_REQUEST', /blob: expected/));
    }
    await assert.rejects(store.put(1, new Uint8Array(2 ** 31 + 1)), failure('TOO_LARGE', /1 GiB/));
    assert.throws(() => sw.spill.open(''), failure('INVALID_REQUEST', /name/));
    assertEmpty();
  });

  it('settles 100 pending writes when it closes, and frees everything', async () => {
    const { store, assertEmpty } = await startSpilling(sandbox());
    const writes = range(100).map((id) => store.put(id, blobOf(id, 10_000)));
    await Promise.all([store[Symbol.asyncDispose](), store.close(), ...writes]);
    assertEmpty();
  });

  it('settles 100 pending writes when the system closes, and frees everything', async () => {
    const { sw, store, descriptors } = await startSpilling(sandbox());
    const writes = range(100).map((id) => store.put(id, blobOf(id, 10_000)));
    await Promise.all([sw.close(), ...writes]);
    await store.close();
    const left = [readdirSync(sandbox().spillRoot), descriptors.open, sw.memory.usedBytes];
    assert.deepEqual(left, [[], 0, 0]);
  });

  it('does not let a busy client starve another', async () => {
    const { sw, store, faulty } = await startSpilling(sandbox());
    const other = sw.spill.open('other');
    await Promise.all([store.put('first', blobOf(1, 1)), other.put('first', blobOf(1, 1))]);
    const sizes = [];
    faulty.on('write', PART, (real, file, buffers, position) => {
      sizes.push(...buffers.map(({ length }) => length));
      return real(file, buffers, position);
    });
    const blob = blobOf(1, 64 * 1024);
    const flood = range(200).map((id) => store.put(id, blob));
    await Promise.all([...flood, other.put(1, blobOf(1, 1))]);
    assert(sizes.indexOf(1) <= 32, `${sizes.indexOf(1)} went first`);
  });
});

describe('spilling: the task queue', () => {
  const sandbox = useSandbox();
  const oneTask = { io_thread_pool: { queue_size: 1 } };
  let host;
  beforeEach(() => void (host = new HostActor()));
  afterEach(() => host.stop());

  it('answers raw write, read, delete and close', async () => {
    const { sw, assertEmpty } = await startSpilling(sandbox());
    const blob = blobOf(1, 10);
    const conversation = [
      [
        { type: 'write', blobId: 1, blob },
        { type: 'written', blobId: 1 },
      ],
      [
        { type: 'write', blobId: 'b', blob },
        { type: 'written', blobId: 'b' },
      ],
      [
        { type: 'read', blobId: 1, remove: true },
        { type: 'blob', blobId: 1, blob },
      ],
      [
        { type: 'delete', blobId: 1 },
        { type: 'deleted', blobId: 1 },
      ],
      [{ type: 'close' }, { type: 'closed' }],
    ];
    const ask = ([event]) => host.ask(sw.refs.spilling, { ...event, client: 'c' });
    const expected = conversation.map(([, reply], index) => ({ ...reply, requestId: index + 1 }));
    assert.deepEqual(await Promise.all(conversation.map(ask)), expected);
    assertEmpty();
  });

  it('makes 100 handles wait for a queue of one', async () => {
    const { sw } = await startSpilling(sandbox(), oneTask);
    const writes = range(100).map((id) => sw.spill.open(`c${id}`).put(1, blobOf(id, 10)));
    assert.deepEqual(await outcomesOf(writes), Array(100).fill('ok'));
  });

  it('answers each of 100 raw clients, and stores just what it acknowledged', async () => {
    const { sw, details } = await startSpilling(sandbox(), oneTask);
    const write = (id) => ({ type: 'write', client: `c${id}`, blobId: 1, blob: blobOf(id, 10) });
    const replies = await Promise.all(
      range(100).map((id) => host.ask(sw.refs.spilling, write(id))),
    );
    for (const { error } of replies) if (error) failure('OVERLOADED', /queue_size is 1/)(error);
    assert.equal(details().blobs, replies.filter(({ type }) => type === 'written').length);
  });

  it('refuses raw events past queue_size while the disk is busy', async () => {
    const { sw, faulty } = await startSpilling(sandbox(), oneTask);
    const write = (blobId) =>
      host.ask(sw.refs.spilling, { type: 'write', client: 'c', blobId, blob: blobOf(1, 10) });
    const hold = faulty.hold('write', PART);
    const running = write(1);
    await hold.reached;
    const waiting = write(2);
    failure('OVERLOADED', /queue_size/)((await write(3)).error);
    hold.release();
    const types = [(await running).type, (await waiting).type, (await write(3)).type];
    assert.deepEqual(types, ['written', 'written', 'written']);
  });

  it('names a disk that keeps it waiting', async () => {
    const { sw, store, faulty, clock } = await startSpilling(sandbox());
    const hold = faulty.hold('write', PART);
    const put = store.put(1, blobOf(1, 10));
    await hold.reached;
    await clock.advance(3000);
    await until(() => /io-\d has waited 3 s for the disk to write/.test(sw.dump().diagnosis));
    hold.release();
    await put;
  });
});
