import assert from 'node:assert/strict';
import { THREE_SHARDS } from '../support/queues.js';
import { until } from '../support/sandbox.js';
import { assertFailed, jsonLines, payloads, useCommands } from './support.js';

const HOSTILE = 'a\x1b]0;title\x07\x9b2J\u202e\nb';
// eslint-disable-next-line no-control-regex
const STEERING = /[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]/;

describe('spillway tail', () => {
  const cli = useCommands();
  const items = (count, item) => Array.from({ length: count }, (_, index) => item(index));
  const polling = (system, count) =>
    until(
      () =>
        system.dump().root.children.find(({ name }) => name === 'router').details.polls === count,
    );

  it('follows from the end, and gives up its poll when interrupted', async () => {
    const system = await cli.start();
    await system.queue('q').publish({ payload: 'old' });
    const tail = cli.launch(['tail', 'q']);
    await polling(system, 1);
    await system.queue('q').publish({ payload: new Map([[1, 2n]]), routingKey: 'r' });
    await tail.printed(/^\S+Z core-1:2 routing="r" {2}\[\[1,"2"\]\]\n$/);
    await polling(system, 1);
    assert.equal((await tail.stop('SIGINT')).status, 0);
    await polling(system, 0);
  });

  it('ends with code 130 if it was to read to the end, and is interrupted', async () => {
    const queue = (await cli.start()).queue('q');
    await queue.publishBatch(Array(20_000).fill({ payload: 'tea'.repeat(300) }));
    const tail = cli.launch(['tail', 'q', '--no-follow']);
    await tail.printed(/tea/);
    assert.equal((await tail.stop('SIGINT')).status, 130);
  });

  it('takes a signal that comes twice for one, and prints its cursor', async () => {
    const system = await cli.start();
    await system.queue('q').publish({ payload: 'read' });
    await system.close();
    const args = ['tail', 'q', '--payloads', '-c', cli.configure({ queues: ['q'] })];
    // The echo comes just after the first signal has been handled.
    const echo = `process.once('SIGINT', () => setImmediate(() => process.kill(process.pid, 'SIGINT')))`;
    const env = { NODE_OPTIONS: `--require ./${cli.write('echo.cjs', echo)}` };
    const tail = cli.launch([...args, '--from', 'start', '--cursor'], { env });
    await tail.printed(/read/);
    const { status, stderr } = await tail.stop('SIGINT');
    assert.equal(status, 0);
    assert.equal(await cli.output([...args, '--no-follow', '--from', stderr.trim()]), '');
  });

  it('filters, counts, and goes on from its cursor, without waiting for a timeout', async () => {
    const system = await cli.start({ queues: [{ name: 'q', poll_batch_timeout: 3600 }] });
    await system
      .queue('q')
      .publishBatch(
        items(5000, (index) => ({ payload: `m${index}`, routingKey: `k${index % 2000}` })),
      );
    const args = ['tail', 'q', '--no-follow', '--payloads', '-r', 'k1', '-r', 'k1999'];
    const first = await cli.run([...args, '-n', '2', '--cursor', '--from', '1h']);
    assert.equal(first.stdout, 'm1\nm1999\n');
    await system.close();
    cli.configure({ queues: ['q'] });
    assert.equal(
      await cli.output([...args, '--from', first.stderr.trim(), '-c', 'app.yml']),
      'm2001\nm3999\nm4001\n',
    );
  });

  it('ends where the queue did at its start, if it does not follow', async () => {
    const system = await cli.start({ queues: ['q'], sharding: THREE_SHARDS });
    const publish = (payloads) =>
      Promise.all(
        payloads.map((payload) => system.queue('q').publish({ payload, shardingKey: payload })),
      );
    const [early, late] = ['early', 'late'].map((word) =>
      items(10_000, (index) => `${word} ${index} ${'x'.repeat(100)}`),
    );
    const linesOf = (text) => text.trimEnd().split('\n').sort();
    await publish(early);
    const args = ['tail', 'q', '--no-follow', '--payloads'];
    const tail = cli.launch([...args, '--cursor']);
    await tail.printed(/early/);
    tail.child.stdout.pause();
    await publish(late);
    tail.child.stdout.resume();
    const { stdout, stderr } = await tail.ended;
    assert.deepEqual(linesOf(stdout), early.sort());
    assert.deepEqual(linesOf(await cli.output([...args, '--from', stderr.trim()])), late.sort());
  });

  it('misses no key of a keep_latest queue that is replaced while it reads', async () => {
    const system = await cli.start({ queues: [{ name: 'q', deduplication_mode: 'keep_latest' }] });
    const keys = items(20_000, (index) => `${index} ${'x'.repeat(100)}`);
    const publish = () =>
      system.queue('q').publishBatch(keys.map((key) => ({ payload: key, deduplicationKey: key })));
    await publish();
    const tail = cli.launch(['tail', 'q', '--no-follow', '--payloads']);
    await tail.printed(/x/);
    tail.child.stdout.pause();
    await publish();
    tail.child.stdout.resume();
    assert.equal(new Set((await tail.ended).stdout.trimEnd().split('\n')).size, keys.length);
  });

  it('ends quietly when its reader goes, and plainly when the program does', async () => {
    const system = await cli.start();
    await system.queue('q').publishBatch(items(50_000, () => ({ payload: 'x'.repeat(50) })));
    const piped = cli.launch(['tail', 'q', '--from', 'start']);
    await piped.printed(/x/);
    piped.child.stdout.destroy();
    const { status, stderr } = await piped.ended;
    assert.deepEqual([status, stderr], [0, '']);
    await polling(system, 0);

    const tail = cli.launch(['tail', 'q']);
    await polling(system, 1);
    await system.close();
    assertFailed(await tail.ended, 4, /closed/);
  });

  it('lets no name, key or payload steer a terminal', async () => {
    const system = await cli.start({ queues: ['q'] });
    await system
      .queue('q')
      .publish({ payload: HOSTILE, routingKey: HOSTILE, metadata: { [HOSTILE]: HOSTILE } });
    await system.queue('q').joinGroup(HOSTILE, { minBatch: 1 }).poll();
    const commands = [
      ['tail', 'q', '--no-follow'],
      ['groups', 'q', HOSTILE],
      ['stats', HOSTILE],
      [HOSTILE.slice(0, -2)],
    ];
    for (const { stdout, stderr } of await Promise.all(commands.map((args) => cli.run(args)))) {
      assert.match(stdout + stderr, /a\\u001b/);
      assert.doesNotMatch(stdout + stderr, STEERING);
    }
    const json = await cli.output(['tail', 'q', '--no-follow', '--json']);
    assert.doesNotMatch(json, STEERING);
    assert.equal(JSON.parse(json).payload, HOSTILE);
  });
});

describe('spillway stats and groups', () => {
  const cli = useCommands();

  it('shows members, partitions and lag, and seeks and deletes a group', async () => {
    const system = await cli.start();
    await system.queue('q').publishBatch(Array.from({ length: 1200 }, () => ({ payload: 'x' })));
    const member = system.queue('q').joinGroup('billing');
    for await (const batch of member) {
      await batch.commit();
      const [stats, shown] = await Promise.all([
        cli.output(['stats']),
        cli.output(['groups', 'q', 'billing']),
      ]);
      assert.match(stats, /^q +1,200 +1.2 KiB +1 +1,100$/m);
      assert.match(shown, /^q +billing +1 +10 of 10 +1,100 +0$/m);
      assert.match(shown, /^ +9 +110 +\S+$/m);
      break;
    }
    await member.close();
    assert.match(
      await cli.output(['groups', 'seek', 'q', 'billing', 'start']),
      /1,200 messages to read/,
    );
    await system.close();

    const where = ['-c', cli.configure({ queues: ['q'] })];
    const [[{ group, lag, members }]] = jsonLines(await cli.output(['groups', '--json', ...where]));
    assert.deepEqual([group, lag, members], ['billing', 1200, []]);
    await cli.output(['groups', 'delete', 'q', 'billing', ...where]);
    for (const command of [['groups'], ['groups', 'delete']])
      assertFailed(await cli.run([...command, 'q', 'billing', ...where]), 1, /no group "billing"/);
  });

  it('redrives dead letters', async () => {
    const system = await cli.start({ queues: ['q', 'dead'] });
    await system.queue('q').publish({ payload: 'x' });
    let calls = 0;
    const handler = () => assert(++calls > 1);
    await using worker = system
      .queue('q')
      .consume('g', handler, { retries: 0, deadLetter: 'dead' });
    await until(async () => (await payloads(system, 'dead')).length === 1);
    assert.match(
      await cli.output(['groups', 'redrive', 'q', 'g', 'dead']),
      /Handed 1 dead letter back/,
    );
    await until(() => calls === 2);
    await worker.close();
  });
});

describe('spillway dump and trace', () => {
  const cli = useCommands();

  it('dumps a running program, once or again and again', async () => {
    await cli.start();
    assert.match(
      await cli.output(['dump', 'spillway-data']),
      /^Nothing is stuck.\n[^]*q \[QueueShard\]/,
    );
    const watch = cli.launch(['dump', '--json', '--interval', '10ms']);
    await watch.printed(/\n.*\n/);
    const { status, stdout } = await watch.stop('SIGTERM');
    assert.equal(status, 0);
    assert.equal(jsonLines(stdout)[1].root.kind, 'Spillway');
  });

  it('colours a terminal unless NO_COLOR is set, and gives the screen back', async function () {
    if (process.platform !== 'linux') this.skip();
    await cli.start();
    assert((await cli.output(['dump'], { terminal: true })).includes('\x1b[32mNothing is stuck.'));
    assert(
      !(await cli.output(['dump'], { terminal: true, env: { NO_COLOR: '1' } })).includes('\x1b'),
    );
    const watch = cli.launch(['dump', '--watch'], { terminal: true });
    await watch.printed(/Ctrl-C ends/);
    watch.child.stdin.write('\x03');
    assert((await watch.ended).stdout.endsWith('\x1b[?25h\x1b[?1049l'));
  });

  it('refuses to trace an actor that does not exist', async () => {
    await cli.start();
    assertFailed(await cli.run(['trace', '--actor', 'nope']), 1, /There is no actor "nope"/);
  });

  it('traces events without their content', async () => {
    const system = await cli.start();
    let ended;
    void cli
      .run(['trace', '-n', '4', '--actor', 'spillway/core-1'])
      .then((result) => (ended = result));
    await until(async () => (await system.queue('q').publish({ payload: 'secret' })) && ended);
    assert.match(ended.stdout, /spillway\/router → spillway\/core-1\/q {2}append/);
    assert.equal(ended.stdout.split('\n').length, 5);
    assert.doesNotMatch(ended.stdout, /secret/);
  });
});
