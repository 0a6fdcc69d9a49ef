import assert from 'node:assert/strict';
import { RETRY_TIMEOUT_MS } from '../../protocols/limits.js';
import { Proxy } from '../net/proxy.js';
import { until } from '../support/sandbox.js';
import { payloads, useCommands } from './support.js';

/** In a command that starts with it, a request's wait for a connection passes at once. */
const HURRIED = `
  const [setTimer, now] = [setTimeout, performance.now.bind(performance)];
  let skippedMs = 0;
  performance.now = () => now() + skippedMs;
  globalThis.setTimeout = (run, ms, ...rest) =>
    Math.abs(ms - ${RETRY_TIMEOUT_MS}) < 1000
      ? setTimer(() => { skippedMs += ms; console.error('Waited.'); run(); }, 1)
      : setTimer(run, ms, ...rest);`;

describe('a command whose server is away', () => {
  const cli = useCommands();
  let system, proxy;
  beforeEach(async () => {
    system = await cli.start({ queues: ['q'], listen: 0 });
    proxy = await Proxy.to(system.url);
  });
  afterEach(() => proxy.close());
  const launch = (args, options) => cli.launch([...args, '--url', proxy.url], options);

  async function following(preload = '') {
    const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(preload)}` };
    await system.queue('q').publish({ payload: 'before' });
    const tail = launch(['tail', 'q', '--from', 'start', '--payloads'], { env });
    await tail.printed(/before/);
    return tail;
  }

  it('says so, and follows on past the time that a request waits', async () => {
    const tail = await following(HURRIED);
    proxy.refusing = true;
    proxy.cut();
    await tail.printed(/warning: .*Connecting again\.\nWaited\.\nWaited\./, 'stderr');
    await system.queue('q').publish({ payload: 'after' });
    proxy.refusing = false;
    await tail.printed(/^before\nafter\n$/);
  });

  it('ends a trace, which no later connection could go on with', async () => {
    const trace = launch(['trace']);
    await until(async () => (await system.queue('q').publish({ payload: 1 })) && trace.stdout);
    proxy.cut();
    const { status, stderr } = await trace.ended;
    assert.equal(status, 4, stderr);
  });

  it('ends at a signal if it only reads, with no wait for a warning of silence', async () => {
    const tail = await following();
    proxy.holding = { requests: true, replies: true };
    assert.deepEqual(await tail.stop('SIGINT'), { status: 0, stdout: 'before\n', stderr: '' });
  });

  it('says which lines an interrupted publish waits for, and sends no more', async () => {
    const command = launch(['publish', 'q', '--ids']);
    command.child.stdin.write('a\n');
    await command.printed(/:1\n/);
    proxy.holding.replies = true;
    command.child.stdin.write('b\nc\n');
    await until(async () => (await payloads(system)).length === 3);
    command.child.stdin.write('d\n');
    command.child.kill('SIGINT');
    await command.printed(/stored, up to line 1\. Those up to line 3 have no answer/, 'stderr');
    proxy.cut();
    const { status, stderr } = await command.ended;
    assert.match(stderr, /3 messages were stored, up to line 3/);
    assert.deepEqual([status, await payloads(system)], [130, ['a', 'b', 'c']]);
  });
});
