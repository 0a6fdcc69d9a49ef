import assert from 'node:assert/strict';
import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FaultyDisk } from '../support/faulty-disk.js';
import { THREE_SHARDS } from '../support/queues.js';
import { assertFailed, payloads, useCommands } from './support.js';

describe('spillway purge and delete', () => {
  const cli = useCommands();

  async function filled() {
    const system = await cli.start({ queues: ['q', 'other'] });
    for (const name of ['q', 'other']) await system.queue(name).publish({ payload: name });
    await using member = system.queue('q').joinGroup('billing', { minBatch: 1 });
    await member[Symbol.asyncIterator]().next();
    return system;
  }

  it('change nothing without --yes, or for a name that is mistyped', async () => {
    const system = await filled();
    for (const command of ['purge', 'delete']) {
      assertFailed(await cli.run([command, 'q']), 2, /for good\.\nAdd --yes/);
      assertFailed(await cli.run([command, 'Q', '--yes']), 1, /UNKNOWN_QUEUE/);
    }
    assert.deepEqual(await payloads(system), ['q']);
  });

  it("purge drops one queue's messages and keeps its groups, whether or not a program runs", async () => {
    const system = await filled();
    await cli.output(['purge', 'q', '--yes']);
    const { messages, groups } = await system.queue('q').stats();
    assert.deepEqual([messages, Object.keys(groups)], [0, ['billing']]);
    assert(cli.sandbox().logs.some(({ change, queue }) => change === 'purge' && queue === 'q'));
    assert.deepEqual(await payloads(system, 'other'), ['other']);
    await system.close();
    await cli.output(['purge', 'other', '--yes', '-c', cli.configure({ queues: ['other'] })]);
    assert.deepEqual(await payloads(await cli.start({ queues: ['other'] }), 'other'), []);
  });

  it('say that a signal calls nothing off, and finish', async () => {
    const faulty = new FaultyDisk();
    const config = { data_dir: cli.dataDir(), queues: ['q'] };
    await cli.sandbox().start(config, { ports: { disk: faulty.disk } });
    const held = faulty.hold('rename', /queues.q/);
    const command = cli.launch(['delete', 'q', '--yes']);
    await held.reached;
    command.child.kill('SIGHUP');
    await command.printed(/cannot be called off/, 'stderr');
    held.release();
    assert.match((await command.ended).stdout, /^Deleted/);
  });

  async function cutDeletionShort() {
    await (await filled()).close();
    const path = join(cli.dataDir(), 'catalog.json');
    writeFileSync(path, readFileSync(path, 'utf8').replace('"started":true', '"started":false'));
    renameSync(join(cli.dataDir(), 'queues/q'), join(cli.dataDir(), 'deleted'));
  }

  it('take a deletion that was cut short for no damage', async () => {
    await cutDeletionShort();
    assert.match(await cli.output(['verify']), /No damage .* 1 message checked/);
    const config = cli.configure({ queues: ['q', 'other'] });
    assert.match(await cli.output(['stats', '-c', config]), /^QUEUE.*\nother .*\n$/);
  });

  it('let check and a start both forget the options of such a queue', async () => {
    await cutDeletionShort();
    const config = { queues: [{ name: 'q', disabled_filters_by: ['routing_key'] }] };
    await cli.output(['check', cli.configure(config)]);
    assert.equal((await (await cli.start(config)).queue('q').stats()).messages, 0);
  });

  it('delete takes a queue from a running program, and says that it will come back empty', async () => {
    const system = await filled();
    const handle = system.queue('q');
    assert.match(await cli.output(['delete', 'q', '--yes']), /still configured/);
    await assert.rejects(handle.publish({ payload: 'late' }), { code: 'UNKNOWN_QUEUE' });
    await system.reload();
    const { messages, groups } = await system.queue('q').stats();
    assert.deepEqual([messages, Object.keys(groups)], [0, []]);
    assert.deepEqual(await payloads(system, 'other'), ['other']);
  });

  it('delete takes every queue, also under the next layout, and a start names a retired one', async () => {
    await (await filled()).close();
    await (await cli.start({ queues: ['other'] })).close();
    assert(cli.sandbox().logs.some(({ message }) => /not configured: "q"\./.test(message)));
    const next = { queues: ['q', 'other'], sharding: THREE_SHARDS };
    const config = ['-c', cli.configure(next)];
    for (const name of ['q', 'other']) await cli.output(['delete', name, '--yes', ...config]);
    assert.deepEqual(readdirSync(join(cli.dataDir(), 'queues')), []);
    await cli.start(next);
  });

  it('delete takes a queue that is no longer configured, or is damaged, where nothing runs', async () => {
    await (await filled()).close();
    const queues = join(cli.dataDir(), 'queues');
    const config = ['-c', cli.configure({ queues: ['other'] })];
    await cli.output(['delete', 'q', '--yes', ...config]);
    assert.deepEqual(readdirSync(queues), ['other']);
    assertFailed(await cli.run(['delete', 'q', '--yes', ...config]), 1, /data of "other"/);
    assertFailed(await cli.run(['delete', 'q', '--url', 'http://a']), 2, /on that machine/);

    rmSync(join(queues, 'other', 'core-1'), { recursive: true });
    await cli.output(['delete', 'other', '--yes', ...config]);
    assert.deepEqual(await payloads(await cli.start({ queues: ['other'] }), 'other'), []);
  });
});
