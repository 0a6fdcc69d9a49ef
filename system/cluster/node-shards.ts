import { isDeepStrictEqual } from 'node:util';
import type { ColdSpace, QueueShards } from '../../actors/shard/shard-tools.js';
import type { QueueSettings, Settings } from '../../config/settings.js';
import { findQueue } from '../../config/topology.js';
import { expected, fenced, hasCode, invalidRequest } from '../../protocols/errors.js';
import type { Event, Ref } from '../../protocols/exchange.js';
import { HAND_OVER_MS, MAX_COLD_BYTES } from '../../protocols/limits.js';
import type { ShardProtocol } from '../../protocols/shard.js';
import { quote } from '../../protocols/text.js';
import type { ActorSystem } from '../actor-system.js';
import { Turns } from '../api/turns.js';
import { layoutChanged } from '../catalog.js';
import { HostedShard, newQueueShards } from '../hosted-shard.js';
import type { Shards } from '../queue-set.js';
import { settleAll } from '../settle-all.js';
import type { Storage } from '../storage.js';
import {
  type Gauge,
  type Gauged,
  notDurable,
  type ShardRequest,
  type Sized,
} from './node-events.js';
import type { Peers } from './peers.js';
import { NOT_HERE, ORCHESTRATOR_ROLE, Role } from './role.js';
import { ShardRelay } from './shard-relay.js';
import { SizeGossip, sizesOf } from './size-gossip.js';

/** Of the spill quota. Part files can be half empty, and the operators need the rest. */
const COLD_SHARE = 1 / 4;

/** One shard, as this node knows it. */
interface Seat {
  readonly name: string;
  readonly relay: ShardRelay;
  readonly role: Role<HostedShard>;
  /** Taking, following the topology and dropping take turns. */
  readonly turns: Turns;
  /** The highest that an Orchestrator has shown. */
  term: number;
  /** From its taking to its dropping. Once it is fenced, the role no longer has it. */
  shard?: HostedShard | undefined;
}

export interface NodeShardsOptions {
  readonly storage: Storage;
  readonly peers: Peers;
  /** PostgreSQL has another owner for the shard. */
  readonly onFenced: (shard: string) => void;
  /** A shard has heard from a later Orchestrator than this node's. */
  readonly onDeposed: (term: number) => void;
  /** Hands all roles over. */
  readonly leave: () => Promise<void>;
}

/** A cluster's shards: an address for each that leads to its owner, and those that run here. */
export class NodeShards implements Shards {
  readonly #seats: readonly Seat[];
  readonly #queues = new Map<string, QueueShards>();
  readonly #gossip: SizeGossip;
  readonly #coldSpace: ColdSpace = {
    usedBytes: 0,
    limitBytes: () => {
      const { enabled, maxTotalBytes } = this.system.topology.settings.spilling;
      return enabled ? Math.min(MAX_COLD_BYTES, maxTotalBytes * COLD_SHARE) : 0;
    },
  };

  constructor(
    private readonly system: ActorSystem,
    private readonly options: NodeShardsOptions,
  ) {
    this.#seats = system.topology.settings.layout.shards.map(({ name }, index) => ({
      ...{ name, role: new Role(), turns: new Turns(), term: 0 },
      relay: new ShardRelay(options.peers, name, index, options.onDeposed),
    }));
    const isHere = (index: number): boolean => this.#seats[index]!.role.held !== undefined;
    this.#gossip = new SizeGossip(system, options.peers, this.#queues, {
      isHere,
      // One shard sees to it, since several would each drop the whole excess.
      overflowed: (queue) => {
        const ref = this.#seats[0]!.role.held?.queues.get(queue);
        if (ref) system.runtime.tell(ref, { type: 'overflowed' });
      },
    });
  }

  prepare({ layout }: Settings): Promise<void> {
    if (isDeepStrictEqual(layout, this.system.topology.settings.layout)) return Promise.resolve();
    return Promise.reject(
      layoutChanged(
        { name: 'The cluster', other: 'cluster.etcd.prefix' },
        'runs with another layout',
      ),
    );
  }

  open({ name, walMode }: QueueSettings): readonly Ref<ShardProtocol>[] {
    const sizeRefs = this.#seats.map((_, index) => this.#gossip.refTo(name, index));
    this.#queues.set(name, newQueueShards(sizeRefs, sizeRefs.length));
    return this.#seats.map(({ relay }) => relay.refTo(name, walMode !== 'none'));
  }

  async follow(): Promise<void> {
    const { queues } = this.system.topology;
    for (const name of this.#queues.keys()) if (!queues.has(name)) this.#queues.delete(name);
    this.#gossip.follow();
    await settleAll(
      this.#seats.map(({ role, turns }) =>
        turns.take(async () => role.held && this.#run(role.held)),
      ),
    );
  }

  /** Its shards on another node would go on serving what is deleted. */
  async checkDeletable(queue: string): Promise<void> {
    const running = await this.#gossip.runningElsewhere(queue);
    if (running.length === 0) return;
    const problem = `another node runs the queue ${quote(queue)}, on the shard ${quote(running[0]!)}`;
    throw invalidRequest('request', `${problem}. Take it out of every node's configuration first`);
  }

  async stop(): Promise<void> {
    this.#gossip.stop();
    await this.options.leave();
  }

  take(index: number): Promise<void> {
    const seat = this.#seats[index]!;
    const { name, role, turns } = seat;
    const { storage, onFenced } = this.options;
    return turns.take(() =>
      role.take(async () => {
        let lost = false;
        const store = await storage.take(name, (reason) => {
          this.system.logger.warn({ shard: name }, reason);
          lost = true;
          role.release();
          onFenced(name);
        });
        const shard = new HostedShard(this.system, store, index, name);
        try {
          await this.#run(shard);
          if (lost) throw NOT_HERE.error;
          return (seat.shard = shard);
        } catch (error) {
          store.abandon();
          await shard.stop().catch(expected);
          throw error;
        }
      }),
    );
  }

  /** With `lost`, another node may be writing already, so nothing is waited for. */
  async drop(index: number, lost: boolean): Promise<void> {
    const seat = this.#seats[index]!;
    const shard = seat.shard!;
    seat.shard = undefined;
    seat.role.release();
    if (lost) shard.store.abandon();
    const cancel = this.system.clock.after(HAND_OVER_MS, () => shard.store.abandon());
    try {
      await seat.turns.take(() => shard.stop());
    } catch (error) {
      if (!lost) throw error;
    } finally {
      cancel();
    }
  }

  /** Answers a request of any node's, this one's too. `NOT_HERE` sends it on to the next owner. */
  serve(
    request: ShardRequest | Gauge,
    onReply: (reply: Event) => void,
    isWanted: () => boolean,
  ): void {
    const seat = this.#seats[request.shard];
    if (!seat) return onReply(NOT_HERE);
    seat.role.use((shard) => {
      if (!shard) return onReply(NOT_HERE);
      const answer = (reply: Event): void =>
        onReply(reply.type === 'failed' && seat.role.held !== shard ? NOT_HERE : reply);
      const post = (): void => {
        // A sender that has given up may have reused the payloads' memory.
        if (!isWanted()) onReply(NOT_HERE);
        else if (request.type === 'gauge') answer(this.#gauge(shard, request));
        else this.#post(seat, shard, request, answer);
      };
      const isRun = (queue: string): boolean => shard.queues.has(queue);
      // A queue that has just been configured is still on its way.
      if (request.type === 'gauge' ? request.queues.every(isRun) : isRun(request.queue)) post();
      else void seat.turns.idle().then(post);
    });
  }

  #gauge({ queues: running }: HostedShard, { shard, queues }: Gauge): Gauged {
    const sizes = queues.map((queue): Gauged['sizes'][number] => {
      const known = running.has(queue) && this.#queues.get(queue);
      return known ? [known.bytes[shard]!, known.oldestMs[shard]!] : null;
    });
    return { type: 'gauged', sizes };
  }

  #post(
    seat: Seat,
    shard: HostedShard,
    request: ShardRequest,
    answer: (reply: Event) => void,
  ): void {
    try {
      const ref = findQueue(shard, request.queue);
      const queueShards = findQueue({ queues: this.#queues }, request.queue);
      const { term, sizes } = request;
      if (term !== undefined) this.#checkTerm(seat, term);
      if (request.durable && this.#isVolatile(request.queue)) throw notDurable(request.queue);
      if (request.type !== 'shed') return this.system.runtime.post(ref, request, answer);
      const report = (reply: Event): void =>
        answer(
          reply.type === 'failed'
            ? reply
            : ({ type: 'done', sizes: sizesOf(queueShards) } as Sized),
        );
      this.#gossip.learn(queueShards, sizes!);
      this.system.runtime.post(ref, request, report);
    } catch (error) {
      answer({ type: 'failed', error: expected(error) } as Event);
    }
  }

  #checkTerm(seat: Seat, term: number): void {
    const { peers } = this.options;
    const latest = (seat.term = Math.max(seat.term, term, peers.termOf(ORCHESTRATOR_ROLE)));
    if (term === latest) return;
    // Terms are revisions, and an etcd that was restored or emptied counts from further back.
    peers.ownership?.hasForgotten(latest).then(
      (forgotten) => void (forgotten && seat.term === latest && (seat.term = 0)),
      () => undefined,
    );
    throw fenced('Another node runs the groups now');
  }

  #isVolatile(queue: string): boolean {
    return this.system.topology.queues.get(queue)?.settings.walMode === 'none';
  }

  /** Starts the queues that a shard lacks, or that were replaced. One that was deleted stays out. */
  async #run(shard: HostedShard): Promise<void> {
    await settleAll(
      [...shard.queues.keys()].map(async (name) => {
        if (await shard.store.isStale!(name)) await shard.stopQueue(name).catch(expected);
      }),
    );
    const missing = [...this.system.topology.queues].filter(([name]) => !shard.queues.has(name));
    await settleAll(
      missing.map(async ([name, { settings }]) => {
        try {
          const place = await shard.store.prepare(settings);
          const queueShards = this.#queues.get(name);
          if (queueShards)
            shard.spawn(settings, { ...place, coldSpace: this.#coldSpace }, queueShards);
        } catch (error) {
          if (!hasCode(error, 'UNKNOWN_QUEUE')) throw error;
        }
      }),
    );
    await shard.follow();
  }
}
