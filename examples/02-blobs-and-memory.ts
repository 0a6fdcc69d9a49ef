/** A cache of pages that stays within the memory budget, by spilling when it is asked to. */
import assert from 'node:assert/strict';
import { start } from 'spillway';

const PAGE_BYTES = 64 * 1024;
const PAGES = 256;

await using sw = await start({ memory: { limit: '4MiB' } });
await using store = sw.spill.open('pages');
const inMemory = new Map<number, Buffer>();

using reservation = sw.memory.reserve('pages', async (wantedBytes) => {
  const oldest = [...inMemory].slice(0, Math.ceil(wantedBytes / PAGE_BYTES));
  for (const [id, page] of oldest) {
    await store.put(id, page);
    // Only now does another copy exist.
    inMemory.delete(id);
    reservation.shrink(page.length);
  }
});

for (let id = 0; id < PAGES; id++) {
  // When the budget is full, this waits for the callback above to make room.
  await reservation.grow(PAGE_BYTES);
  inMemory.set(id, Buffer.alloc(PAGE_BYTES, id));
}

for (let id = 0; id < PAGES; id++) {
  const page = inMemory.get(id) ?? (await store.get(id));
  assert.deepEqual(page, Buffer.alloc(PAGE_BYTES, id));
}
assert(reservation.bytes <= sw.memory.limitBytes);
console.log(`All ${PAGES} pages came back, and only ${inMemory.size} of them are in memory.`);
