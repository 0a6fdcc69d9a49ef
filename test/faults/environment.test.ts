import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { chmodSync, chownSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fill, items, KiB, numbered, numbersOf, oneQueue, range } from '../support/queues.js';
import { readAll, readPayloads } from '../support/reading.js';
import { failure, useSandbox } from '../support/sandbox.js';
import { Program, ROOT } from '../system/program.js';

const NOBODY = 65534;

describe('a file system that is really full', () => {
  const sandbox = useSandbox();

  /** Runs `work` with the data directory on a small tmpfs, where mounting one is permitted. */
  async function onSmallDisk(test, work) {
    const { dataDir } = sandbox();
    mkdirSync(dataDir);
    if (spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=8m', 'tmpfs', dataDir]).status !== 0) {
      test.test.title += ' (skipped: mounting a tmpfs is not permitted)';
      test.skip();
    }
    try {
      await work(dataDir);
    } finally {
      spawnSync('umount', ['--lazy', dataDir]);
    }
  }

  function fillUp(path) {
    assert.throws(() => writeFileSync(path, Buffer.alloc(9000 * KiB)), { code: 'ENOSPC' });
  }

  it('refuses publishes, goes on reading and committing, and resumes after a purge', function () {
    return onSmallDisk(this, async () => {
      let system = await sandbox().start(oneQueue());
      let stored = 0;
      const publishAll = async () => {
        for (; ; stored++) {
          const message = { payload: numbered(stored, 50 * KiB), deduplicationKey: `${stored}` };
          await system.queue('q').publish(message);
        }
      };
      await assert.rejects(publishAll(), failure('NO_SPACE'));
      let committed = 0;
      for await (const batch of system.queue('q').joinGroup('group')) {
        await batch.commit();
        if ((committed += batch.messages.length) === stored) break;
      }
      await system.close();

      system = await sandbox().start(oneQueue());
      const queue = system.queue('q');
      assert.deepEqual(numbersOf(await readAll(queue)), range(stored));
      assert.equal((await queue.stats()).groups.group.lag, 0);
      await queue.purge();
      await fill(queue, range(40), 50 * KiB);
      await system.close();
    });
  });

  it('starts on a disk that others have filled, and resumes when they free it', function () {
    return onSmallDisk(this, async (dataDir) => {
      const first = await sandbox().start(oneQueue());
      await first.queue('q').publishBatch(items(['a', 'b']));
      await first.close();
      rmSync(join(dataDir, 'index'), { recursive: true });
      fillUp(join(dataDir, 'filler'));

      const system = await sandbox().start(oneQueue());
      const queue = system.queue('q');
      assert.deepEqual(await readPayloads(queue), ['a', 'b']);
      await assert.rejects(fill(queue, range(100), 50 * KiB), failure('NO_SPACE'));
      rmSync(join(dataDir, 'filler'));
      await queue.publish({ payload: 'c' });
      await system.close();
    });
  });
});

describe('a process with few rights', () => {
  const sandbox = useSandbox();

  function runWithDescriptors(limit, config, source) {
    const program = `import { start } from 'spillway'; const config = ${JSON.stringify(config)};`;
    const node = [process.execPath, '--input-type=module', '--eval', program + source];
    const script = `ulimit -n ${limit} && exec "$@"`;
    const options = { cwd: ROOT, encoding: 'utf8', timeout: 50_000 };
    const { status, stdout, stderr } = spawnSync('sh', ['-c', script, 'sh', ...node], options);
    assert.equal(status, 0, stderr);
    return stdout.trim();
  }

  it('serves 100 queues within 256 descriptors, and outlasts a host that takes them all', async () => {
    const queues = range(100).map((number) => ({ name: `q${number}`, poll_batch_timeout: 0 }));
    const source = `
      import { closeSync, openSync } from 'node:fs';
      const system = await start(config);
      const publishAll = (payload) =>
        Promise.allSettled(config.queues.map(({ name }) => system.queue(name).publish({ payload })));
      const taken = [];
      const rounds = [await publishAll(0)];
      try { for (;;) taken.push(openSync('/dev/null')); } catch {}
      rounds.push(await publishAll(1));
      taken.forEach((descriptor) => closeSync(descriptor));
      rounds.push(await publishAll(2));
      await system.close();
      console.log(JSON.stringify(rounds.map((all) => all.map((one) => one.reason?.code ?? 'stored'))));`;
    const rounds = JSON.parse(runWithDescriptors(256, sandbox().config({ queues }), source));
    assert.deepEqual(new Set([...rounds[0], ...rounds[2]]), new Set(['stored']));

    const system = await sandbox().start({ queues });
    for (const [number, { name }] of queues.entries()) {
      const outcome = rounds[1][number];
      const payloads = await readPayloads(system.queue(name));
      if (outcome === 'OUTCOME_UNKNOWN') assert.deepEqual([payloads[0], payloads.at(-1)], [0, 2]);
      else assert.deepEqual(payloads, { stored: [0, 1, 2], IO_ERROR: [0, 2] }[outcome]);
    }
  });

  it('names a read-only directory, and leaves nothing in it', async () => {
    const { directory, dataDir, spillRoot } = sandbox();
    const asRoot = process.getuid() === 0;
    for (const path of [dataDir, spillRoot]) mkdirSync(path, { mode: 0o500 });
    if (asRoot) for (const path of [directory, dataDir, spillRoot]) chownSync(path, NOBODY, NOBODY);
    // The first start loads the library's lazy parts, which the other user may not be able to read.
    const source = `
      await (await start({ ...config, data_dir: config.data_dir + '-writable' })).close();
      ${asRoot ? `process.setuid(${NOBODY});` : ''}
      const report = ({ code, message }) => console.log(code, message);
      await start(config).catch(report);
      const spiller = await start({ spilling: config.spilling });
      await spiller.spill.open('store').put(1, Buffer.of(1)).catch(report);
      await spiller.close();`;
    const { status, stdout, stderr } = await Program.of(sandbox().config(oneQueue()), source).ended;
    assert.equal(status, 0, stderr);
    assert.match(stdout, /^IO_ERROR .*data_dir.*EACCES.*\nIO_ERROR .*spilling\.root.*EACCES/);
    for (const path of [dataDir, spillRoot]) {
      assert.deepEqual(readdirSync(path), []);
      chmodSync(path, 0o700);
    }
  });
});
