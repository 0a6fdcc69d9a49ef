import assert from 'node:assert/strict';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { lockDirectory } from '../../system/adapters/directory-lock.js';
import { failure, useSandbox } from '../support/sandbox.js';
import { Program } from './program.js';

describe('the lock on a data directory', () => {
  const sandbox = useSandbox();

  it('holds while its process is frozen, and dies with it', async () => {
    const config = { queues: ['q'] };
    const source = `await start(config); console.log('started'); process.stdin.resume();`;
    const owner = Program.of(sandbox().config(config), source);
    try {
      await owner.nextLine();
      owner.child.kill('SIGSTOP');
      await assert.rejects(sandbox().start(config), failure('DATA_DIR_LOCKED'));
    } finally {
      owner.child.kill('SIGKILL');
    }
    await owner.ended;
    await sandbox().start(config);
  });

  it('never has two owners, also on a path too long for a socket', async () => {
    const directory = join(sandbox().directory, 'д'.repeat(100));
    mkdirSync(directory);
    const race = await Promise.all([1, 2, 3, 4].map(() => lockDirectory(directory)));
    const owners = [...race, await lockDirectory(directory)].filter(Boolean);
    assert.equal(owners.length, 1);
    await owners[0].release();
    assert.deepEqual(readdirSync(directory), []);
  });
});
