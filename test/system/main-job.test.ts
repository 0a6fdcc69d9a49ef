import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { useSandbox } from '../support/sandbox.js';
import { Program } from './program.js';

const READ_CHUNK_BYTES = 64 * 1024;

describe('npm start', () => {
  const sandbox = useSandbox();
  const leftovers = () => readdirSync(sandbox().directory).filter((name) => /^spillway/.test(name));

  function launch(...args) {
    const { directory } = sandbox();
    const env = { INIT_CWD: directory, TMPDIR: directory, TSX_DISABLE_CACHE: '1' };
    return new Program(['--import', 'tsx', 'examples/backlog/main.ts', ...args], env);
  }

  async function runOn(content) {
    writeFileSync(join(sandbox().directory, 'input'), content, 'latin1');
    return launch('input').ended;
  }

  it('returns each line of a file, whatever its line ends and encoding', async () => {
    const long = 'x'.repeat(READ_CHUNK_BYTES - 4);
    const { status, stdout } = await runOn(`\xef\xbb\xbf${long}\r\n\r\nZo\xeb\rb\n\nlast`);
    const lines = Buffer.from(`${long}\n\nZo\xeb\nb\n\nlast\n`, 'latin1');
    const digest = createHash('sha256').update(lines).digest('hex').slice(0, 16);
    assert.equal(status, 0);
    for (const queue of ['overflow', 'durable']) {
      assert.match(stdout, new RegExp(`Verified "${queue}": 6 messages, .* ${digest}`));
    }
    assert.deepEqual(leftovers(), []);
  });

  it('says why an empty file does not spill', async () => {
    assert.match((await runOn('')).stdout, /Nothing has spilled[^]*Verified "durable": 0 messages/);
  });

  it('refuses in one line what it cannot read', async () => {
    mkdirSync(join(sandbox().directory, 'folder'));
    const results = await Promise.all([
      launch('no').ended,
      launch('folder').ended,
      runOn('\xff\xfe'),
    ]);
    assert.deepEqual(
      results.map(({ status, stderr }) => [status, stderr.replace(sandbox().directory, '')]),
      [
        [1, '/no does not exist.\n'],
        [1, '/folder is a directory. Name a file.\n'],
        [1, '/input is UTF-16. Save it as UTF-8.\n'],
      ],
    );
    assert.deepEqual(leftovers(), []);
  });

  it('cleans up after Ctrl-C', async () => {
    const program = launch();
    while (!/25%/.test(await program.nextLine()));
    program.child.kill('SIGINT');
    const { status, stderr } = await program.ended;
    assert.deepEqual([status, stderr, leftovers()], [130, 'Stopped by SIGINT.\n', []]);
  });
});
