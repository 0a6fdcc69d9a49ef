import type { SpillingSettings } from '../../config/settings.js';
import { check, compiled } from '../../protocols/check.js';
import type { Details } from '../../protocols/dump.js';
import { SpillwayError } from '../../protocols/errors.js';
import type { Ref } from '../../protocols/exchange.js';
import type { FilesProtocol } from '../../protocols/files.js';
import { MIN_PART_BYTES, POOL_SLOTS, SPARSE_PART_MS } from '../../protocols/limits.js';
import type { Allocator } from '../../protocols/memory.js';
import {
  type ClientKey,
  type ClientType,
  clientTypeOf,
  type ClientTypeUsage,
  rawSpillRequestSchema,
  type SpillingProtocol,
} from '../../protocols/spilling.js';
import type { ActorSpec, Behaviour, Letter, Observer } from '../runtime/actor.js';
import { Chore } from '../runtime/chore.js';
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
  /** Its copies count against the quota, so one runs at a time, and a write that needs room waits. */
  readonly #compaction = new Slots(1);
  readonly #sweeping: Chore;

  constructor(
    private readonly context: Context<SpillingProtocol>,
    { settings, files, allocator }: SpillingOptions,
  ) {
    const mover = new ExtentMover(context, new Slots(settings().workersCount * POOL_SLOTS));
    const account = allocator.open('spilling');
    const queued = { raw: 0, patient: 0 };
    this.#tools = { scope: context, files, mover, totals: new Totals(), settings, account, queued };
    this.#sweeping = new Chore(context, () => this.#sweep());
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
    const byType = new Map<ClientType, ClientTypeUsage>();
    for (const { key, blobCount, shelf } of clients) {
      const type = clientTypeOf(key);
      const usage = byType.get(type) ?? { type, clients: 0, blobs: 0, diskBytes: 0 };
      usage.clients += 1;
      usage.blobs += blobCount;
      usage.diskBytes += shelf.diskBytes;
      byType.set(type, usage);
    }
    return {
      clients: clients.length,
      blobs: clients.reduce((sum, client) => sum + client.blobCount, 0),
      parts: totals.parts,
      diskBytes: totals.diskBytes,
      ...(maxTotalBytes < Infinity && { quotaBytes: maxTotalBytes }),
      queued: queued.raw + queued.patient,
      byType: [...byType.values()],
    };
  }

  #addClient(key: ClientKey): Client {
    const client = new Client(key, this.#tools);
    this.#clients.set(key, client);
    return client;
  }

  *#work(client: Client): Task {
    const { settings, totals } = this.#tools;
    for (let letter; (letter = client.nextRequest);) {
      const sizeBytes = letter.type === 'write' ? letter.event.blob.length : undefined;
      if (sizeBytes !== undefined && exceededKey(settings(), client.usage, sizeBytes)) {
        yield* this.#compaction.run(this.#makeRoom(client, sizeBytes));
      }
      yield* client.turn.run(client.round());
      if (totals.diskBytes > totals.liveBytes) this.#sweeping.requestAfter(SPARSE_PART_MS);
      // A round that only refuses never waits, and many of them would hold the event loop.
      if (client.nextRequest) yield* afterOthers();
    }
    client.working = false;
    if (client.blobCount === 0) this.#clients.delete(client.key);
  }

  /** The quota counts whole parts. Where deleted blobs are all that is in the way, this frees them. */
  *#makeRoom(client: Client, sizeBytes: number): Task {
    const { settings } = this.#tools;
    const exceeded = (): string | undefined => exceededKey(settings(), client.usage, sizeBytes);
    if (!exceeded() || exceededKey(settings(), client.liveUsage, sizeBytes)) return;
    // Copying a large part to gain a sliver, at every write, would all but stop the client.
    const worthwhile = (part: Part): boolean =>
      part.deadBytes > 0 && part.liveBytes <= Math.max(MIN_PART_BYTES, 8 * part.deadBytes);
    for (const [owner, part] of this.#partsWhere(worthwhile)) {
      if (owner === client || exceeded() === 'max_total_size') yield* this.#compact(owner, part);
      if (!exceeded()) return;
    }
  }

  /** Compacts sparse parts, but for those that are still being emptied. */
  *#sweep(): Task {
    const sparse = (part: Part): boolean => part.deadBytes > 0 && part.deadBytes >= part.liveBytes;
    for (const [owner, part] of this.#partsWhere(sparse)) {
      const quiet = this.context.clock.elapsedMs() - part.shrunkAtMs >= SPARSE_PART_MS / 2;
      if (quiet) yield* this.#compaction.run(this.#compact(owner, part));
      else this.#sweeping.requestAfter(SPARSE_PART_MS);
    }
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
    admit: (raw) => check(compiled(rawSpillRequestSchema), raw, 'spilling event'),
    observer: options.observer,
  };
}
