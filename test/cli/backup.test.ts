import assert from 'node:assert/strict';
import { join } from 'node:path';
import { UNFINISHED_BACKUP } from '../../system/data-directory.js';
import { assertFailed, useCommands } from './support.js';

describe('spillway backup', () => {
  const cli = useCommands();

  it('says that its target is a file, or below one', async () => {
    await cli.start();
    assertFailed(await cli.run(['backup', cli.write('file', 'x')]), 1, /file is a file\./);
    assertFailed(await cli.run(['backup', 'file/copy']), 1, /copy is below a file\./);
  });

  it('copies a running or an idle directory to one that verifies and opens', async () => {
    const system = await cli.start();
    await system.queue('q').publish({ payload: 'kept' });
    await cli.output(['backup', 'first']);
    assertFailed(await cli.run(['backup', 'first']), 1, /INVALID_REQUEST/);
    const config = ['-c', cli.configure({ queues: ['q'] })];
    await cli.output(['backup', 'second', '-d', 'first', ...config]);
    assert.match(await cli.output(['verify', 'second']), /No damage .* 1 message checked/);
    assert.equal(
      await cli.output(['tail', 'q', '--no-follow', '--payloads', '-d', 'second', ...config]),
      'kept\n',
    );

    cli.write(join('second', UNFINISHED_BACKUP), '');
    assertFailed(
      await cli.run(['verify', 'second', '--salvage']),
      5,
      /backup that was interrupted/,
    );
  });
});
