import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chownSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { useChildren } from '../support/child.js';
import { failure, useSandbox } from '../support/sandbox.js';

const OWNER = new URL('children/owner.js', import.meta.url);
const NOBODY = 65534;

describe('the lock on a data directory', () => {
  const sandbox = useSandbox();
  const spawn = useChildren();

  for (const [what, name] of Object.entries({ short: 'data', long: 'д'.repeat(100) })) {
    const configure = () =>
      sandbox().config({ queues: ['q'], data_dir: join(sandbox().directory, name) });

    it(`keeps a second start in this process out until close, on a ${what} path`, async () => {
      const config = configure();
      const owner = await sandbox().start(config);
      const link = join(sandbox().directory, 'link');
      symlinkSync(config.data_dir, link);
      for (const data_dir of [config.data_dir, link]) {
        await assert.rejects(sandbox().start({ ...config, data_dir }), failure('DATA_DIR_LOCKED'));
      }
      await owner.queue('q').publish({ payload: 1 });
      await owner.close();
      assert.equal((await (await sandbox().start(config)).queue('q').stats()).messages, 1);
    });

    it(`goes to one of two racing processes, and dies with it, on a ${what} path`, async () => {
      const config = configure();
      const racers = [spawn(OWNER, config), spawn(OWNER, config)];
      await Promise.all(racers.map((racer) => racer.line(1)));
      for (const racer of racers) racer.send('go');
      const outcomes = await Promise.all(racers.map((racer) => racer.line(2)));
      assert.deepEqual(outcomes.toSorted(), ['DATA_DIR_LOCKED', 'owner']);

      await racers[outcomes.indexOf('owner')].kill();
      await (await sandbox().start(config)).close();
      assert(!readdirSync(config.data_dir).some((file) => file.startsWith('lock-')));
    });
  }

  it('is not had by deleting it under its owner', async () => {
    const config = { data_dir: join(sandbox().directory, 'data'), queues: ['q'] };
    const owner = spawn(OWNER, config);
    await owner.line(1);
    owner.send('go');
    await owner.line(2);
    const lock = readdirSync(config.data_dir).find((file) => file.startsWith('lock-'));
    rmSync(join(config.data_dir, lock));
    await assert.rejects(sandbox().start(config), failure('DATA_DIR_LOCKED', /lock is gone/));
    await owner.kill();
    await sandbox().start(config);
  });

  it("is not given to root in another user's directory", async function () {
    if (process.geteuid() !== 0) this.skip();
    const { dataDir } = sandbox();
    await (await sandbox().start({ queues: ['q'] })).close();
    execFileSync('chown', ['-R', `${NOBODY}`, dataDir]);
    const start = sandbox().start({ queues: ['q', 'new'] });
    await assert.rejects(start, failure('FORBIDDEN', /sudo -u '#65534'/));
    assert.equal(execFileSync('find', [dataDir, '-user', 'root']).toString(), '');
  });

  it("names another user's lock, which cannot be probed", async function () {
    if (process.geteuid() !== 0) this.skip();
    const { directory, dataDir } = sandbox();
    await sandbox().start({ queues: ['q'] });
    for (const path of [directory, dataDir]) chownSync(path, NOBODY, NOBODY);
    process.seteuid(NOBODY);
    await assert
      .rejects(
        sandbox().start({ queues: ['q'] }),
        failure('DATA_DIR_LOCKED', /lock-\w+ is another user's lock.* delete the file/),
      )
      .finally(() => process.seteuid(0));
  });
});
