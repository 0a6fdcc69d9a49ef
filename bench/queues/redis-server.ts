/** A private redis-server on a free loopback port. */

import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { killOnExit } from '../harness/processes.js';

export const LOOPBACK = '127.0.0.1';

export interface RedisServer {
  readonly port: number;
  stop(): Promise<void>;
}

export function hasRedisServer(): boolean {
  return spawnSync('redis-server', ['--version']).status === 0;
}

async function freePort(): Promise<number> {
  const listener = createServer().listen(0, LOOPBACK);
  await once(listener, 'listening');
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), 'close');
  return port;
}

export async function startRedisServer(
  directory: string,
  appendfsync: 'everysec' | 'always',
): Promise<RedisServer> {
  const port = await freePort();
  const settings = {
    bind: LOOPBACK,
    port,
    dir: directory,
    appendonly: 'yes',
    appendfsync,
    // Snapshots and rewrites would only slow it down: a backlog has nothing to compact.
    save: '',
    'auto-aof-rewrite-percentage': 0,
  };
  const flags = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const server = spawn('redis-server', flags, { stdio: ['ignore', 'pipe', 'inherit'] });
  killOnExit(server, 'SIGKILL');
  const closed = once(server, 'close');

  let log = '';
  await new Promise<void>((resolve, reject) => {
    server.stdout.on('data', (chunk: Buffer) => {
      log += chunk.toString();
      if (log.includes('Ready to accept connections')) resolve();
    });
    closed.then(() => reject(new Error(`redis-server did not start:\n${log}`)), reject);
  });
  return {
    port,
    async stop() {
      server.kill('SIGTERM');
      await closed;
    },
  };
}
