import type { Publication } from '../../protocols/drafts.js';
import type { SpillwayError } from '../../protocols/errors.js';
import type { Failed } from '../../protocols/exchange.js';
import { GROUP_COMMIT_BYTES, MAX_BUNDLE_MESSAGES } from '../../protocols/limits.js';
import { letGo } from '../../protocols/lists.js';
import type { PublishResult } from '../../protocols/messages.js';
import { OutcomeReader, Outcomes } from '../../protocols/outcomes.js';
import type { Store } from '../../protocols/router.js';
import type { Appended } from '../../protocols/shard.js';

/** Fewer messages cost less than a request does. */
const MIN_HALF_MESSAGES = 32;

export interface OutboxHooks {
  /** Calls `flush` once the publishes that come together have all been added. */
  soon(flush: () => void): void;
  send(request: Store, onReply: (reply: Appended | Failed) => void): void;
  /** These have their reply. */
  release(publications: readonly Publication[]): void;
  /** Whether the queue's publishes are worked on beside this process, and wait for nothing there. */
  overlaps(queue: string): boolean;
}

/** A class for the reason that `Draft` is one. */
export class Caller {
  constructor(
    readonly resolve: (value: never) => void,
    readonly reject: (error: SpillwayError) => void,
    /** It published one message, and wants one result. */
    readonly single: boolean,
  ) {}
}

class Bundle {
  readonly publications: Publication[];
  readonly #callers: Caller[];
  messages: number;
  #sizeBytes: number;

  constructor(
    readonly queue: string,
    first: Publication,
    caller: Caller,
  ) {
    this.publications = [first];
    this.#callers = [caller];
    this.messages = first.drafts.length;
    this.#sizeBytes = first.sizeBytes;
  }

  get full(): boolean {
    return this.messages >= MAX_BUNDLE_MESSAGES || this.#sizeBytes >= GROUP_COMMIT_BYTES;
  }

  add(publication: Publication, caller: Caller): void {
    this.publications.push(publication);
    this.#callers.push(caller);
    this.messages += publication.drafts.length;
    this.#sizeBytes += publication.sizeBytes;
  }

  settle(reply: Appended | Failed): void {
    const { publications } = this;
    const reader = new OutcomeReader(
      reply.type === 'failed' ? Outcomes.refusing(publications, reply.error) : reply.outcomes,
    );
    this.#callers.forEach(({ resolve, reject, single }, index) => {
      const refusal = reader.nextPublication();
      if (refusal) reject(refusal);
      else
        resolve((single ? reader.nextResult() : reader.nextResults(publications[index]!)) as never);
    });
    letGo(publications);
    letGo(this.#callers);
  }
}

/** Gathers publishes that come together, so that each queue's travel on as one event. */
export class Outbox {
  /** In the order of their first publishes. */
  #bundles: Bundle[] | undefined;
  /** Those that can take more, once there are several. Most ticks have one, and need no map. */
  #open: Map<string, Bundle> | undefined;
  #last: Bundle | undefined;
  #unanswered = 0;
  /** Messages that have been answered since the last flush. Their callers tend to come again. */
  #answered = 0;

  constructor(private readonly hooks: OutboxHooks) {}

  addOne(queue: string, publication: Publication): Promise<PublishResult> {
    return new Promise((resolve, reject) => {
      this.add(queue, publication, new Caller(resolve, reject, true));
    });
  }

  addBatch(queue: string, publication: Publication): Promise<PublishResult[]> {
    return new Promise((resolve, reject) => {
      this.add(queue, publication, new Caller(resolve, reject, false));
    });
  }

  /** Sends what has gathered. Any other request does this first, so that it cannot overtake. */
  readonly flush = (): void => {
    const bundles = this.#bundles;
    if (!bundles) return;
    this.#answered = 0;
    this.#bundles = this.#open = this.#last = undefined;
    for (const bundle of bundles) this.#send(bundle);
  };

  add(queue: string, publication: Publication, caller: Caller): void {
    const last = this.#last;
    let bundle = last?.queue === queue && !this.#open ? last : this.#open?.get(queue);
    if (bundle && !bundle.full) bundle.add(publication, caller);
    else this.#begin((bundle = new Bundle(queue, publication, caller)));
    // Sent as one, all would wait for the server and the server for them. Two halves take turns.
    const half = this.#answered / 2;
    const isHalf = half >= MIN_HALF_MESSAGES && bundle.messages >= half;
    if (isHalf && caller.single && this.#unanswered === 0 && this.hooks.overlaps(queue))
      this.flush();
  }

  #begin(bundle: Bundle): void {
    const last = this.#last;
    this.#last = bundle;
    if (last) {
      (this.#open ??= new Map([[last.queue, last]])).set(bundle.queue, bundle);
      this.#bundles!.push(bundle);
    } else {
      this.#bundles = [bundle];
      this.hooks.soon(this.flush);
    }
  }

  #send(bundle: Bundle): void {
    const { hooks } = this;
    const { queue, publications } = bundle;
    this.#unanswered += 1;
    hooks.send({ type: 'store', queue, publications }, (reply) => {
      this.#unanswered -= 1;
      this.#answered += bundle.messages;
      hooks.release(publications);
      bundle.settle(reply);
    });
  }
}
