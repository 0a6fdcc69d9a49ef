/** The HTTP API of `spillway serve`. */

import { startServing } from '../net/net-spillway.js';
import { warmed } from '../net/net-process.js';
import type { Queue } from '../queues/contender.js';
import { queueAt } from './client.js';

export async function openQueue(directory: string): Promise<Queue> {
  const { address, queue, release } = await warmed(() => startServing(directory, {}));
  return queueAt(address, queue, release);
}
