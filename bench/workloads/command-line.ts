/** Lines into a server and out of it by each one's own command, from the command's start to its end. */

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { timed } from '../harness/probes.js';
import { scaled, type Trial } from '../harness/row.js';
import { startRedisServer } from '../queues/redis-server.js';
import { QUEUE_NAME } from '../queues/spread.js';
import { makePayloads } from './payloads.js';
import { MESSAGE_BYTES } from './traffic.js';

type Command = readonly [program: string, ...flags: string[]];

interface Commands {
  /** A line of the input, as the command wants it. */
  readonly lineOf: (payload: string) => string;
  readonly publish: Command;
  readonly print: Command;
  readonly stop: () => Promise<void>;
}

const contenders = {
  async spillway(directory: string): Promise<Commands> {
    const { COMMAND, startServing } = await import('../net/net-spillway.js');
    const server = await startServing(directory, {});
    const where = [QUEUE_NAME, '--url', server.address];
    return {
      lineOf: (payload) => payload,
      publish: [process.execPath, COMMAND, 'publish', ...where, '--quiet'],
      print: [process.execPath, COMMAND, 'tail', ...where, '--no-follow', '--payloads'],
      stop: () => server.stop(),
    };
  },
  async redis(directory: string): Promise<Commands> {
    const server = await startRedisServer(directory, 'everysec');
    const command = ['redis-cli', '-p', String(server.port)] as const;
    return {
      lineOf: (payload) =>
        ['*5', ...['XADD', QUEUE_NAME, '*', 'p', payload].map((w) => `$${w.length}\r\n${w}`)].join(
          '\r\n',
        ) + '\r',
      publish: [...command, '--pipe'],
      print: [...command, '--raw', 'XRANGE', QUEUE_NAME, '-', '+'],
      stop: () => server.stop(),
    };
  },
};

export type CommandEngine = keyof typeof contenders;

async function run([program, ...flags]: Command, input: string, output: string): Promise<void> {
  const files = [openSync(input, 'r'), openSync(output, 'w')];
  const [status] = (await once(
    spawn(program, flags, { stdio: [...files, 'inherit'] }),
    'close',
  )) as [number];
  files.forEach(closeSync);
  assert.equal(status, 0);
}

export function byCommand(
  engine: CommandEngine,
  fullCount: number,
  step: 'publish' | 'print',
): Trial {
  return {
    warmUpShare: 0,
    async measure(given) {
      const count = scaled(fullCount, given, 1);
      const variants = makePayloads('string', MESSAGE_BYTES);
      const payloads = Array.from({ length: count }, (_, index) => variants.at(index) as string);
      const [input, output] = [join(given.directory, 'in'), join(given.directory, 'out')];
      const commands = await contenders[engine](given.directory);
      try {
        writeFileSync(input, payloads.map((payload) => `${commands.lineOf(payload)}\n`).join(''));
        const publish = await timed(count, () => run(commands.publish, input, output));
        const print = await timed(count, () => run(commands.print, input, output));
        const lines = readFileSync(output, 'latin1').split('\n');
        assert.deepEqual(
          lines.filter(({ length }) => length === MESSAGE_BYTES),
          payloads,
        );
        return { publish, print }[step];
      } finally {
        await commands.stop();
      }
    },
  };
}
