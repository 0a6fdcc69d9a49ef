/** How long publishing and a group stand still when a node dies, stops or joins. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Queue } from '../../dist/system/index.js';
import type { ClusterNode, LocalCluster } from '../../scripts/servers/cluster.js';
import { POSTGRES_SETTINGS } from '../cluster/servers.js';
import { anonymousMemoryMiB } from '../harness/probes.js';
import { type FigureName, scaled, type Trial } from '../harness/row.js';
import { inParallel } from './callers.js';
import { MESSAGE_BYTES, NODE_MEMORY } from './cluster.js';
import { makePayloads } from './payloads.js';

/** With the Orchestrator, that makes two roles for each of the three nodes. */
const SHARDS = 5;
const BUCKETS = 3000;
const RETAINED = 1_000_000;
const FILL_BATCH = 1000;
const FILL_CALLERS = 4;
const PROBE_MS = 20;
const SETTLE_MS = 500;

export const FAULTS = ['kill', 'stop'] as const;
export const VICTIMS = ['owner', 'Orchestrator'] as const;

export function pauseName(event: string, of: 'publish' | 'group'): FigureName {
  return `${event}: ${of}, ms`;
}

/** The longest time between two beats of any one of several sources. */
class Pulse {
  readonly #lastMs: number[];
  #longestMs = 0;

  constructor(sources: number) {
    this.#lastMs = new Array<number>(sources).fill(0);
  }

  beat(source: number): void {
    const nowMs = performance.now();
    this.#longestMs = Math.max(this.#longestMs, nowMs - this.#lastMs[source]!);
    this.#lastMs[source] = nowMs;
  }

  /** Since the last call. It waits until every source has beaten again. */
  async longestMs(): Promise<number> {
    const sinceMs = performance.now();
    while (Math.min(...this.#lastMs) < sinceMs) await sleep(PROBE_MS);
    const longestMs = this.#longestMs;
    this.#longestMs = 0;
    return longestMs;
  }
}

interface Seat {
  readonly name: string;
  readonly roles: readonly string[];
}

/** Waits until that many nodes share all roles evenly, as `witness` sees it. */
async function spreadOver(count: number, witness: ClusterNode): Promise<readonly Seat[]> {
  for (; ; await sleep(SETTLE_MS / 2)) {
    const { root } = (await (await fetch(`${witness.url}/dump`)).json()) as {
      root: { children: { kind: string; details: { nodes: Seat[] } }[] };
    };
    const { nodes } = root.children.find(({ kind }) => kind === 'Cluster')!.details;
    const even = nodes.every(({ roles }) => roles.length === (SHARDS + 1) / count);
    if (nodes.length === count && even) return nodes;
  }
}

async function fill(queue: Queue, count: number, deduplicated: boolean): Promise<void> {
  const payloads = makePayloads('bytes', MESSAGE_BYTES);
  await inParallel(FILL_CALLERS, count / FILL_BATCH, (batch) =>
    queue.publishBatch(
      Array.from({ length: FILL_BATCH }, (_, index) => ({
        payload: payloads.at(index),
        ...(deduplicated && { deduplicationKey: `order-${batch}-${index}` }),
      })),
      { shardingKey: `key-${batch}` },
    ),
  );
}

/** Has each fault strike each victim, and starts that node again after each. */
async function strike(
  { nodes }: LocalCluster,
  note: (event: string) => Promise<void>,
): Promise<void> {
  for (const fault of FAULTS) {
    for (const victim of VICTIMS) {
      const { name } = (await spreadOver(3, nodes[0]!)).find(
        ({ roles }) => roles.includes('orchestrator') === (victim === 'Orchestrator'),
      )!;
      const node = nodes.find((one) => one.name === name)!;
      const witness = nodes.find((one) => one !== node)!;
      await node[fault]();
      await spreadOver(2, witness);
      await note(`${fault} ${victim}`);
      await node.restart();
      await spreadOver(3, witness);
      await note('join');
    }
  }
}

/**
 * A client begins at each node. It publishes to every shard in a loop, and has a worker in one group.
 * A pause is the longest time between two acknowledgements of a loop, or two handler calls of a shard.
 */
export function pauses({ deduplicated }: { deduplicated: boolean }): Trial {
  return {
    warmUpShare: 0,
    async measure(run) {
      const { bucketOf, connect } = await import('../library.js');
      const { startCluster } = await import('../../scripts/servers/cluster.js');
      const cluster = await startCluster({ shards: SHARDS, postgresSettings: POSTGRES_SETTINGS });
      const { urls, nodes } = cluster;
      const clients = await Promise.all(
        urls.map((_, first) => connect([...urls.slice(first), ...urls.slice(0, first)])),
      );
      const queues = clients.map((client) => client.queue('orders'));
      const [publishing, handling] = [new Pulse(queues.length * SHARDS), new Pulse(SHARDS)];
      const figures: Record<FigureName, number> = {};
      let stored = scaled(RETAINED, run, FILL_BATCH);
      let probing = true;

      async function probe(queue: Queue, shard: number, source: number): Promise<void> {
        let key = 0;
        while (Math.ceil((bucketOf(`key-${key}`) * SHARDS) / BUCKETS) !== shard + 1) key++;
        for (; probing; await sleep(PROBE_MS)) {
          const deduplicationKey = deduplicated ? `probe-${stored}` : undefined;
          stored += 1;
          await queue.publish({ payload: shard, shardingKey: `key-${key}`, deduplicationKey });
          publishing.beat(source);
        }
      }

      async function longestPauses(): Promise<number[]> {
        await sleep(SETTLE_MS);
        return Promise.all([publishing.longestMs(), handling.longestMs()]);
      }

      async function note(event: string): Promise<void> {
        const pausesMs = await longestPauses();
        for (const [index, of] of (['publish', 'group'] as const).entries()) {
          const name = pauseName(event, of);
          figures[name] = Math.max(figures[name] ?? 0, pausesMs[index]!);
        }
      }

      try {
        await spreadOver(3, nodes[0]!);
        await fill(queues[0]!, stored, deduplicated);
        figures[NODE_MEMORY] = Math.max(...nodes.map(({ pid }) => anonymousMemoryMiB(pid)));
        for (const queue of queues)
          queue.consume('workers', ({ payload }) => handling.beat(payload as number), {
            from: 'end',
          });
        const probes = queues.flatMap((queue, client) =>
          Array.from({ length: SHARDS }, (_, shard) =>
            probe(queue, shard, client * SHARDS + shard),
          ),
        );
        await longestPauses();
        await note('no fault');
        await strike(cluster, note);
        probing = false;
        await Promise.all(probes);
        assert.equal((await queues[0]!.stats()).messages, stored);
        return figures;
      } finally {
        probing = false;
        await Promise.all(clients.map((client) => client.close())).finally(() => cluster.stop());
      }
    },
  };
}
