import type { ActorSystem } from '../actor-system.js';
import { allNodes } from './nodes.js';
import { diskWaitMs } from './trouble.js';

/** Far above a slow sync, since a supervisor may kill the process for it. */
const DEAD_DISK_MS = 30_000;

/** Why the system cannot do its work, if so. A full queue or a slow consumer is no such reason. */
export function illnessOf(system: ActorSystem): string | undefined {
  if (system.closing) return 'Spillway is closing, or has closed.';
  if (system.directoryLoss) return system.directoryLoss;
  for (const node of allNodes(system.runtime.describe())) {
    if (node.status === 'failed') return `${node.path} has failed.`;
    if (diskWaitMs(node) >= DEAD_DISK_MS) return `The disk does not answer ${node.path}.`;
  }
  return undefined;
}
