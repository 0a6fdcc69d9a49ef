import assert from 'node:assert/strict';
import promises from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { systemDisk } from '../../system/adapters/disk.js';
import { useSandbox } from '../support/sandbox.js';

describe('the real disk', () => {
  const sandbox = useSandbox();

  it('syncs the parent of every directory that it makes', async () => {
    const { directory } = sandbox();
    const { open } = promises;
    const synced = [];
    promises.open = (path, flags) => (synced.push(path), open(path, flags));
    syncBuiltinESMExports();
    try {
      await systemDisk.makeDirectory(join(directory, 'a/b/c'));
    } finally {
      promises.open = open;
      syncBuiltinESMExports();
    }
    assert.deepEqual(synced, [join(directory, 'a/b'), join(directory, 'a'), directory]);
  });
});
