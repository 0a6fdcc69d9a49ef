import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { useSandbox } from '../support/sandbox.js';

export const MAIN = join(import.meta.dirname, '../../dist/system/cli/main.js');

/** The built command, in a process of its own. */
export class Command {
  stdout = '';
  stderr = '';

  constructor(args, { cwd, env, terminal }) {
    const line = [process.execPath, MAIN, ...args];
    const quoted = line.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');
    const [file, ...rest] = terminal ? ['script', '-qec', `exec ${quoted}`, '/dev/null'] : line;
    this.child = spawn(file, rest, { cwd, env: { PATH: process.env.PATH, TERM: 'xterm', ...env } });
    this.child.stdin.on('error', () => undefined);
    for (const name of ['stdout', 'stderr']) {
      this.child[name].setEncoding('utf8').on('data', (text) => (this[name] += text));
    }
    this.ended = once(this.child, 'close').then(([code, signal]) => ({
      status: code ?? signal,
      stdout: this.stdout,
      stderr: this.stderr,
    }));
  }

  /** Resolves once its output matches. */
  async printed(pattern, stream = 'stdout') {
    while (!pattern.test(this[stream])) {
      const end = await Promise.race([once(this.child[stream], 'data'), this.ended]);
      if (!Array.isArray(end)) assert.match(this[stream], pattern, `it ended: ${this.stderr}`);
    }
  }

  stop(signal) {
    this.child.kill(signal);
    return this.ended;
  }
}

/** Gives the calling suite a sandbox, which is the working directory of its commands. */
export function useCommands() {
  const commands = [];
  afterEach(() => Promise.all(commands.splice(0).map((command) => command.stop('SIGKILL'))));
  const sandbox = useSandbox();
  const dataDir = () => join(sandbox().directory, 'spillway-data');
  const launch = (args, options = {}) =>
    commands[commands.push(new Command(args, { cwd: sandbox().directory, ...options })) - 1];
  const run = (args, { input, ...options } = {}) => {
    const command = launch(args, options);
    if (!options.terminal) command.child.stdin.end(input);
    return command.ended;
  };
  const write = (name, content) => {
    writeFileSync(join(sandbox().directory, name), content);
    return name;
  };
  return {
    sandbox,
    dataDir,
    launch,
    run,
    write,
    /** Runs a command that has to succeed, and resolves to its output. */
    async output(args, options) {
      const { status, stdout, stderr } = await run(args, options);
      assert.equal(status, 0, stderr);
      return stdout;
    },
    /** An embedded program in the default data directory. */
    start: (config = { queues: ['q'] }) => sandbox().start({ data_dir: dataDir(), ...config }),
    configure: (config) => write('app.yml', JSON.stringify(config)),
  };
}

export function jsonLines(text) {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

export function assertFailed({ status, stderr }, expectedStatus, message) {
  assert.match(stderr, message);
  assert.doesNotMatch(stderr, /^\s+at /m);
  assert.equal(status, expectedStatus, stderr);
}

/** All that a queue retains. */
export async function stored(system, name = 'q') {
  const queue = system.queue(name);
  const { messages: count } = await queue.stats();
  const messages = [];
  await using subscription = queue.subscribe({ minBatch: 1 });
  while (messages.length < count) messages.push(...(await subscription.poll()).messages);
  return messages;
}

export async function payloads(system, name) {
  return (await stored(system, name)).map(({ payload }) => payload);
}
