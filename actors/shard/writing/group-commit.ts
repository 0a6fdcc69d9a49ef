import type { Draft, Publication } from '../../../protocols/drafts.js';
import { expected, SpillwayError } from '../../../protocols/errors.js';
import { Outcomes } from '../../../protocols/outcomes.js';
import type { Append } from '../../../protocols/shard.js';
import type { Task } from '../../runtime/task.js';
import { Entry, type RecordView } from '../format/record.js';
import { hashKey, type KeyHash } from '../keys/key-table.js';
import { everything, type Source, Walk } from '../reading/walk.js';
import type { SizeLimit } from '../upkeep/size-limit.js';
import type { BucketSpreader } from './bucket-spreader.js';
import { firstDifference } from './same-content.js';

/** The earlier message with a key. `draft` is set if it is part of this very append. */
interface Holder {
  readonly id: number;
  readonly sizeBytes: number;
  readonly draft?: Draft;
  /** The one before it in its slot of this append, which has the slot again if it is refused. */
  readonly displaced?: Holder | undefined;
}

/** A map finds a small integer several times faster than a string that it has not seen. */
function slotOf(hash: KeyHash): number {
  return hash[3] >> 2;
}

function holderOf(key: string, latest: Holder | undefined): Holder | undefined {
  while (latest && latest.draft!.deduplicationKey !== key) latest = latest.displaced;
  return latest;
}

/**
 * Decides what one append stores: gives out ids, and judges duplicates and the queue's size. The
 * log learns nothing of it until it is written, so a refusal or a failed write leaves no trace.
 */
export class GroupCommit {
  readonly entries: Entry[] = [];
  /** Of the entries that have a deduplication key, in their order. */
  readonly hashes: KeyHash[] = [];
  #holders: Map<number, Holder | undefined> | undefined;

  constructor(
    private readonly source: Source,
    private readonly sizeLimit: SizeLimit,
    private readonly spreader: BucketSpreader,
    public nextId: number,
  ) {}

  /** Whether an append needs `judge`. The others go through `accept`, which never waits. */
  needsJudging({ publications }: Append): boolean {
    return this.sizeLimit.applies || publications.some(({ keyed }) => keyed);
  }

  accept({ publications }: Append): Outcomes {
    const outcomes = new Outcomes();
    const firstId = this.nextId;
    for (const publication of publications) {
      for (const draft of publication.drafts) this.#store(publication, draft, false);
    }
    outcomes.accept(this.source.tools.shardName, firstId, this.nextId - firstId, false);
    return outcomes;
  }

  /** Accepts all of each publication or none. */
  *judge({ publications, chained }: Append): Task<Outcomes> {
    const outcomes = new Outcomes();
    for (let index = 0; index < publications.length; index++) {
      const publication = publications[index]!;
      const before = { entries: this.entries.length, hashes: this.hashes.length, id: this.nextId };
      try {
        outcomes.append(yield* this.#judge(publication), index);
      } catch (error) {
        this.#takeBack(before);
        outcomes.refuse(expected(error), index, chained ? publications.length : index + 1);
        if (chained) break;
      }
    }
    return outcomes;
  }

  #takeBack(before: Record<'entries' | 'hashes' | 'id', number>): void {
    this.entries.length = before.entries;
    this.nextId = before.id;
    for (const slot of this.hashes.splice(before.hashes).map(slotOf)) {
      this.#holders!.set(slot, this.#holders!.get(slot)!.displaced);
    }
  }

  *#judge(publication: Publication): Task<Outcomes> {
    const { tools, log } = this.source;
    const mode = tools.settings().deduplicationMode;
    const holders = (this.#holders ??= new Map<number, Holder | undefined>());
    const outcomes = new Outcomes();
    let index = 0;
    const place = (): string => describePlace(publication, index);
    // Lookups that follow each other overlap their cache misses. Only `#compare` waits before these
    // are used, and it notices a holder that was trimmed meanwhile.
    const hashes = hashesOf(publication);
    const stored = hashes.map((hash) => hash && log.keys.find(hash));
    let storedBytes = 0;
    let replacedBytes = 0;
    for (; index < publication.drafts.length; index++) {
      const draft = publication.drafts[index]!;
      const hash = hashes[index];
      let holder: Holder | undefined;
      if (hash) {
        const displaced = holders.get(slotOf(hash));
        holder = holderOf(draft.deduplicationKey!, displaced) ?? stored[index];
        if (holder && mode === 'basic') throw duplicateError(place(), holder);
        if (holder && mode === 'extended') holder = yield* this.#compare(draft, holder, place);
        if (holder && mode !== 'keep_latest') {
          outcomes.accept(tools.shardName, holder.id, 1, true);
          continue;
        }
        const { sizeBytes } = draft;
        holders.set(slotOf(hash), { id: this.nextId, sizeBytes, draft, displaced });
        this.hashes.push(hash);
      }
      storedBytes += draft.sizeBytes;
      replacedBytes += holder?.sizeBytes ?? 0;
      outcomes.accept(tools.shardName, this.nextId, 1, holder !== undefined);
      this.#store(publication, draft, holder !== undefined);
    }
    if (this.sizeLimit.applies)
      yield* this.sizeLimit.admit(publication, storedBytes, storedBytes - replacedBytes);
    return outcomes;
  }

  #store({ bucket, audience }: Publication, draft: Draft, replaces: boolean): void {
    const id = this.nextId++;
    this.entries.push(new Entry(draft, id, bucket || this.spreader.next(), replaces, audience));
  }

  /** Returns the holder if the contents are equal, and nothing if it was trimmed meanwhile. */
  *#compare(draft: Draft, holder: Holder, place: () => string): Task<Holder | undefined> {
    let first = holder.draft;
    const visit = (record: RecordView): 'enough' => {
      first = record.toEntry().draft;
      return 'enough';
    };
    if (!first) yield* new Walk(this.source, everything(holder.id)).to(holder.id + 1, { visit });
    if (!first) return undefined;
    const difference = firstDifference(first, draft);
    if (!difference) return holder;
    throw new SpillwayError(
      'PAYLOAD_MISMATCH',
      `${place()} has the deduplication key of ${describeHolder(holder)} but differs in its ` +
        `${difference}: payload may be corrupted. This publish stored nothing. Repeat a message unchanged.`,
    );
  }
}

function hashesOf({ drafts, keyed }: Publication): (KeyHash | undefined)[] {
  if (!keyed) return [];
  return drafts.map(({ deduplicationKey: key }) => (key === undefined ? undefined : hashKey(key)));
}

function describePlace({ drafts }: Publication, index: number): string {
  return drafts.length === 1 ? 'The message' : `The message at index ${index} of the batch`;
}

function describeHolder({ id, draft }: Holder): string {
  return draft ? 'one that is being published with it' : `the stored message ${id}`;
}

function duplicateError(place: string, holder: Holder): SpillwayError {
  return new SpillwayError(
    'DUPLICATE',
    `${place} has the deduplication key of ${describeHolder(holder)}. This publish stored ` +
      'nothing. Use another key, or a deduplication_mode that accepts duplicates.',
  );
}
