import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../../system/json/parse.js';
import { until } from '../support/sandbox.js';
import { assertFailed, MAIN, payloads, stored, useCommands } from './support.js';

describe('spillway publish', () => {
  const cli = useCommands();
  const numbered = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1} é`);

  it('ends in good order when its terminal is closed', async function () {
    if (process.platform !== 'linux') this.skip();
    const system = await cli.start();
    const cwd = cli.sandbox().directory;
    cli.write('status', '');
    const line = `trap : HUP; '${process.execPath}' '${MAIN}' publish q; echo $? > status`;
    const terminal = spawn('script', ['-qc', line, '/dev/null'], {
      cwd,
      env: { PATH: process.env.PATH },
    });
    terminal.stdin.write('tea\n');
    await until(async () => (await payloads(system)).length === 1);
    terminal.kill('SIGKILL');
    const status = () => readFileSync(join(cwd, 'status'), 'utf8');
    await until(status);
    assert.match(status(), /^[01]\n$/);
  });

  it('publishes arguments with keys and metadata into a running program', async () => {
    const system = await cli.start();
    const args = ['a', '', '-r', 'route', '-s', 'key', '-m', 'x=1=2', '-m', 'y=', '--ids'];
    const { stdout, stderr } = await cli.run(['publish', 'q', ...args]);
    assert.equal(stdout, 'core-1:1\ncore-1:2\n');
    assert.equal(stderr, 'Published 2 messages to "q".\n');
    const [first, second] = await stored(system);
    assert.deepEqual(
      [first.payload, second.payload, first.routingKey, first.shardingKey, first.metadata],
      ['a', '', 'route', 'key', { x: '1=2', y: '' }],
    );
  });

  it('reads a BOM, any line ends, empty lines and no final newline as it reads a clean file', async () => {
    const system = await cli.start();
    const lines = numbered(20_000);
    for (const end of ['\r\n', '\r\r']) {
      await cli.output(['publish', 'q', '-f', cli.write('in.txt', `\uFEFF${lines.join(end)}`)]);
      assert.deepEqual(await payloads(system), lines);
      await system.queue('q').purge();
    }
  });

  it('reads files that were joined, each with its BOM', async () => {
    const system = await cli.start();
    await cli.output(['publish', 'q', '--json'], { input: '\uFEFF1\r\n\uFEFF\r\n\uFEFF2\r\n' });
    await cli.output(['publish', 'q'], { input: '\uFEFFa\n\uFEFFb\n' });
    assert.deepEqual(await payloads(system), [1, 2, 'a', 'b']);
  });

  it('takes keys from the fields of JSON lines, and counts duplicates', async () => {
    const system = await cli.start({ queues: [{ name: 'q', deduplication_mode: 'keep_first' }] });
    const orders = [1, 2, 1].map((id) => ({ id, customer: { name: `c${id}` } }));
    const input = orders.map((order) => `${JSON.stringify(order)}\n \n`).join('');
    const args = ['--deduplication-field', 'id', '--sharding-field', 'customer.name'];
    const { stderr } = await cli.run(['publish', 'q', ...args], { input });
    assert.match(stderr, /3 messages to "q", 1 duplicate among them/);
    assert.deepEqual(
      (await stored(system)).map((one) => [one.payload, one.shardingKey, one.deduplicationKey]),
      [
        [orders[0], 'c1', '1'],
        [orders[1], 'c2', '2'],
      ],
    );
  });

  it("takes a line's own fields alone, whatever they are called", async () => {
    const system = await cli.start({ queues: ['q'] });
    const inherited = ['publish', 'q', '--routing-field', 'constructor.name'];
    assertFailed(await cli.run(inherited, { input: '{"id":1}' }), 1, /no string or number/);
    const input = '{"payload":1,"metadata":{"__proto__":"own"}}';
    await cli.run(['publish', 'q', '--messages'], { input });
    assert.deepEqual(Object.entries((await stored(system))[0].metadata), [['__proto__', 'own']]);
  });

  it('gives the position of a mistake in JSON and none of the line, and refuses infinity', async () => {
    const positions = { secret: 1, '{"a":secret}': 6, '{"secret" 1}': 11, '[1.5,"\\u00e9"] x': 16 };
    for (const [line, position] of Object.entries(positions)) {
      const message = `It is not JSON: there is a mistake at position ${position}.`;
      assert.throws(() => parseJson(line), { message });
    }
    assert.throws(() => parseJson('["secret'), /it ends too soon at position 9\.$/);
    for (const line of ['-1E+999', '{"a":[1.5e0400]}'])
      assert.throws(() => parseJson(line), /too large/);
    assert.deepEqual(parseJson('[1e308,"1e999"]'), [1e308, '1e999']);
    const system = await cli.start();
    assertFailed(
      await cli.run(['publish', 'q', '--json', '1', '1e999']),
      1,
      /Argument 2: .*too large/,
    );
    assert.deepEqual(await payloads(system), [1]);
  });

  const badLines = {
    'is not JSON': '{oops',
    'is not UTF-8': Buffer.of(0x22, 0xe9, 0x22),
    'too large to keep exactly': '{"id":12345678901234567890}',
    'no string or number in the field "id"': '{}',
    'deduplication key is empty': '{"id":""}',
    DUPLICATE: '{"id":7}',
  };
  for (const [problem, line] of Object.entries(badLines)) {
    it(`stores all before a bad line and nothing after it: ${problem}`, async () => {
      const system = await cli.start();
      const ids = (from, count) =>
        Array.from({ length: count }, (_, index) => `{"id":${from + index}}\n`).join('');
      const parts = [`\n${ids(0, 3000)}`, line, `\n${ids(3000, 20_000)}`];
      cli.write('in.jsonl', Buffer.concat(parts.map((part) => Buffer.from(part))));
      const result = await cli.run([
        'publish',
        'q',
        '-f',
        'in.jsonl',
        '--deduplication-field',
        'id',
      ]);
      assertFailed(result, 1, new RegExp(`^error: Line 3002 of in.jsonl: .*${problem}`));
      assert.match(
        result.stderr,
        /3,000 messages were stored before it.*Mend it.* 3002, or skip.* 3003/,
      );
      assert.equal((await system.queue('q').stats()).messages, 3000);
    });
  }

  it('stops at a refused line also where each has a sharding key of its own', async () => {
    const routing = { a: { buckets: [[1, 50]] }, b: { buckets: [[51, 100]] } };
    const queues = [
      { name: 'q', max_message_size: 100 },
      { name: 'full', retention: { max_bytes: '1MiB' } },
    ];
    const system = await cli.start({ queues, sharding: { routing } });
    const publish = (queue, sizeOf) => {
      const lines = Array.from({ length: 600 }, (_, key) =>
        JSON.stringify({ key, text: 'x'.repeat(sizeOf(key)) }),
      );
      return cli.run(['publish', queue, '--sharding-field', 'key'], { input: lines.join('\n') });
    };
    assertFailed(await publish('q', (key) => (key === 300 ? 200 : 1)), 1, /Line 301 .*TOO_LARGE/);
    assert.equal((await system.queue('q').stats()).messages, 300);
    assertFailed(
      await publish('full', (key) => (key % 100 ? 1 : 300_000)),
      1,
      /Line 301 .*QUEUE_FULL/,
    );
    assert.equal((await system.queue('full').stats()).messages, 300);
  });

  const twoShards = { routing: { a: { buckets: [[1, 50]] }, b: { buckets: [[51, 100]] } } };
  for (const [layout, sharding] of Object.entries({ 'one shard': {}, 'two shards': twoShards })) {
    it(`stops at a duplicate among lines with sharding keys of their own: ${layout}`, async () => {
      const system = await cli.start({ queues: ['q'], sharding });
      const ids = Array.from({ length: 600 }, (_, index) => (index === 300 ? 7 : index));
      const input = ids.map((id) => JSON.stringify({ id })).join('\n');
      const args = ['--sharding-field', 'id', '--deduplication-field', 'id'];
      assertFailed(await cli.run(['publish', 'q', ...args], { input }), 1, /Line 301 .*DUPLICATE/);
      const storedIds = (await payloads(system)).map(({ id }) => id).sort((a, b) => a - b);
      assert.deepEqual(storedIds, ids.slice(0, 300));
    });
  }

  it('goes on from a line, and refuses one that is too long without waiting for its end', async () => {
    const system = await cli.start({ queues: [{ name: 'q', max_message_size: 100 }] });
    const command = cli.launch(['publish', 'q', '--from-line', '2']);
    command.child.stdin.write(`a\nb\n${'x'.repeat(1000)}`);
    assertFailed(await command.ended, 1, /Line 3 of standard input: .*max_message_size/);
    assert.deepEqual(await payloads(system), ['b']);
  });

  it('stores each line of a pipe as it comes, and says how far it got when interrupted', async () => {
    await cli.start();
    const command = cli.launch(['publish', 'q', '--ids']);
    command.child.stdin.write('a\nb\n');
    await command.printed(/:2\n/);
    assertFailed(await command.stop('SIGINT'), 130, /2 messages were stored, up to line 2/);
  });

  it("stores no part of a line when one signal ends both it and its pipe's writer", async () => {
    const system = await cli.start();
    const command = cli.launch(['publish', 'q', '--ids']);
    command.child.stdin.write('whole\npar');
    await command.printed(/:1\n/);
    command.child.kill('SIGSTOP');
    await once(command.child.stdin.end(), 'finish');
    command.child.kill('SIGINT');
    assertFailed(await command.stop('SIGCONT'), 130, /1 message was stored, up to line 1/);
    assert.deepEqual(await payloads(system), ['whole']);
  });

  it('says how far it got when the program closes, while its input is still open', async () => {
    const system = await cli.start();
    const command = cli.launch(['publish', 'q', '--ids']);
    command.child.stdin.write('a\n');
    await command.printed(/:1\n/);
    await system.close();
    command.child.stdin.write('b\n');
    assertFailed(await command.ended, 4, /Line 2 .*\n1 message was stored before it/);
  });

  it('takes back what tail --json prints', async () => {
    const system = await cli.start({ queues: ['q', 'copy'] });
    await system
      .queue('q')
      .publish({ payload: Buffer.of(0, 255), routingKey: 'r', metadata: { a: 'b' } });
    await system
      .queue('q')
      .publish({ payload: { a: [null] }, shardingKey: 's', deduplicationKey: 'd' });
    const input = await cli.output(['tail', 'q', '--no-follow', '--json']);
    await cli.output(['publish', 'copy', '--messages'], { input });
    const content = async (name) =>
      (await stored(system, name)).map((one) => ({ ...one, timestamp: 0 }));
    assert.deepEqual(await content('copy'), await content('q'));
  });

  it('refuses to store what would end with the command', async () => {
    cli.configure({ queues: ['q'], wal: { mode: 'none' } });
    assertFailed(await cli.run(['publish', 'q', 'a', '-c', 'app.yml']), 4, /wal.mode: none/);
  });

  it('opens the directory itself where nothing runs, also several at once', async () => {
    cli.configure({ queues: ['q'] });
    await Promise.all(
      ['a', 'b', 'c'].map((one) => cli.output(['publish', 'q', one, '-c', 'app.yml'])),
    );
    assertFailed(await cli.run(['publish', 'q', 'd']), 4, /Nothing runs in .*\n.*--config FILE/);
    assert.deepEqual((await payloads(await cli.start())).sort(), ['a', 'b', 'c']);
  });
});
