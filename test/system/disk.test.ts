import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { systemDisk } from '../../system/adapters/disk.js';
import { useSandbox } from '../support/sandbox.js';

describe('the real disk', () => {
  const sandbox = useSandbox();

  it('syncs the parent of every directory that it makes', async () => {
    const { directory } = sandbox();
    const { fsync } = fs;
    const synced = [];
    fs.fsync = (file, done) => (synced.push(fs.fstatSync(file).ino), fsync(file, done));
    try {
      await systemDisk.makeDirectory(join(directory, 'a/b/c'));
    } finally {
      fs.fsync = fsync;
    }
    assert.deepEqual(
      synced,
      ['a/b', 'a', ''].map((name) => fs.statSync(join(directory, name)).ino),
    );
  });
});
