import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { invalidRequest } from '../../../protocols/check.js';
import type { TraceEvent } from '../../../protocols/dump.js';
import { closedError } from '../../../protocols/errors.js';
import { DONE, type ReplyTo } from '../../../protocols/exchange.js';
import type { Spillway } from '../../api/spillway.js';
import type { Batch, Subscription } from '../../api/subscription.js';
import type { Trace } from '../../inspect/trace.js';
import type * as Wire from './events.js';
import { publishInOrder } from './publish-in-order.js';

/** Answers one caller's requests, through the handles that the embedding program has. */
export class Service implements Wire.Answerer {
  readonly #polls = new Set<Subscription>();
  #trace: Trace | undefined;

  constructor(private readonly spillway: Spillway) {}

  ask<const Request extends Wire.WireRequest>(
    request: Request,
  ): Promise<ReplyTo<Wire.WireProtocol, Request>> {
    return this.#answer(request) as Promise<ReplyTo<Wire.WireProtocol, Request>>;
  }

  close(): void {
    for (const subscription of this.#polls) void subscription.close();
    this.#trace?.destroy();
  }

  async #answer(request: Wire.WireRequest): Promise<Wire.WireProtocol['reply']> {
    const { spillway } = this;
    switch (request.type) {
      case 'listQueues':
        return this.#listQueues();
      case 'publish':
        return publishInOrder(spillway, request);
      case 'poll':
        return this.#poll(request);
      case 'stats':
        return this.#stats(request.queue);
      case 'seek':
        await spillway.queue(request.queue).group(request.group).seek(request.to);
        return DONE;
      case 'deleteGroup':
        await spillway.queue(request.queue).group(request.group).delete();
        return DONE;
      case 'redrive': {
        const group = spillway.queue(request.queue).group(request.group);
        return { type: 'redriven', count: await group.redrive(request.deadLetter) };
      }
      case 'dump':
        return { type: 'dumped', dump: spillway.dump() };
      case 'trace':
        this.#trace?.destroy();
        this.#trace = spillway.trace({ path: request.path });
        return DONE;
      case 'readTrace':
        return { type: 'traced', events: await this.#readTrace() };
      case 'backup':
        await spillway.backup(request.directory);
        return DONE;
    }
  }

  #listQueues(): Wire.QueuesListed {
    const queues = [...this.spillway.system.topology.queues.values()].map(
      ({ settings: { name, maxMessageBytes, walMode } }) => ({ name, maxMessageBytes, walMode }),
    );
    return { type: 'queuesListed', queues };
  }

  async #poll(request: Wire.Poll): Promise<Wire.Polled> {
    const { queue, wait, from, routingKey, shardingKey, minBatch, maxBatch } = request;
    const options = { from, routingKey, shardingKey, minBatch, maxBatch };
    await using subscription = this.spillway.queue(queue).subscribe(options);
    this.#polls.add(subscription);
    try {
      const batch = await (wait ? this.#waitForBatch(subscription) : scanOnce(subscription));
      return { type: 'polled', ...batch };
    } finally {
      this.#polls.delete(subscription);
    }
  }

  /** Another process's wait must not keep this one alive, so the poll's hold is taken back. */
  async #waitForBatch(subscription: Subscription): Promise<Batch> {
    const { liveness } = this.spillway.system.runtime;
    liveness.release();
    try {
      for await (const batch of subscription) return batch;
      throw closedError();
    } finally {
      liveness.hold();
    }
  }

  async #stats(queue: string): Promise<Wire.StatsFound> {
    const { messages, bytes, groups } = await this.spillway.queue(queue).stats();
    const listed = Object.entries(groups).map(([name, stats]) => ({ name, ...stats }));
    return { type: 'statsFound', messages, bytes, groups: listed };
  }

  async #readTrace(): Promise<TraceEvent[]> {
    const trace = this.#trace;
    if (!trace) throw invalidRequest('event', 'readTrace needs a trace before it');
    const events: TraceEvent[] = [];
    for (;;) {
      for (let event; (event = trace.read() as TraceEvent | null);) events.push(event);
      if (events.length > 0) return events;
      if (this.spillway.system.closed) throw closedError();
      await once(trace, 'readable');
    }
  }
}

/** Closing makes a poll that is under way return what it has found. */
async function scanOnce(subscription: Subscription): Promise<Batch> {
  const [batch] = await Promise.all([
    subscription.poll(),
    nextTurn().then(() => subscription.close()),
  ]);
  return batch;
}
