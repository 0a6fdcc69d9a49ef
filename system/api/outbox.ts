import type { Publication } from '../../protocols/drafts.js';
import type { SpillwayError } from '../../protocols/errors.js';
import type { Failed } from '../../protocols/exchange.js';
import { GROUP_COMMIT_BYTES, MAX_BUNDLE_MESSAGES } from '../../protocols/limits.js';
import type { PublishResult } from '../../protocols/messages.js';
import type { Appended } from '../../protocols/shard.js';
import type { ActorSystem } from '../actor-system.js';

interface Caller {
  readonly resolve: (value: never) => void;
  readonly reject: (error: SpillwayError) => void;
  /** It published one message, and wants one result. */
  readonly single: boolean;
}

class Bundle {
  readonly publications: Publication[] = [];
  readonly callers: Caller[] = [];
  messages = 0;
  sizeBytes = 0;

  constructor(readonly queue: string) {}

  settle(reply: Appended | Failed): void {
    this.callers.forEach(({ resolve, reject, single }, index) => {
      const outcome = reply.type === 'failed' ? reply.error : reply.outcomes[index]!;
      if (Array.isArray(outcome)) resolve((single ? outcome[0] : outcome) as never);
      else reject(outcome);
    });
  }
}

/** Gathers the publishes of one tick, so that each queue's travel to the Router as one event. */
export class Outbox {
  readonly #bundles = new Map<string, Bundle>();
  #planned = false;

  constructor(private readonly system: ActorSystem) {}

  addOne(queue: string, publication: Publication): Promise<PublishResult> {
    return new Promise((resolve, reject) => {
      this.#add(queue, publication, { resolve, reject, single: true });
    });
  }

  addBatch(queue: string, publication: Publication): Promise<PublishResult[]> {
    return new Promise((resolve, reject) => {
      this.#add(queue, publication, { resolve, reject, single: false });
    });
  }

  /** Sends what has gathered. Any other request does this first, so that it cannot overtake. */
  readonly flush = (): void => {
    this.#planned = false;
    for (const bundle of this.#bundles.values()) this.#send(bundle);
  };

  #add(queue: string, publication: Publication, caller: Caller): void {
    let bundle = this.#bundles.get(queue);
    if (!bundle) this.#bundles.set(queue, (bundle = new Bundle(queue)));
    bundle.publications.push(publication);
    bundle.callers.push(caller);
    bundle.messages += publication.drafts.length;
    bundle.sizeBytes += publication.sizeBytes;
    if (bundle.messages >= MAX_BUNDLE_MESSAGES || bundle.sizeBytes >= GROUP_COMMIT_BYTES) {
      this.#send(bundle);
    } else if (!this.#planned) {
      this.#planned = true;
      // Unlike a microtask, this runs after all callers that one reply has resumed.
      process.nextTick(this.flush);
    }
  }

  #send(bundle: Bundle): void {
    const { runtime, router, gate } = this.system;
    const { queue, publications } = bundle;
    this.#bundles.delete(queue);
    runtime.send(router, { type: 'store', queue, publications }, (reply) => {
      gate.release(publications);
      bundle.settle(reply);
    });
  }
}
