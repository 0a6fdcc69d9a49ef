import { forwardingRef } from '../../actors/runtime/references.js';
import type { QueueShards } from '../../actors/shard/shard-tools.js';
import type { QueueSettings } from '../../config/settings.js';
import type { Event, Ref } from '../../protocols/exchange.js';
import { SIZE_GOSSIP_MS } from '../../protocols/limits.js';
import type { Cancel } from '../../protocols/ports.js';
import type { Shed, ShardProtocol } from '../../protocols/shard.js';
import { printable } from '../../protocols/text.js';
import type { ActorSystem } from '../actor-system.js';
import type { Courier } from '../client/courier.js';
import type { Gauge, Gauged, ShardRequest, Sized, Sizes } from './node-events.js';
import type { Peers } from './peers.js';
import { shardRole } from './role.js';

/** With the longest names, a request for these stays within `MAX_REQUEST_HEAD_BYTES`. */
const QUEUES_PER_GAUGE = 1000;

/** Queues whose sizes are asked for together. */
interface Lot {
  readonly queues: readonly QueueSettings[];
  asking: boolean;
  /** Of each, after the last round. */
  readonly totalBytes: number[];
}

export interface GossipingNode {
  isHere(shard: number): boolean;
  /** A queue rests above its `max_bytes`: each shard took publishes before it knew of the others'. */
  overflowed(queue: string): void;
}

export function sizesOf({ bytes, oldestMs }: QueueShards): Sizes {
  return { bytes: [...bytes], oldestMs: [...oldestMs] };
}

/** `max_bytes` is for all shards together. This keeps the counters of other nodes' shards fresh. */
export class SizeGossip {
  /** Apart from those for appends: a writer waits for a `shed`, which must not wait behind appends. */
  readonly #couriers: readonly Courier[];
  readonly #names: readonly string[];
  #cancel: Cancel | undefined;

  constructor(
    private readonly system: ActorSystem,
    peers: Peers,
    private readonly queues: ReadonlyMap<string, QueueShards>,
    private readonly node: GossipingNode,
  ) {
    this.#names = system.topology.settings.layout.shards.map(({ name }) => name);
    this.#couriers = this.#names.map((name) =>
      peers.courierTo(shardRole(name), { retryTimeoutMs: SIZE_GOSSIP_MS }),
    );
  }

  /** What the other shards of a queue send `shed` to. */
  refTo(queue: string, shard: number): Ref<ShardProtocol> {
    const path = printable(`spillway/${this.#names[shard]}/${queue}`);
    return forwardingRef<ShardProtocol>(path, (event, onReply) =>
      this.#shed(queue, shard, event as Shed, onReply),
    );
  }

  /** Takes another node's word for the shards that are not here, or for one of them. */
  learn({ bytes, oldestMs }: QueueShards, sizes: Sizes, only?: number): void {
    for (let shard = 0; shard < bytes.length; shard++) {
      if (this.node.isHere(shard) || (only ?? shard) !== shard) continue;
      bytes[shard] = sizes.bytes[shard]!;
      oldestMs[shard] = sizes.oldestMs[shard]!;
    }
  }

  /** The settings have changed. */
  follow(): void {
    this.stop();
    const limited = [...this.system.topology.queues.values()]
      .map(({ settings }) => settings)
      .filter(({ retention }) => retention.maxBytes < Infinity);
    const lots: Lot[] = [];
    while (limited.length > 0)
      lots.push({ queues: limited.splice(0, QUEUES_PER_GAUGE), asking: false, totalBytes: [] });
    const round = (): void => {
      this.#cancel = this.system.clock.after(SIZE_GOSSIP_MS, round);
      for (const lot of lots) if (!lot.asking) void this.#refresh(lot);
    };
    if (lots.length > 0) round();
  }

  stop(): void {
    this.#cancel?.();
  }

  /** The shards on other nodes that answer for a queue. */
  async runningElsewhere(queue: string): Promise<string[]> {
    const answers = await Promise.all(this.#names.map((_, shard) => this.#gauge(shard, [queue])));
    return this.#names.filter((_, shard) => answers[shard]![0]);
  }

  async #refresh(lot: Lot): Promise<void> {
    const names = lot.queues.map(({ name }) => name);
    lot.asking = true;
    const answers = await Promise.all(this.#names.map((_, shard) => this.#gauge(shard, names)));
    lot.asking = false;
    lot.queues.forEach(({ name, retention }, index) => {
      const totalBytes = this.queues.get(name)?.bytes.reduce((sum, bytes) => sum + bytes, 0) ?? 0;
      // While it changes, publishes keep the limit.
      const resting = totalBytes === lot.totalBytes[index];
      lot.totalBytes[index] = totalBytes;
      if (!resting || totalBytes <= retention.maxBytes) return;
      if (answers.every((sizes, shard) => sizes[index] || this.node.isHere(shard)))
        this.node.overflowed(name);
    });
  }

  /** Takes the answer in. It is empty for a shard that is here, or does not answer. */
  #gauge(shard: number, queues: readonly string[]): Promise<Gauged['sizes']> {
    if (this.node.isHere(shard)) return Promise.resolve([]);
    const request: Gauge = { type: 'gauge', shard, queues };
    return new Promise((resolve) =>
      this.#couriers[shard]!.send('shard', request, (reply) => {
        const sizes = reply.type === 'failed' ? [] : (reply as Gauged).sizes;
        sizes.forEach((size, index) => {
          const known = this.queues.get(queues[index]!);
          if (size && known && !this.node.isHere(shard))
            [known.bytes[shard], known.oldestMs[shard]] = size;
        });
        resolve(sizes);
      }),
    );
  }

  #shed(queue: string, shard: number, event: Shed, onReply: (reply: Event) => void): void {
    const known = this.queues.get(queue);
    const request: ShardRequest = {
      ...event,
      queue,
      shard,
      ...(known && { sizes: sizesOf(known) }),
    };
    this.#couriers[shard]!.send('shard', request, (reply) => {
      if (known && reply.type !== 'failed') this.learn(known, (reply as Sized).sizes, shard);
      onReply(reply);
    });
  }
}
