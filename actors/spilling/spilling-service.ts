import type { SpillingSettings } from '../../config/settings.js';
import { check } from '../../protocols/check.js';
import type { Details } from '../../protocols/dump.js';
import { SpillwayError } from '../../protocols/errors.js';
import type { Ref } from '../../protocols/exchange.js';
import type { FilesProtocol } from '../../protocols/files.js';
import { MIN_PART_BYTES, POOL_SLOTS, SPARSE_PART_MS } from '../../protocols/limits.js';
import type { Allocator } from '../../protocols/memory.js';
import {
  type ClientKey,
  rawSpillRequestSchema,
  type SpillingProtocol,
} from '../../protocols/spilling.js';
import type { ActorSpec, Behaviour, Letter, Observer } from '../runtime/actor.js';
import type { Context } from '../runtime/context.js';
import { Slots } from '../runtime/slots.js';
import { afterOthers, type Task } from '../runtime/task.js';
import { Client, type ClientTools } from './client.js';
import { ExtentMover } from './extents.js';
import type { Part } from './part.js';
import { exceededKey } from './quota.js';
import { Totals } from './shelf.js';

export interface SpillingOptions {
  readonly settings: () => SpillingSettings;
  readonly files: Ref<FilesProtocol>;
  readonly allocator: Allocator;
  readonly observer: Observer;
}

class SpillingService implements Behaviour<SpillingProtocol> {
  readonly #clients = new Map<ClientKey, Client>();
  readonly #tools: ClientTools;
  #sweepDue = false;

  constructor(
    private readonly context: Context<SpillingProtocol>,
    { settings, files, allocator }: SpillingOptions,
  ) {
    const mover = new ExtentMover(context, new Slots(settings().workersCount * POOL_SLOTS));
    const account = allocator.open('spilling');
    const queued = { raw: 0, patient: 0 };
    this.#tools = { scope: context, files, mover, totals: new Totals(), settings, account, queued };
  }

  start(): Task {
    return this.context.tolerate(this.context.ask(this.#tools.files, { type: 'clearParts' }));
  }

  receive(letter: Letter<SpillingProtocol>): void {
    const key = letter.event.client;
    const { queueSize } = this.#tools.settings();
    if (typeof key === 'string' && this.#tools.queued.raw >= queueSize) {
      const problem = `The task queue is full: spilling.io_thread_pool.queue_size is ${queueSize}.`;
      return letter.fail(new SpillwayError('OVERLOADED', `${problem} Wait for replies first.`));
    }
    const client = this.#clients.get(key) ?? this.#addClient(key);
    client.enqueue(letter);
    if (client.working) return;
    client.working = true;
    // The requests behind this one in the mailbox join its round.
    this.context.later(() => this.context.run(this.#work(client)));
  }

  dispose(): void {
    this.#tools.account.close();
  }

  describe(): Details {
    const { totals, settings, queued } = this.#tools;
    const { maxTotalBytes } = settings();
    const clients = [...this.#clients.values()];
    return {
      clients: clients.length,
      blobs: clients.reduce((sum, client) => sum + client.blobCount, 0),
      parts: totals.parts,
      diskBytes: totals.diskBytes,
      ...(maxTotalBytes < Infinity && { quotaBytes: maxTotalBytes }),
      queued: queued.raw + queued.patient,
    };
  }

  #addClient(key: ClientKey): Client {
    const client = new Client(key, this.#tools);
    this.#clients.set(key, client);
    return client;
  }

  *#work(client: Client): Task {
    for (let letter; (letter = client.nextRequest);) {
      if (letter.type === 'write') yield* this.#makeRoom(client, letter.event.blob.length);
      yield* client.turn.run(client.round());
      // A round that only refuses never waits, and many of them would hold the event loop.
      if (client.nextRequest) yield* afterOthers();
    }
    client.working = false;
    if (client.blobCount === 0) this.#clients.delete(client.key);
    this.#planSweep();
  }

  /** The quota counts whole parts. Where deleted blobs are all that is in the way, this frees them. */
  *#makeRoom(client: Client, sizeBytes: number): Task {
    const { settings, totals } = this.#tools;
    const exceeded = (): string | undefined => exceededKey(settings(), client.usage, sizeBytes);
    if (!exceeded()) return;
    const live = { clientBytes: client.shelf.liveBytes, totalBytes: totals.liveBytes };
    if (exceededKey(settings(), live, sizeBytes)) return;
    // Copying a large part to gain a sliver, at every write, would all but stop the client.
    const worthwhile = (part: Part): boolean =>
      part.deadBytes > 0 && part.liveBytes <= Math.max(MIN_PART_BYTES, 8 * part.deadBytes);
    for (const [owner, part] of this.#partsWhere(worthwhile)) {
      if (owner === client || exceeded() === 'max_total_size') yield* this.#compact(owner, part);
      if (!exceeded()) return;
    }
  }

  #planSweep(): void {
    const { totals } = this.#tools;
    if (this.#sweepDue || totals.diskBytes === totals.liveBytes) return;
    this.#sweepDue = true;
    this.context.after(SPARSE_PART_MS, () => this.context.run(this.#sweep()));
  }

  /** Compacts sparse parts, but for those that are still being emptied. */
  *#sweep(): Task {
    let postponed = false;
    for (const [owner, part] of this.#partsWhere((one) => one.deadBytes >= one.liveBytes)) {
      if (this.context.clock.elapsedMs() - part.shrunkAtMs < SPARSE_PART_MS / 2) postponed = true;
      else if (part.deadBytes > 0) yield* this.#compact(owner, part);
    }
    this.#sweepDue = false;
    if (postponed) this.#planSweep();
  }

  #partsWhere(wanted: (part: Part) => boolean): [Client, Part][] {
    return [...this.#clients.values()]
      .flatMap((client) => [...client.shelf.parts].map((part): [Client, Part] => [client, part]))
      .filter(([, part]) => wanted(part))
      .sort(([, left], [, right]) => right.deadBytes - left.deadBytes);
  }

  #compact(owner: Client, part: Part): Task {
    return this.context.tolerate(owner.turn.run(owner.shelf.compact(part)));
  }
}

export function spillingService(options: SpillingOptions): ActorSpec<SpillingProtocol> {
  return {
    kind: 'SpillingService',
    name: 'spilling',
    create: (context) => new SpillingService(context, options),
    admit: (raw) => check(rawSpillRequestSchema, raw, 'spilling event'),
    observer: options.observer,
  };
}
