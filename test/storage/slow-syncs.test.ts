import assert from 'node:assert/strict';
import { FaultyDisk } from '../support/faulty-disk.js';
import { ManualClock } from '../support/manual-clock.js';
import { fill, KiB, MiB, numbersOf, range, segmentsOf } from '../support/queues.js';
import { startQueue, totalSize, watch } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { nodesOf, until, useSandbox } from '../support/sandbox.js';

describe('slow syncs', () => {
  const sandbox = useSandbox();

  async function started(options) {
    const [faulty, clock] = [new FaultyDisk(), new ManualClock()];
    const running = await startQueue(sandbox(), options, {}, { disk: faulty.disk, clock });
    await fill(running.queue, [0], 4);
    return { ...running, faulty, clock };
  }

  it('hold publishers back once a segment is full, and show until they have caught up', async () => {
    const { system, queue, faulty, clock } = await started();
    const sync = faulty.hold('sync', /\.seg$/);
    await clock.advance(500);
    await sync.reached;
    await clock.advance(2500);
    await fill(queue, [1], 4);
    assert.match(system.dump().diagnosis.at(-1), /could take the last 3 s of spillway\/core-1\/q/);
    assert.match(await system.metrics(), /^spillway_unsynced_seconds 3$/m);

    const numbers = range(160, 2);
    const filling = fill(queue, numbers, 64 * KiB, 4);
    const filled = watch(filling);
    const isHeld = () =>
      nodesOf(system, 'QueueShard')[0].open > 0 &&
      nodesOf(system, 'FileManager')[0].open === 0 &&
      nodesOf(system, 'IOWorker').reduce((sum, { open }) => sum + open, 0) === 1;
    for (let turns = 0; turns < 20 && filled.state === 'pending'; await clock.advance(0))
      turns = isHeld() ? turns + 1 : 0;
    const segments = segmentsOf(sandbox()).length;
    sync.release();
    assert.equal(segments, 2);

    await filling;
    await clock.advance(500);
    await until(() => !nodesOf(system, 'QueueShard')[0].details.unsyncedMs);
    assert.deepEqual(system.dump().diagnosis, []);
    assert.deepEqual(numbersOf(await readAll(queue)), [0, 1, ...numbers]);
  });

  it("do not hold a publisher behind another queue's", async () => {
    const [faulty, clock] = [new FaultyDisk(), new ManualClock()];
    const config = {
      queues: ['stuck', 'busy'],
      spilling: { io_thread_pool: { workers_count: 1 } },
    };
    const system = await sandbox().start(config, { ports: { disk: faulty.disk, clock } });
    const sync = faulty.hold('sync', /stuck.*\.seg$/);
    await fill(system.queue('stuck'), [0], 4);
    await clock.advance(500);
    await sync.reached;
    await fill(system.queue('busy'), [0], 4);
    await clock.advance(2500);
    const filled = watch(fill(system.queue('busy'), range(6), MiB, 1));
    await until(() => filled.state === 'resolved').finally(sync.release);
  });

  it('leave no growing pile of dropped segments behind max_bytes', async () => {
    const retention = { max_bytes: 4 * MiB, overflow: 'drop_oldest' };
    const { queue, faulty, clock } = await started({ retention });
    const remove = faulty.on('sync', /\.seg$/, async (real, file) => {
      await new Promise((resolve) => clock.after(400, resolve));
      return real(file);
    });
    let mostBytes = 0;
    for (const number of range(64)) {
      const stored = watch(fill(queue, [number], MiB));
      // Time passes only while the publisher is held back.
      for (let turns = 1; stored.state === 'pending'; turns++)
        await clock.advance(turns % 50 === 0 ? 400 : 0);
      await clock.advance(20);
      mostBytes = Math.max(mostBytes, totalSize(segmentsOf(sandbox())));
    }
    remove();
    await clock.advance(400);
    assert(mostBytes < 40 * MiB, `${mostBytes} bytes on disk`);
  });
});
