import assert from 'node:assert/strict';
import { failure, until, useSandbox } from '../support/sandbox.js';
import { blobOf, outcomesOf, PART, range, startSpilling } from './fixture.js';

async function putAll(store, count, sizeBytes) {
  await Promise.all(range(count).map((id) => store.put(id, blobOf(id, sizeBytes))));
}

describe('spilling: quotas', () => {
  const sandbox = useSandbox();

  for (const key of ['max_total_size', 'max_file_size']) {
    it(`refuses 50 bytes after 51 when ${key} is 100`, async () => {
      const { sw, store } = await startSpilling(sandbox(), { [key]: 100 });
      await store.put(1, blobOf(1, 51));
      const refusal = failure('SPILL_LIMIT', new RegExp(`spilling.${key} is 100`));
      await assert.rejects(store.put(2, blobOf(2, 50)), refusal);
      await store.put(2, blobOf(2, 49));
      const [other] = await outcomesOf([sw.spill.open('other').put(1, blobOf(1, 1))]);
      assert.equal(other, key === 'max_file_size' ? 'ok' : 'SPILL_LIMIT');
    });

    it(`gives the space of deleted blobs back to ${key}`, async () => {
      const { store, partSizes } = await startSpilling(sandbox(), { [key]: 100 });
      await putAll(store, 5, 20);
      await store.delete(2);
      await store.put(5, blobOf(5, 20));
      assert.deepEqual(partSizes(), [100]);
      for (const id of [0, 1, 3, 4, 5]) assert.deepEqual(await store.get(id), blobOf(id, 20));
    });
  }

  it('holds the total against clients that all write at once', async () => {
    const { sw, partSizes } = await startSpilling(sandbox(), { max_total_size: 100 });
    const writes = range(10).map((id) => sw.spill.open(`c${id}`).put(1, blobOf(id, 40)));
    assert.deepEqual(await outcomesOf(writes), ['ok', 'ok', ...Array(8).fill('SPILL_LIMIT')]);
    assert.deepEqual(partSizes(), [40, 40]);
  });

  it("does not refuse a write for the copies of another client's compaction", async () => {
    const { sw, store, faulty, clock } = await startSpilling(sandbox(), { max_total_size: 100 });
    await putAll(store, 2, 40);
    await store.delete(0);
    const hold = faulty.hold('write', PART);
    await clock.advance(1000);
    await hold.reached;
    const outcomes = outcomesOf([sw.spill.open('other').put(1, blobOf(1, 60))]);
    await clock.advance(0);
    hold.release();
    assert.deepEqual(await outcomes, ['ok']);
  });

  it('follows a reload, and spilling.enable', async () => {
    const { sw, store } = await startSpilling(sandbox(), { enable: false });
    await assert.rejects(store.put(1, blobOf(1, 1)), failure('SPILL_LIMIT', /spilling.enable/));
    await sw.reload(sandbox().config({ spilling: { max_total_size: 10 } }));
    await store.put(1, blobOf(1, 10));
    await assert.rejects(store.put(2, blobOf(2, 1)), failure('SPILL_LIMIT', /max_total_size/));
  });
});

describe('spilling: parts', () => {
  const sandbox = useSandbox();

  it('drops parts and their descriptors as they empty', async () => {
    const { store, parts, descriptors } = await startSpilling(sandbox(), {
      max_file_part_size: 25,
    });
    await putAll(store, 5, 20);
    for (const id of range(5)) {
      assert.deepEqual([parts().length, descriptors.open], [5 - id, 5 - id]);
      assert.deepEqual(await store.take(id), blobOf(id, 20));
    }
    assert.deepEqual([parts().length, descriptors.open], [0, 0]);
  });

  it('compacts a sparse part once it has been left alone', async () => {
    const { store, clock, partSizes } = await startSpilling(sandbox());
    await putAll(store, 3000, 10);
    const kept = range(3000).filter((id) => id % 4 === 0);
    await Promise.all(range(3000).map((id) => id % 4 !== 0 && store.delete(id)));
    await clock.advance(900);
    await store.delete(kept.pop());
    await clock.advance(1099);
    assert.deepEqual(partSizes(), [30_000]);
    await clock.advance(1);
    await until(() => String(partSizes()) === '7490');
    for (const id of kept) assert.deepEqual(await store.get(id), blobOf(id, 10));
  });

  it('compacts a part that became sparse during another compaction', async () => {
    const { sw, store, faulty, clock, partSizes, details } = await startSpilling(sandbox());
    const other = sw.spill.open('other');
    await Promise.all([putAll(store, 2, 10), putAll(other, 2, 10)]);
    await store.delete(0);
    const hold = faulty.hold('read', PART);
    await clock.advance(1000);
    await hold.reached;
    await other.delete(0);
    hold.release();
    await until(() => details().diskBytes === 30 && details().parts === 2);
    await clock.advance(1000);
    await until(() => String(partSizes()) === '10,10');
  });

  it('keeps the blobs of a compaction that fails', async () => {
    const { store, faulty, clock, partSizes } = await startSpilling(sandbox());
    await putAll(store, 2, 10);
    await store.delete(0);
    faulty.fail('write', PART, 'ENOSPC');
    await clock.advance(1000);
    await until(() => sandbox().logs.some(({ code }) => code === 'NO_SPACE'));
    assert.deepEqual([await store.get(1), partSizes()], [blobOf(1, 10), [20]]);
  });

  it('reads from 1,000 parts through 24 descriptors', async () => {
    const { sw, parts, descriptors } = await startSpilling(sandbox(), { max_file_part_size: 1 });
    const stores = range(20).map((id) => sw.spill.open(`c${id}`));
    await Promise.all(stores.map((store) => putAll(store, 50, 8)));
    assert.equal(parts().length, 1000);
    const reads = stores.flatMap((store) => range(50).map((id) => store.get(id)));
    const expected = stores.flatMap(() => range(50).map((id) => blobOf(id, 8)));
    assert.deepEqual(await Promise.all(reads), expected);
    assert.equal(descriptors.peak, 24);
  });
});
