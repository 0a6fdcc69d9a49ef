/** Cases that only one seed of the simulation in hundreds reaches. */
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { crashActor } from '../support/crash.js';
import { FaultyDisk } from '../support/faulty-disk.js';
import { oneQueue, startQueue } from '../support/queues.js';
import { nodesOf, until, useSandbox } from '../support/sandbox.js';

describe('a restart', () => {
  const sandbox = useSandbox();

  it("writes and syncs again what a killed process's sync may have lost", async () => {
    const before = new FaultyDisk();
    const { queue } = await startQueue(sandbox(), {}, {}, { disk: before.disk });
    const held = before.hold('sync', /\.seg$/);
    await queue.publish({ payload: 'unsynced' });
    const copy = join(sandbox().directory, 'copy');
    cpSync(join(sandbox().dataDir, 'queues'), join(copy, 'queues'), { recursive: true });
    held.release();

    const after = new FaultyDisk();
    const calls = [];
    for (const operation of ['write', 'sync']) {
      for (const file of ['head', 'seg']) {
        after.on(operation, new RegExp(`${file}$`), (real, ...args) => {
          calls.push(`${operation} ${file}`);
          return real(...args);
        });
      }
    }
    await sandbox().start(oneQueue({}, { data_dir: copy }), { ports: { disk: after.disk } });
    assert.deepEqual(calls.slice(0, 4), ['write head', 'sync head', 'write seg', 'sync seg']);
  });

  it('of a shard in wal.mode none keeps its groups', async () => {
    const { system, queue } = await startQueue(sandbox(), { wal: { mode: 'none' } });
    await queue.joinGroup('group').poll();
    crashActor(system, nodesOf(system, 'QueueShard')[0].path);
    assert.deepEqual(Object.keys((await queue.stats()).groups), ['group']);
  });

  it('of an IOWorker closes the file that it was opening', async () => {
    const faulty = new FaultyDisk();
    const { system, queue } = await startQueue(sandbox(), {}, {}, { disk: faulty.disk });
    const held = faulty.hold('open', /\.seg$/);
    const published = queue.publish({ payload: 1 }).catch(() => undefined);
    await held.reached;
    let closed = false;
    faulty.on('close', /\.seg$/, (real, descriptor) => ((closed = true), real(descriptor)));
    const opening = () => nodesOf(system, 'IOWorker').find(({ waiting }) => waiting);
    crashActor(system, opening().path);
    await until(() => opening().status === 'restarting');
    held.release();
    await published;
    assert(closed);
  });
});
