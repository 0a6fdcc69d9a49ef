/** A server in a process of its own. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { killOnExit } from '../harness/processes.js';
import { QUEUE_NAME } from '../queues/spread.js';

export interface ServerProcess {
  /** What the first group of `ready` matched. */
  readonly address: string;
  stop(): Promise<void>;
}

/** Resolves once the server has printed something that matches `ready`. */
export async function startServer(
  [program, ...flags]: readonly [string, ...string[]],
  ready: RegExp,
): Promise<ServerProcess> {
  const server = spawn(program, flags, { stdio: ['ignore', 'pipe', 'pipe'] });
  killOnExit(server, 'SIGKILL');
  const closed = once(server, 'close');
  let log = '';
  const address = await new Promise<string>((resolve, reject) => {
    const hear = (chunk: Buffer): void => {
      const match = ready.exec((log += chunk.toString()));
      if (match) resolve(match[1] ?? '');
    };
    for (const output of [server.stdout, server.stderr]) output.on('data', hear);
    closed.then(() => reject(new Error(`${program} did not start:\n${log}`)), reject);
  });
  return {
    address,
    async stop() {
      server.kill('SIGTERM');
      await closed;
    },
  };
}

/** Gives a server a directory beside the trial's, which it may outlive. */
export async function startBeside(
  beside: string,
  start: (directory: string) => Promise<ServerProcess>,
): Promise<ServerProcess> {
  const directory = mkdtempSync(join(dirname(beside), 'server-'));
  const server = await start(directory);
  return {
    ...server,
    stop: () => server.stop().then(() => rmSync(directory, { recursive: true })),
  };
}

export const WARM_UP_QUEUE = 'warm-up';

export interface WarmServer {
  readonly address: string;
  /** The warm-up and the measurement each have their own. */
  readonly queue: string;
  readonly release: () => Promise<void>;
}

let warmServer: ServerProcess | undefined;

/** A server in JavaScript stays up from the warm-up, since V8 has to compile that too. */
export async function warmed(start: () => Promise<ServerProcess>): Promise<WarmServer> {
  const server = warmServer ?? (await start());
  const { address } = server;
  warmServer = warmServer ? undefined : server;
  if (warmServer) return { address, queue: WARM_UP_QUEUE, release: () => Promise.resolve() };
  return { address, queue: QUEUE_NAME, release: () => server.stop() };
}
