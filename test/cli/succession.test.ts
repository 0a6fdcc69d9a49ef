import assert from 'node:assert/strict';
import { range } from '../support/queues.js';
import { assertFailed, payloads, useCommands } from './support.js';

describe('commands that overlap where nothing runs', () => {
  const cli = useCommands();
  const PUBLISH = ['publish', 'q', '--ids', '-c', 'app.yml'];
  beforeEach(() => cli.configure({ queues: ['q'] }));

  /** A command that has stored one line, and waits for more. */
  async function publisher(line, args = PUBLISH) {
    const command = cli.launch(args);
    command.child.stdin.write(`${line}\n`);
    await command.printed(/\n/);
    return command;
  }

  async function finish(command, input) {
    command.child.stdin.end(input);
    const { status, stderr } = await command.ended;
    assert.equal(status, 0, stderr);
  }

  it('go on when the one that has the directory ends, or is killed', async () => {
    const first = await publisher('a');
    const others = [await publisher('b'), await publisher('c')];
    const tail = cli.launch(['tail', 'q', '--from', 'start', '--payloads', '-c', 'app.yml']);
    await tail.printed(/c\n/);
    await finish(first, 'd');
    await finish(others[0], 'e');
    await others[1].stop('SIGKILL');
    await cli.output(PUBLISH, { input: 'f' });
    await tail.printed(/f\n/);
    const { status, stdout } = await tail.stop('SIGINT');
    assert.deepEqual([status, stdout], [0, 'a\nb\nc\nd\ne\nf\n']);
  });

  it('store each line once and in order, through hand-overs under load', async () => {
    const inputs = range(4).map((one) => range(10_000 * (one + 1)).map((n) => `${one} ${n}`));
    const commands = [];
    for (const lines of inputs) commands.push(await publisher(lines[0]));
    await Promise.all(
      commands.map((command, index) => finish(command, inputs[index].slice(1).join('\n'))),
    );
    const stored = await payloads(await cli.start());
    for (const [index, lines] of inputs.entries()) {
      const own = stored.filter((line) => line.startsWith(`${index} `));
      assert.deepEqual(own, lines);
    }
  });

  describe('with a tail that does not follow', () => {
    const TAIL = ['tail', 'q', '--no-follow', '--payloads', '-c', 'app.yml'];
    const text = range(100_000)
      .map((number) => `line ${number}\n`)
      .join('');

    it('are answered while it waits for its reader', async () => {
      await cli.output(PUBLISH, { input: text });
      const tail = cli.launch(TAIL);
      await tail.printed(/line/);
      tail.child.stdout.pause();
      await cli.output(PUBLISH, { input: 'late' });
      tail.child.stdout.resume();
      assert((await tail.ended).stdout === text);
    });

    it('let it go on when they are killed in the middle of its poll', async () => {
      await cli.output(PUBLISH, { input: text });
      const owner = await publisher('last');
      const tail = cli.launch(TAIL);
      await tail.printed(/line/);
      await owner.stop('SIGKILL');
      const { status, stdout, stderr } = await tail.ended;
      assert.equal(status, 0, stderr);
      assert(stdout === `${text}last\n`);
    });
  });

  it('leave alone the directory of a program that has closed', async () => {
    const system = await cli.start();
    const command = await publisher('a');
    await system.close();
    command.child.stdin.write('b\n');
    assertFailed(await command.ended, 4, /1 message was stored/);
  });

  it('fail without a configuration to go on with', async () => {
    const first = await publisher('a');
    const second = await publisher('b', ['publish', 'q', '--ids']);
    await finish(first);
    second.child.stdin.write('c\n');
    assertFailed(await second.ended, 4, /1 message was stored/);
  });

  it("refuse to store what would end with another's command", async () => {
    cli.configure({ queues: ['q', { name: 'passing', wal: { mode: 'none' } }] });
    await publisher('a');
    assertFailed(await cli.run(['publish', 'passing', 'x']), 4, /wal.mode: none/);
  });
});
