import assert from 'node:assert/strict';
import fc from 'fast-check';
import { systemError } from '../support/faulty-disk.js';
import { inSandbox } from '../support/sandbox.js';
import { blobOf, PART, range, startSpilling } from './fixture.js';

const QUOTA_BYTES = 400;
const CLIENTS = 3;
const DISK_CODES = ['IO_ERROR', 'NO_SPACE'];

const call = fc.record({
  client: fc.nat(CLIENTS - 1),
  method: fc.constantFrom('put', 'put', 'put', 'get', 'take', 'delete'),
  id: fc.nat(5),
  sizeBytes: fc.nat(70),
});
/** Calls that are made at once, with the disk's operations that fail meanwhile, by their number. */
const burst = fc.record({
  calls: fc.array(call, { minLength: 1, maxLength: 25, size: 'max' }),
  faults: fc.array(fc.nat(20), { maxLength: 4 }),
  pauseMs: fc.constantFrom(0, 0, 1000),
});

function injectFaults(faulty, failsNow) {
  for (const operation of ['write', 'read', 'open', 'create', 'truncate']) {
    faulty.on(operation, PART, async (real, ...args) => {
      if (!failsNow()) return real(...args);
      if (operation === 'write') await real(args[0], [args[1][0].subarray(0, 5)], args[2]);
      throw systemError(operation === 'create' ? 'ENOSPC' : 'EIO');
    });
  }
}

/** Checks one outcome against a client's model, and applies it. A refusal changes nothing. */
function apply(model, { method, id, blob }, { value, reason }) {
  const held = model.get(id);
  if (method === 'put' && held) return assert.equal(reason?.code, 'BLOB_EXISTS');
  if (method === 'delete') return (assert.ifError(reason), model.delete(id));
  if (method !== 'put' && !held) return assert.equal(reason?.code, 'BLOB_NOT_FOUND');
  const allowed = method === 'put' ? [...DISK_CODES, 'SPILL_LIMIT'] : DISK_CODES;
  if (reason) return assert(allowed.includes(reason.code), reason);
  if (method === 'put') return model.set(id, blob);
  assert.deepEqual(value, held);
  if (method === 'take') model.delete(id);
}

async function runAgainstModel(sandbox, bursts, partBytes) {
  const settings = { max_total_size: QUOTA_BYTES, max_file_part_size: partBytes };
  const { sw, store, faulty, clock, assertEmpty } = await startSpilling(sandbox, settings);
  const stores = range(CLIENTS).map((client) => sw.spill.open(`c${client}`));
  const models = stores.map(() => new Map());
  let [failing, operations, serial] = [[], 0, 0];
  injectFaults(faulty, () => failing.includes(operations++));

  for (const { calls, faults, pauseMs } of bursts) {
    [failing, operations] = [faults, 0];
    await clock.advance(pauseMs);
    const made = calls.map((one) => ({ ...one, blob: blobOf(serial++, one.sizeBytes) }));
    const outcomes = await Promise.allSettled(
      made.map(({ client, method, id, blob }) => stores[client][method](id, blob)),
    );
    made.forEach((one, index) => apply(models[one.client], one, outcomes[index]));
    const held = models.flatMap((model) => [...model.values()]);
    assert(Buffer.concat(held).length <= QUOTA_BYTES, 'more is stored than the quota allows');
  }

  failing = [];
  for (const [client, model] of models.entries()) {
    for (const [id, blob] of model) assert.deepEqual(await stores[client].take(id), blob);
  }
  await store.put(1, blobOf(1, QUOTA_BYTES));
  await store.delete(1);
  assertEmpty();
  const crashes = sandbox.logs.filter(({ level }) => level === 'error');
  assert.deepEqual(crashes, []);
}

describe('spilling: against a Map', () => {
  it('agrees through bursts, disk faults, a tight quota and compaction', async () => {
    const property = fc.asyncProperty(
      fc.array(burst, { maxLength: 12, size: 'max' }),
      fc.constantFrom(1, 100, 1000),
      (bursts, partBytes) => inSandbox((sandbox) => runAgainstModel(sandbox, bursts, partBytes)),
    );
    await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: 100 });
  });
});
