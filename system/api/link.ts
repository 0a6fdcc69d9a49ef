import { closedError, expected } from '../../protocols/errors.js';
import type { Exchange, Ref, ReplyTo } from '../../protocols/exchange.js';
import type { ActorSystem } from '../actor-system.js';
import { Outbox } from './outbox.js';

/** Each waits for the restart. An actor that has spent its restarts refuses them all at once. */
const MAX_REPEATS = 10;

/** How the handles reach the actors. Requests arrive in the order of the calls that made them. */
export class Link {
  readonly outbox: Outbox;

  constructor(readonly system: ActorSystem) {
    this.outbox = new Outbox(system);
    system.beforeClose.add(this.outbox.flush);
  }

  checkOpen(): void {
    if (this.system.closed) throw closedError();
  }

  request<Protocol extends Exchange, const Request extends Protocol['event']>(
    to: Ref<Protocol>,
    request: Request,
  ): Promise<ReplyTo<Protocol, Request>> {
    if (this.system.closed) return Promise.reject(closedError());
    this.outbox.flush();
    return this.system.runtime.request(to, request);
  }

  /** For a request that is safe to repeat: one that an actor's crash cut short is sent again. */
  requestAgainAfterCrash<Protocol extends Exchange, const Request extends Protocol['event']>(
    to: Ref<Protocol>,
    request: Request,
    repeats = MAX_REPEATS,
  ): Promise<ReplyTo<Protocol, Request>> {
    return this.request(to, request).catch((error: unknown) => {
      if (expected(error).code !== 'UNAVAILABLE' || repeats === 0) throw error;
      return this.requestAgainAfterCrash(to, request, repeats - 1);
    });
  }
}
