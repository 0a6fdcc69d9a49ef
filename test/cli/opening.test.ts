import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { assertFailed, payloads, useCommands } from './support.js';

const LOOKS = [['stats'], ['groups'], ['tail', 'q', '--from', 'start', '-n', '1'], ['backup', 'b']];

describe('a command where nothing runs', () => {
  const cli = useCommands();
  const catalogPath = () => join(cli.dataDir(), 'catalog.json');

  it('drops nothing and leaves the catalog alone when it only looks, or names no queue', async () => {
    const retentions = {
      q: { max_age: '1ms' },
      sized: { max_bytes: 1024, overflow: 'drop_oldest' },
      full: { max_bytes: 1024 },
      consumed: { consumed: true, min_age: 0 },
    };
    const names = Object.keys(retentions);
    const config = {
      queues: names.map((name) => ({ name, disabled_filters_by: ['routing_key'] })),
    };
    const sent = ['a', 'b', 'c'].map((letter) => letter.repeat(1000));
    const system = await cli.start(config);
    for (const name of names) {
      await system.queue(name).publishBatch(sent.map((payload) => ({ payload })));
      await using member = system.queue(name).joinGroup('g', { minBatch: 1 });
      await (await member.poll()).commit();
    }
    await system.close();
    const catalog = readFileSync(catalogPath(), 'utf8');
    const queues = names.map((name) => ({ name, retention: retentions[name] }));
    cli.configure({ queues: ['added', ...queues] });
    for (const args of LOOKS) await cli.output([...args, '-c', 'app.yml']);
    for (const args of [
      ['publish', 'typo', 'x'],
      ['groups', 'delete', 'typo', 'g'],
    ])
      assertFailed(await cli.run([...args, '-c', 'app.yml']), 1, /no queue "typo"/);
    assert.equal(readFileSync(catalogPath(), 'utf8'), catalog);
    for (const dataDir of [cli.dataDir(), join(cli.sandbox().directory, 'b')]) {
      const after = await cli.start({ ...config, data_dir: dataDir });
      for (const name of names) assert.deepEqual(await payloads(after, name), sent);
      await after.close();
    }

    cli.configure({ queues: ['added'] });
    assertFailed(await cli.run(['stats', '-c', 'app.yml']), 3, /none of the configured queues/);
    rmSync(catalogPath());
    assertFailed(await cli.run(['stats', '-c', 'app.yml']), 4, /has no catalog.json/);
  });

  it('does not print the value of an unknown option, which may be a password', async () => {
    const result = await cli.run(['stats', '--password=hunter2']);
    assertFailed(result, 2, /'--password'[^]*SPILLWAY_PASSWORD/);
    assert.doesNotMatch(result.stderr, /hunter2/);
  });

  it('creates a data directory only to publish, in an empty place, and says so', async () => {
    const config = ['-c', cli.configure({ queues: ['q'] })];
    mkdirSync(cli.dataDir());
    for (const args of [...LOOKS, ['groups', 'delete', 'q', 'g']]) {
      assertFailed(await cli.run([...args, ...config]), 4, /There is no data directory/);
    }
    assert.deepEqual(readdirSync(cli.dataDir()), []);

    const publish = ['publish', 'q', 'x', '-q', ...config];
    const project = join(cli.sandbox().directory, 'project');
    mkdirSync(join(project, 'queues'), { recursive: true });
    assertFailed(await cli.run([...publish, '-d', project]), 4, /not a data directory, and is not/);
    assert.deepEqual(readdirSync(project), ['queues']);
    assert.match((await cli.run(publish)).stderr, /^Created a data directory at \S+-data\.\n$/);
    assert.deepEqual(await cli.run(publish), { status: 0, stdout: '', stderr: '' });
  });
});
