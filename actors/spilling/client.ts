import Denque from 'denque';
import { expected, SpillwayError } from '../../protocols/errors.js';
import { MAX_BLOB_BYTES, MAX_CLIENT_BLOBS, MAX_EXTENT_BYTES } from '../../protocols/limits.js';
import type { Account } from '../../protocols/memory.js';
import type { BlobId, ClientKey, SpillingProtocol } from '../../protocols/spilling.js';
import { formatBytes, quote } from '../../protocols/text.js';
import type { Letter } from '../runtime/actor.js';
import { Slots } from '../runtime/slots.js';
import type { Task } from '../runtime/task.js';
import type { Transfer } from './extents.js';
import type { Placement } from './part.js';
import { quotaError, type Usage } from './quota.js';
import { Shelf, type ShelfTools } from './shelf.js';

/** A round is what one client has at the IOWorkers at a time. It takes at least a few blobs. */
const ROUND_BYTES = 4 * MAX_EXTENT_BYTES;
const ROUND_MIN_BLOBS = 4;
const ROUND_MAX_BLOBS = 512;
/** What listing one blob costs in RAM, besides the text of its id. */
const BLOB_ENTRY_BYTES = 150;

type Request = Letter<SpillingProtocol>;
type RequestOf<Type extends Request['type']> = Extract<Request, { type: Type }>;
type Job<Type extends Request['type']> = Transfer & { readonly letter: RequestOf<Type> };

export interface ClientTools extends ShelfTools {
  /** Holds the lists of blobs. */
  readonly account: Account;
  /** Requests that wait for their round. Only the raw ones count against `queue_size`. */
  readonly queued: { raw: number; patient: number };
}

/** One client's blobs and waiting requests. They take effect in order, a round at a time. */
export class Client {
  readonly name: string;
  readonly #waiting = new Denque<Request>();
  readonly shelf: Shelf;
  /** Held by a round or by compaction. */
  readonly turn = new Slots(1);
  readonly #blobs = new Map<BlobId, Placement>();
  #listedBytes = 0;
  working = false;

  constructor(
    readonly key: ClientKey,
    private readonly tools: ClientTools,
  ) {
    this.name = typeof key === 'string' ? key : (key.description ?? '');
    this.shelf = new Shelf(tools);
  }

  get blobCount(): number {
    return this.#blobs.size;
  }

  get usage(): Usage {
    const { diskBytes, reservedBytes } = this.tools.totals;
    return { clientBytes: this.shelf.diskBytes, totalBytes: diskBytes + reservedBytes };
  }

  /** What `usage` would be if deleted blobs took no space. */
  get liveUsage(): Usage {
    const { liveBytes, reservedBytes } = this.tools.totals;
    return { clientBytes: this.shelf.liveBytes, totalBytes: liveBytes + reservedBytes };
  }

  get nextRequest(): Request | undefined {
    return this.#waiting.peekFront();
  }

  enqueue(letter: Request): void {
    this.#waiting.push(letter);
    this.#countQueued(1);
  }

  /** Answers the first waiting request, and as many of the same type as can go with it. */
  *round(): Task {
    const first = this.nextRequest!;
    switch (first.type) {
      case 'write':
        return yield* this.#write();
      case 'read':
        return yield* this.#read();
      case 'delete':
        return yield* this.#delete();
      case 'close':
        this.#dequeue();
        yield* this.shelf.removeAll();
        this.#countListed(-this.#listedBytes);
        this.#blobs.clear();
        return first.reply({ type: 'closed' });
    }
  }

  #dequeue(): Request {
    this.#countQueued(-1);
    return this.#waiting.shift()!;
  }

  #countQueued(change: number): void {
    if (typeof this.key === 'string') this.tools.queued.raw += change;
    else this.tools.queued.patient += change;
  }

  /** The next request, if it has this type and the round has room for it. */
  #next<Type extends Request['type']>(
    type: Type,
    blobs: number,
    sizeBytes: number,
  ): RequestOf<Type> | undefined {
    const full = blobs >= ROUND_MAX_BLOBS || (blobs >= ROUND_MIN_BLOBS && sizeBytes >= ROUND_BYTES);
    const letter = this.nextRequest;
    return !full && letter?.type === type ? (letter as RequestOf<Type>) : undefined;
  }

  /** A request that fails ends its round, so that its reply follows those before it. */
  #refuse(earlierJobs: number, error: SpillwayError): void {
    if (earlierJobs === 0) this.#dequeue().fail(error);
  }

  *#write(): Task {
    const jobs: Job<'write'>[] = [];
    let roundBytes = 0;
    for (let letter; (letter = this.#next('write', jobs.length, roundBytes));) {
      const { blobId, blob } = letter.event;
      try {
        this.#admit(blobId, blob.length);
        const placement =
          this.shelf.place(blob.length) ?? (yield* this.shelf.placeInNewPart(blob.length));
        this.#list(blobId, placement);
        jobs.push({ letter, placement, bytes: blob });
      } catch (error) {
        this.#refuse(jobs.length, expected(error));
        break;
      }
      roundBytes += blob.length;
      this.#dequeue();
    }
    yield* this.shelf.write(jobs);
    for (const { letter, error } of jobs) {
      const { blobId } = letter.event;
      if (error) {
        this.#unlist(blobId);
        letter.fail(error);
      } else letter.reply({ type: 'written', blobId });
    }
  }

  #admit(blobId: BlobId, sizeBytes: number): void {
    const settings = this.tools.settings();
    if (!settings.enabled) {
      throw new SpillwayError('SPILL_LIMIT', 'Nothing can spill while spilling.enable is false.');
    }
    if (sizeBytes > MAX_BLOB_BYTES) {
      const problem = `A blob may have ${formatBytes(MAX_BLOB_BYTES)}; this has ${sizeBytes} bytes.`;
      throw new SpillwayError('TOO_LARGE', `${problem} Split it.`);
    }
    if (this.#blobs.has(blobId)) {
      const problem = `${quote(this.name)} already has the blob ${showId(blobId)}.`;
      throw new SpillwayError('BLOB_EXISTS', `${problem} Delete it first, or pick another id.`);
    }
    if (this.#blobs.size >= MAX_CLIENT_BLOBS) {
      const problem = `${quote(this.name)} has ${MAX_CLIENT_BLOBS} blobs, the most for one client.`;
      throw new SpillwayError('SPILL_LIMIT', `${problem} Write fewer and larger ones.`);
    }
    const error = quotaError(settings, this.usage, sizeBytes, this.name);
    if (error) throw error;
  }

  *#read(): Task {
    const jobs: Job<'read'>[] = [];
    const taken = new Set<Placement>();
    let roundBytes = 0;
    for (let letter; (letter = this.#next('read', jobs.length, roundBytes));) {
      const { blobId, remove, into } = letter.event;
      const placement = this.#blobs.get(blobId);
      if (!placement || taken.has(placement)) {
        const problem = `${quote(this.name)} has no blob ${showId(blobId)}.`;
        const hint = 'It was never written, or has been taken or deleted.';
        this.#refuse(jobs.length, new SpillwayError('BLOB_NOT_FOUND', `${problem} ${hint}`));
        break;
      }
      if (remove) taken.add(placement);
      jobs.push({ letter, placement, bytes: into });
      roundBytes += placement.sizeBytes;
      this.#dequeue();
    }
    yield* this.tools.mover.read(jobs);
    if (taken.size > 0) {
      const removed = jobs.filter(({ letter, error }) => letter.event.remove && !error);
      yield* this.#discard(removed.map(({ letter }) => letter.event.blobId));
    }
    for (const { letter, bytes, error } of jobs) {
      if (error) letter.fail(error);
      else letter.reply({ type: 'blob', blobId: letter.event.blobId, blob: bytes as Buffer });
    }
  }

  *#delete(): Task {
    const letters: RequestOf<'delete'>[] = [];
    while (this.#next('delete', letters.length, 0)) {
      letters.push(this.#dequeue() as RequestOf<'delete'>);
    }
    yield* this.#discard(letters.map(({ event }) => event.blobId));
    for (const letter of letters) letter.reply({ type: 'deleted', blobId: letter.event.blobId });
  }

  *#discard(blobIds: readonly BlobId[]): Task {
    const freed: Pick<Transfer, 'placement'>[] = [];
    for (const blobId of blobIds) {
      const placement = this.#blobs.get(blobId);
      if (!placement) continue;
      this.#unlist(blobId);
      this.shelf.free(placement);
      freed.push({ placement });
    }
    yield* this.shelf.removeEmpty(freed);
  }

  #list(blobId: BlobId, placement: Placement): void {
    this.#blobs.set(ownCopy(blobId), placement);
    this.#countListed(entryBytes(blobId));
  }

  #unlist(blobId: BlobId): void {
    this.#blobs.delete(blobId);
    this.#countListed(-entryBytes(blobId));
  }

  #countListed(bytes: number): void {
    this.#listedBytes += bytes;
    this.tools.account.add(bytes);
  }
}

function entryBytes(blobId: BlobId): number {
  return BLOB_ENTRY_BYTES + (typeof blobId === 'string' ? Buffer.byteLength(blobId) : 0);
}

/** A string that was cut from a larger one keeps that one alive, outside the budget. */
function ownCopy(blobId: BlobId): BlobId {
  return typeof blobId === 'string' ? (JSON.parse(JSON.stringify(blobId)) as string) : blobId;
}

function showId(blobId: BlobId): string {
  return typeof blobId === 'string' ? quote(blobId) : String(blobId);
}
