import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FaultyDisk } from '../support/faulty-disk.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, filesUnder, useSandbox } from '../support/sandbox.js';

const queues = (...names) => names.map((name) => ({ name, poll_batch_timeout: 0 }));
const segmentsIn = (directory) => filesUnder(directory).filter(({ path }) => path.endsWith('.seg'));

describe('a backup', () => {
  const sandbox = useSandbox();
  const target = (name = 'backup') => join(sandbox().directory, name);
  const restore = (names, name) => sandbox().start({ data_dir: target(name), queues: names });

  async function startFaulty() {
    const faulty = new FaultyDisk();
    const system = await sandbox().start({ queues: queues('q') }, { ports: { disk: faulty.disk } });
    await system.queue('q').publish({ payload: 'first' });
    return { faulty, system, queue: system.queue('q') };
  }

  it('holds messages, keys, commits and queues that are not configured', async () => {
    const system = await sandbox().start({ queues: queues('q', 'idle') });
    await system.queue('idle').publish({ payload: 'kept' });
    await system.reload(sandbox().config({ queues: queues('q') }));
    const queue = system.queue('q');
    await queue.publish({ payload: 'first', deduplicationKey: 'key' });
    const member = queue.joinGroup('group');
    for await (const batch of member) {
      await batch.commit();
      break;
    }
    await queue.publish({ payload: 'second' });
    await system.backup(target());
    await queue.publish({ payload: 'later' });
    const { cursor } = await queue.subscribe().poll();

    const copy = await restore(queues('q', 'idle'));
    const copied = copy.queue('q');
    assert.deepEqual(await readAll(copied), (await readAll(queue)).slice(0, 2));
    assert.deepEqual(await readPayloads(copy.queue('idle')), ['kept']);
    assert.equal((await copied.stats()).groups.group.lag, 1);
    await assert.rejects(
      copied.publish({ payload: 0, deduplicationKey: 'key' }),
      failure('DUPLICATE'),
    );
    await copied.publish({ payload: 'new' });
    assert.deepEqual(await readPayloads(copied, { from: cursor }), ['new']);
  });

  it('keeps its files from a purge, and lets them go afterwards', async () => {
    const { faulty, system, queue } = await startFaulty();
    const [segment] = segmentsIn(sandbox().dataDir);
    const held = faulty.hold('create', /backup.*\.seg$/);
    const backup = system.backup(target());
    await held.reached;
    await queue.purge();
    held.release();
    await backup;
    assert(!segmentsIn(sandbox().dataDir).some(({ path }) => path === segment.path));
    assert.deepEqual(await readPayloads((await restore(queues('q'))).queue('q')), ['first']);
  });

  it('cannot be started on if it was interrupted', async () => {
    const { faulty, system } = await startFaulty();
    const held = faulty.hold('create', /backup.*head$/);
    const backup = system.backup(target());
    await held.reached;
    cpSync(target(), target('part'), { recursive: true, filter: (path) => !/lock/.test(path) });
    held.release();
    await backup;
    await assert.rejects(restore(queues('q'), 'part'), failure('CORRUPT', /interrupted/));
  });

  it('empties its target when it fails, so that it can be tried again', async () => {
    const { faulty, system } = await startFaulty();
    const heal = faulty.fail('write', /backup/, 'ENOSPC');
    await assert.rejects(system.backup(target()), failure('NO_SPACE'));
    assert.deepEqual(readdirSync(target()), []);
    heal();
    await system.backup(target());
  });

  it('refuses a target within data_dir, whichever of the two is named through a link', async () => {
    const { dataDir } = sandbox();
    mkdirSync(dataDir);
    symlinkSync(dataDir, target('link'));
    for (const [source, other] of [
      [dataDir, target('link')],
      [target('link'), dataDir],
    ]) {
      await using system = await sandbox().start({ data_dir: source, queues: ['q'] });
      const within = failure('INVALID_REQUEST', /within data_dir/);
      await assert.rejects(system.backup(join(other, 'new', 'copy')), within);
    }
    assert(!readdirSync(dataDir).includes('new'));
  });

  it('refuses a target that is in use, a system with no queues, and a closed one', async () => {
    const { system } = await startFaulty();
    const { dataDir } = sandbox();
    mkdirSync(target());
    writeFileSync(join(target(), 'notes'), '');
    for (const directory of [target(), dataDir, join(dataDir, '..copy'), '', undefined]) {
      await assert.rejects(system.backup(directory), failure('INVALID_REQUEST'));
    }
    assert.deepEqual(readdirSync(target()), ['notes']);
    const spiller = await sandbox().start();
    await assert.rejects(spiller.backup(target('new')), failure('INVALID_REQUEST', /no queues/));
    await system.close();
    await assert.rejects(system.backup(target('new')), failure('CLOSED'));
  });
});
