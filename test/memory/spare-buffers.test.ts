import assert from 'node:assert/strict';
import fc from 'fast-check';
import { KiB, MiB, SPARE_HOLD_MS } from '../../protocols/limits.js';
import { range } from '../groups/support.js';
import { ManualClock } from '../support/manual-clock.js';
import { items } from '../support/queues.js';
import { readPayloads } from '../support/reading.js';
import { inSandbox, useSandbox } from '../support/sandbox.js';

describe('buffers that are used again', () => {
  const sandbox = useSandbox();

  it('are held within the budget, and left to the collector when they are not wanted', async () => {
    const clock = new ManualClock();
    const sw = await sandbox().start(
      { queues: ['q'], memory: { limit: '32MiB' } },
      { ports: { clock } },
    );
    const { ledger } = sw.system;
    const batch = items(range(100).map(() => Buffer.alloc(KiB)));
    let mostSpareBytes = 0;
    for (let round = 0; round < 600 || ledger.spareBytes < 4 * MiB; round++) {
      await sw.queue('q').publishBatch(batch);
      assert(ledger.usedBytes + ledger.spareBytes <= 32 * MiB);
      mostSpareBytes = Math.max(mostSpareBytes, ledger.spareBytes);
    }
    assert(mostSpareBytes > 8 * MiB);
    await sw.memory.reserve('host', () => {}).grow(12 * MiB);
    assert(ledger.usedBytes + ledger.spareBytes <= 32 * MiB);
    await clock.advance(2 * SPARE_HOLD_MS);
    assert.equal(ledger.spareBytes, 0);
  });

  it('never change a payload that waits for a slower queue', async () => {
    const size = fc.constantFrom(0, 10, 100 * KiB, 300 * KiB, 3 * MiB);
    const property = fc.asyncProperty(fc.array(size, { minLength: 12, maxLength: 24 }), (sizes) =>
      inSandbox(async (box) => {
        const sw = await box.start({ queues: ['quick', { name: 'slow', wal: { mode: 'fsync' } }] });
        const callers = ['quick', 'slow'].map(async (name, caller) => {
          const payloads = sizes.map((bytes, index) => Buffer.alloc(bytes, 2 * index + caller));
          for (const payload of payloads) await sw.queue(name).publish({ payload });
          const stored = await readPayloads(sw.queue(name));
          assert.equal(stored.length, payloads.length);
          assert(stored.every((payload, index) => payload.equals(payloads[index])));
        });
        await Promise.all(callers);
      }),
    );
    await fc.assert(property, { seed: 3, numRuns: 3 });
  });
});
