import { findQueue, type RunningQueue, type Topology } from '../../config/topology.js';
import type { Ref } from '../../protocols/exchange.js';
import type { RouterProtocol } from '../../protocols/router.js';
import type { Scope } from '../runtime/context.js';

/** What the Orchestrator hands to every group. */
export interface GroupServices {
  readonly topology: () => Topology;
  readonly router: Ref<RouterProtocol>;
  readonly random: () => number;
  /** How many messages a queue has stored since the start, from the counters that the dump reads. */
  readonly storedCount: (queue: string) => number;
}

/** What every part of one incarnation of a ConsumerGroup works with. */
export interface GroupTools extends GroupServices {
  readonly scope: Scope;
  readonly queue: string;
  readonly group: string;
}

export function queueOf({ topology, queue }: GroupTools): RunningQueue {
  return findQueue(topology(), queue);
}
