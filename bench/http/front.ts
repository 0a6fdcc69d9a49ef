/** A peer behind the plainest server that `node:http` allows, since none has an HTTP API of its own. */

import { mkdtempSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startServer, warmed } from '../net/net-process.js';
import type { OpenQueue } from '../queues/contender.js';
import { queueAt } from './client.js';

const SERVER = fileURLToPath(new URL('front-server.ts', import.meta.url));

export function inFrontOf(engine: 'sqlite' | 'redis' | 'bare'): { openQueue: OpenQueue } {
  return {
    async openQueue(directory, { payloadKind = 'string' }) {
      const { address, queue, release } = await warmed(() => {
        const own = mkdtempSync(join(dirname(directory), 'server-'));
        const flags = ['--import', 'tsx', SERVER, engine, own, payloadKind];
        return startServer([process.execPath, ...flags], /at (\S+)\n/);
      });
      return queueAt(address, queue, release);
    },
  };
}
