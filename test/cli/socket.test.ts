import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { WebSocket } from 'ws';
import { MAX_CONNECTION_REQUESTS } from '../../protocols/limits.js';
import { decodeValue, encodeValue } from '../../protocols/values.js';
import { isLockName } from '../../system/adapters/directory-lock.js';
import { SUBPROTOCOL } from '../../system/net/socket/events.js';
import { nodesOf, until } from '../support/sandbox.js';
import { Program } from '../system/program.js';
import { assertFailed, useCommands } from './support.js';

describe('the local socket', () => {
  const cli = useCommands();
  const socketPath = () => join(cli.dataDir(), readdirSync(cli.dataDir()).find(isLockName));
  const connect = async (protocol = SUBPROTOCOL) => {
    const peer = new WebSocket(`ws+unix:${socketPath()}`, protocol);
    await once(peer, 'open');
    return peer;
  };
  const ask = async (peer, event) => {
    peer.send(encodeValue(event));
    return decodeValue((await once(peer, 'message'))[0]);
  };
  const program = (source) =>
    Program.of(cli.sandbox().config({ data_dir: cli.dataDir(), queues: ['q'] }), source);

  it("is its owner's alone, whatever the umask", async () => {
    const umask = process.umask(0);
    await cli.start().finally(() => process.umask(umask));
    assert.equal(statSync(socketPath()).mode & 0o777, 0o600);
  });

  it('is reached in a directory whose path is too long for a socket', async () => {
    const dataDir = join(cli.sandbox().directory, 'long'.repeat(40));
    await cli.start({ data_dir: dataDir, queues: ['q'] });
    assert.match(await cli.output(['stats', '-d', dataDir]), /^q /m);
  });

  it('checks events with validation off, and closes only the connection of a broken frame', async () => {
    await cli.start({ queues: ['q'], features: { validation_enabled: false } });
    await assert.rejects(connect('spillway.v0'), /426/);
    const [good, bad] = [await connect(), await connect()];
    for (const message of [{ payload: 'x', extra: 1 }, { payload: { value: Buffer.of(0x92) } }]) {
      const event = {
        type: 'publish',
        queue: 'q',
        batches: [{ messages: [message] }],
        requestId: 'a',
      };
      const { requestId, error } = await ask(good, event);
      assert.deepEqual([requestId, error.code], ['a', 'INVALID_REQUEST']);
    }
    bad.send('not an event');
    assert.equal((await once(bad, 'close'))[0], 1007);
    assert.equal((await ask(good, { type: 'stats', queue: 'q', requestId: 1 })).messages, 0);
  });

  it("takes a bounded number of one connection's requests at a time, and answers all", async () => {
    const system = await cli.start();
    const peer = await connect();
    const replies = new Set();
    peer.on('message', (frame) => replies.add(decodeValue(frame).requestId));
    for (let requestId = 0; requestId < 100; requestId++) {
      peer.send(encodeValue({ type: 'poll', queue: 'q', wait: true, minBatch: 1, requestId }));
    }
    const polls = () => nodesOf(system, 'Router')[0].details.polls;
    await until(() => polls() >= MAX_CONNECTION_REQUESTS);
    await ask(await connect(), { type: 'dump', requestId: 1 });
    assert.equal(polls(), MAX_CONNECTION_REQUESTS);
    await system.queue('q').publish({ payload: 'x' });
    await until(() => replies.size === 100);
  });

  it('loads no WebSocket code for a probe of the lock, and keeps no program alive', async () => {
    const host = program(
      `import { once } from 'node:events';
       import { createRequire } from 'node:module';
       const sw = await start(config);
       await sw.queue('q').publish({ payload: 'hello' });
       await start(config).catch(() => {});
       console.log(Object.keys(createRequire(process.cwd() + '/').cache).some((path) => path.includes('/ws/')));
       await once(process.stdin.resume(), 'end');`,
    );
    assert.equal(await host.nextLine(), 'false');
    const tail = cli.launch(['tail', 'q', '--from', 'start']);
    await tail.printed(/hello/);
    host.child.stdin.end();
    assert.deepEqual(await host.ended, { status: 0, stdout: 'false\n', stderr: '' });
    assertFailed(await tail.ended, 4, /The program has ended/);
    assertFailed(await cli.run(['dump']), 4, /Nothing runs in/);
  });
});
