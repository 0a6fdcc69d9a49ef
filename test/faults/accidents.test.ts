import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import {
  closeSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { ManualClock } from '../support/manual-clock.js';
import { fill, KiB, numbersOf, oneQueue, range } from '../support/queues.js';
import { segmentsOf, startQueue } from '../support/queues.js';
import { readAll } from '../support/reading.js';
import { failure, filesUnder, until, useSandbox } from '../support/sandbox.js';

describe('an accident under a running system (in one process)', () => {
  const sandbox = useSandbox();
  const at = (...names) => join(sandbox().directory, ...names);
  const copy = (from, to) => execFileSync('cp', ['-a', at(from), at(to)]);
  const noticed = (system) =>
    until(() => /deleted, moved or replaced/.test(system.dump().diagnosis.join()), { pauseMs: 10 });
  const refusal = (error) => ['IO_ERROR', 'OUTCOME_UNKNOWN'].includes(error.code);

  async function numbersIn(name) {
    const system = await sandbox().start(oneQueue({}, { data_dir: at(name) }));
    return numbersOf(await readAll(system.queue('q')));
  }

  for (const [what, accident] of Object.entries({
    'is deleted': () => rmSync(at('data'), { recursive: true }),
    'is moved': () => renameSync(at('data'), at('old')),
    'loses its lock': () =>
      rmSync(
        at(
          'data',
          readdirSync(at('data')).find((name) => name.startsWith('lock-')),
        ),
      ),
  })) {
    it(`stops storing, and says why, when its directory ${what}`, async () => {
      const { system, queue } = await startQueue(sandbox(), {}, { listen: 0 });
      await fill(queue, range(20), 4, 1);
      accident();
      await noticed(system);
      await assert.rejects(fill(queue, [20], 4), refusal);
      await assert.rejects(fill(queue, [21], 4), failure('IO_ERROR', /deleted, moved or replaced/));
      assert.equal((await fetch(`${system.url}/healthz`)).status, 503);
      await system.close();
    });
  }

  it('leaves both the original and a copy in its place whole, even before it has noticed', async () => {
    const { system, queue } = await startQueue(sandbox());
    await fill(queue, range(4), 64 * KiB);
    renameSync(at('data'), at('old'));
    copy('old', 'data');
    const untouched = () => filesUnder(at('data'));
    const before = untouched();
    let count = 4;
    await assert.rejects(async () => {
      for (; count < 100; count++) await fill(queue, [count], 64 * KiB);
    }, refusal);
    await assert.rejects(system.deleteQueue('q'), failure('IO_ERROR'));
    await system.close();
    assert.deepEqual(untouched(), before);
    assert.deepEqual([await numbersIn('data'), await numbersIn('old')], [range(4), range(count)]);
  });

  for (const mode of ['write', 'fsync', 'none']) {
    it(`closes at once after its directory is deleted, under ${mode}`, async () => {
      const { system, queue } = await startQueue(sandbox(), { wal: { mode } });
      await fill(queue, [0], 4);
      rmSync(at('data'), { recursive: true });
      await system.close();
    });
  }

  it("notices while the host's work fills the thread pool", async () => {
    const { system, queue } = await startQueue(sandbox());
    await fill(queue, range(50), 4, 1);
    execFileSync('mkfifo', [at('pipe')]);
    const blocked = range(4).map(() => open(at('pipe')));
    renameSync(at('data'), at('old'));
    const publishing = until(() => fill(queue, [0], 4).then(() => false, refusal), { pauseMs: 10 });
    await noticed(system).finally(() => closeSync(openSync(at('pipe'), 'w')));
    for (const file of await Promise.all(blocked)) await file.close();
    await publishing;
  });

  it('goes on once its directory is back', async () => {
    const { system, queue } = await startQueue(sandbox());
    await fill(queue, [0], 4);
    renameSync(at('data'), at('old'));
    await noticed(system);
    await assert.rejects(fill(queue, [1], 4), refusal);
    renameSync(at('old'), at('data'));
    await until(() => fill(queue, [2], 4).catch(() => false), { pauseMs: 10 });
    await system.close();
    assert.deepEqual(await numbersIn('data'), [0, 2]);
  });

  it('stays in its directory when a link on the way there is pointed elsewhere', async () => {
    mkdirSync(at('first'));
    symlinkSync('first', at('current'));
    const { system, queue } = await startQueue(sandbox(), {}, { data_dir: at('current', 'data') });
    await fill(queue, range(4), 64 * KiB);
    copy('first', 'second');
    rmSync(at('current'));
    symlinkSync('second', at('current'));
    await fill(queue, range(60, 4), 64 * KiB, 4);
    await system.reload();
    const warning = sandbox().logs.find(({ message }) => /leads to another/.test(message));
    assert.deepEqual([warning.open, warning.next], [at('first', 'data'), at('second', 'data')]);
    await system.close();
    assert.deepEqual(await numbersIn('first/data'), range(64));
    assert.deepEqual(await numbersIn('second/data'), range(4));
  });

  it('stops storing in a segment that was deleted', async () => {
    const { queue } = await startQueue(sandbox(), { wal: { mode: 'fsync' } });
    await fill(queue, [0], 4);
    rmSync(segmentsOf(sandbox())[0].path);
    await until(() => fill(queue, [1], 4).then(() => false, refusal), { pauseMs: 10 });
    await assert.rejects(fill(queue, [2], 4), failure('IO_ERROR', /has been deleted/));
  });

  it('needs no restart when its index is deleted', async () => {
    const { system, queue } = await startQueue(sandbox());
    rmSync(at('data', 'index'), { recursive: true });
    await queue.publish({ payload: 0, deduplicationKey: 'once' });
    await system.close();
    assert.deepEqual(sandbox().logs, []);
    const again = (await startQueue(sandbox())).queue.publish({
      payload: 0,
      deduplicationKey: 'once',
    });
    await assert.rejects(again, failure('DUPLICATE'));
  });

  it('says that a clock which was ahead has left its timestamps in the future', async () => {
    const clock = new ManualClock();
    const { system, queue } = await startQueue(sandbox(), {}, {}, { clock });
    clock.step(7_200_000);
    await fill(queue, [0], 4);
    clock.step(-7_200_000);
    assert.match(system.dump().diagnosis.join(), /core-1\/q has timestamps 2 h ahead of the clock/);
    clock.step(7_200_000);
    assert.deepEqual(system.dump().diagnosis, []);
  });
});
