import { checkFilter, findQueue, type RunningQueue, type Topology } from '../../config/topology.js';
import { check, compiled } from '../../protocols/check.js';
import { type Cursor, CursorCodec } from '../../protocols/cursor.js';
import type { Publication } from '../../protocols/drafts.js';
import type { Details } from '../../protocols/dump.js';
import { expected } from '../../protocols/errors.js';
import { DONE, type Failed, type ReplyTo } from '../../protocols/exchange.js';
import { filterOf, type From, type PublishResult } from '../../protocols/messages.js';
import type { EndFound, Gather, Gathered, Poll, Polled, Publish } from '../../protocols/router.js';
import type { Published, ReaderKey, RouterProtocol, StatsFound } from '../../protocols/router.js';
import { rawRouterRequestSchema, type ShortPoll, type Store } from '../../protocols/router.js';
import type { ShardAdvanced } from '../../protocols/router.js';
import type { Append, Appended, ShardProtocol } from '../../protocols/shard.js';
import type { ActorSpec, Behaviour, Letter, LetterOf, Observer } from '../runtime/actor.js';
import type { Context } from '../runtime/context.js';
import { done, refusing, type Task } from '../runtime/task.js';
import { Feed } from './feed.js';
import { OpenPoll, type PollOrder } from './open-poll.js';
import { Caller, Outbox } from './outbox.js';
import { Placement } from './placement.js';
import type { PublishGate } from './publish-gate.js';
import { storeChain, storeSideBySide } from './spreading.js';
import { sumStats } from './stats.js';

const LISTED_POLLS = 10;

export interface RouterOptions {
  readonly topology: () => Topology;
  readonly gate: PublishGate;
  readonly observer: Observer;
}

/** What the Router keeps for a queue once it has been used. */
interface Route {
  readonly placement: Placement;
  readonly cursors: CursorCodec;
  readonly feed: Feed;
}

function toAppend({ publications, origin, chained }: Store): Append {
  return { type: 'append', publications, origin, chained };
}

class Router implements Behaviour<RouterProtocol> {
  readonly #routes = new Map<string, Route>();
  readonly #polls = new Map<ReaderKey | OpenPoll, OpenPoll>();
  /** Raw publishes that have passed the gate and are not answered. */
  readonly #admitted = new Set<readonly Publication[]>();
  readonly #outbox = new Outbox({
    soon: (flush) => this.context.later(flush),
    send: (request, onReply) => {
      this.#admitted.add(request.publications);
      this.context.run(this.#storeAdmitted(request, onReply));
    },
    release: (publications) => {
      this.#admitted.delete(publications);
      this.options.gate.release(publications);
    },
    overlaps: () => false,
  });
  readonly #short = { bytes: 0 };
  #hurried = false;

  constructor(
    private readonly context: Context<RouterProtocol>,
    private readonly options: RouterOptions,
  ) {}

  receive(letter: Letter<RouterProtocol>): void {
    const { context } = this;
    if (letter.type !== 'publish') this.#outbox.flush();
    switch (letter.type) {
      case 'store':
        return this.#passOn(letter);
      case 'publish':
        return refusing(letter, () => this.#publish(letter));
      case 'poll':
        return context.serve(letter, this.#poll(letter.event));
      case 'gather':
        return context.serve(letter, this.#gather(letter.event));
      case 'findEnd':
        return context.serve(letter, this.#findEnd(letter.event.queue));
      case 'stats':
        return context.serve(letter, this.#stats(letter.event.queue));
      case 'purge':
        return context.serve(letter, done(this.#askShards(letter.event.queue, { type: 'purge' })));
      case 'cancel':
        this.#polls.get(letter.event.reader)?.cancel();
        return letter.reply(DONE);
      case 'queueRemoved':
        return this.#forget(letter.event.queue);
      case 'advanced':
        return this.#advance(letter.event);
    }
  }

  hurry(): void {
    this.#hurried = true;
    for (const poll of this.#polls.values()) poll.cancel();
  }

  dispose(): void {
    this.#outbox.flush();
    this.options.gate.release([...this.#admitted].flat());
    for (const poll of this.#polls.values()) poll.end();
  }

  describe(): Details {
    const nowMs = this.context.clock.elapsedMs();
    const shortPolls = [...this.#polls.values()].flatMap(
      ({ queue, messages, minBatch, shortSinceMs }): ShortPoll[] =>
        shortSinceMs === undefined
          ? []
          : [
              {
                queue: queue.settings.name,
                messages: messages.length,
                minBatch,
                forMs: Math.round(nowMs - shortSinceMs),
              },
            ],
    );
    const queues = this.options.topology().queues.size;
    return { queues, polls: this.#polls.size, shortPolls: shortPolls.slice(0, LISTED_POLLS) };
  }

  #queue(name: string): RunningQueue {
    return findQueue(this.options.topology(), name);
  }

  #route(queue: string): Route {
    let route = this.#routes.get(queue);
    if (!route) {
      const { context } = this;
      const { shards } = this.#queue(queue);
      route = {
        cursors: new CursorCodec(queue, shards.length),
        placement: new Placement(this.options.topology(), queue),
        feed: new Feed(context, shards, (shard) =>
          context.tell(context.self, { type: 'advanced', queue, shard }),
        ),
      };
      this.#routes.set(queue, route);
    }
    return route;
  }

  #forget(queue: string): void {
    this.#routes.delete(queue);
    for (const poll of this.#polls.values()) if (poll.queue.settings.name === queue) poll.cancel();
  }

  #advance({ queue, shard }: ShardAdvanced): void {
    const latencyMs = this.options.topology().queues.get(queue)?.settings.latencyMs ?? 0;
    this.#routes.get(queue)?.feed.advance(shard, latencyMs);
  }

  #publish(letter: LetterOf<Publish, Published>): void {
    const { queue, messages, shardingKey, audience, urgent = false } = letter.event;
    const { settings } = this.#queue(queue);
    const publication = this.options.gate.admitBatch(settings, messages, shardingKey, audience);
    publication.urgent = urgent;
    const resolve = (results: PublishResult[]): void =>
      letter.reply({ type: 'published', results });
    this.#outbox.add(queue, publication, new Caller(resolve, (error) => letter.fail(error), false));
  }

  *#storeAdmitted(request: Store, onReply: (reply: Appended | Failed) => void): Task {
    let reply: Appended | Failed;
    try {
      reply = yield* this.#store(request);
    } catch (error) {
      reply = { type: 'failed', error: expected(error) };
    }
    onReply(reply);
  }

  /** With one shard there is nothing to split or to put together. */
  #passOn(letter: LetterOf<Store, Appended>): void {
    const shards = this.options.topology().queues.get(letter.event.queue)?.shards;
    if (shards?.length !== 1) return this.context.serve(letter, this.#store(letter.event));
    this.context.relay(letter, shards[0]!, toAppend(letter.event));
  }

  *#store(request: Store): Task<Appended> {
    const { context } = this;
    const { shards } = this.#queue(request.queue);
    if (shards.length === 1) return yield* context.ask(shards[0]!, toAppend(request));
    const { placement } = this.#route(request.queue);
    const store = request.chained ? storeChain : storeSideBySide;
    return { type: 'appended', outcomes: yield* store(context, shards, placement, request) };
  }

  *#poll(request: Poll): Task<Polled> {
    const { queue, minBatch, maxBatch, reader, patient, atOnce, endIds, outlet, batches } = request;
    const { filter = filterOf(request) } = request;
    checkFilter(this.#queue(queue).settings, filter);
    const { cursors } = this.#route(queue);
    const { firstShard, notBeforeMs, shards } = yield* this.#resolve(queue, request.from);
    const selections = shards.map(({ position }) => ({ filter, position, notBeforeMs }));
    const order = {
      selections,
      firstShard,
      minBatch,
      maxBatch,
      reader,
      patient,
      atOnce,
      endIds,
      outlet,
      batches,
    };
    const poll = yield* this.#runPoll(queue, order, shards);
    const { identities, stamps, neededIds, ends } = poll;
    const cursorAt = (positions: readonly number[]): string =>
      cursors.encode({
        firstShard: poll.nextShard,
        notBeforeMs,
        shards: positions.map((position, shard) => ({
          identity: identities[shard]!,
          position,
          stampMs: stamps[shard]!,
          neededId: neededIds[shard],
        })),
      });
    const cursor = cursorAt(poll.positions);
    const between = poll.positionsBetween().map(cursorAt);
    const messages = poll.takeMessages();
    if (!batches) return { type: 'polled', messages, cursor };
    return { type: 'polled', messages, cursor, batchSize: poll.maxBatch, cursors: between, ends };
  }

  *#gather(request: Gather): Task<Gathered> {
    const poll = yield* this.#runPoll(request.queue, request, []);
    const { sizeBytes, maxBatch: batchSize, positions, nextShard, trickled } = poll;
    const messages = poll.takeMessages();
    const stampMs = Math.max(...poll.stamps);
    return {
      type: 'gathered',
      messages,
      sizeBytes,
      batchSize,
      positions,
      stampMs,
      nextShard,
      trickled,
    };
  }

  *#runPoll(queue: string, order: PollOrder, from: Cursor['shards']): Task<OpenPoll> {
    const { feed } = this.#route(queue);
    const { layout } = this.options.topology().settings;
    const running = this.#queue(queue);
    const poll = new OpenPoll(this.context, running, feed, order, from, layout, this.#short);
    const key = order.reader ?? poll;
    if (this.#hurried) poll.cancel();
    this.#polls.set(key, poll);
    try {
      yield* poll.run();
    } finally {
      this.#polls.delete(key);
      poll.end();
    }
    return poll;
  }

  *#resolve(queue: string, from: From = 'start'): Task<Cursor> {
    const cursor = this.#route(queue).cursors.parse(from);
    if (cursor) return cursor;
    const shards = yield* this.#askShards(queue, { type: 'locate', notBeforeMs: Infinity });
    return { firstShard: 0, notBeforeMs: 0, shards };
  }

  *#findEnd(queue: string): Task<EndFound> {
    const end = yield* this.#resolve(queue, 'end');
    return { type: 'endFound', cursor: this.#route(queue).cursors.encode(end) };
  }

  *#stats(queue: string): Task<StatsFound> {
    const measures = yield* this.#askShards(queue, { type: 'measure' });
    return {
      type: 'statsFound',
      stats: sumStats(measures, this.options.topology().partitions.length),
    };
  }

  *#askShards<const Request extends ShardProtocol['event']>(
    queue: string,
    request: Request,
  ): Task<ReplyTo<ShardProtocol, Request>[]> {
    const { context } = this;
    return yield* context.all(
      this.#queue(queue).shards.map((shard) => context.ask(shard, request)),
    );
  }
}

export function router(options: RouterOptions): ActorSpec<RouterProtocol> {
  return {
    kind: 'Router',
    name: 'router',
    create: (context) => new Router(context, options),
    admit: (raw) => check(compiled(rawRouterRequestSchema), raw, 'router event'),
    writes: ['publish', 'store', 'purge'],
    observer: options.observer,
  };
}
