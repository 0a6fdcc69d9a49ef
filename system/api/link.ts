import { closedError } from '../../protocols/errors.js';
import type { Exchange, Ref, ReplyTo } from '../../protocols/exchange.js';
import type { ActorSystem } from '../actor-system.js';
import { Outbox } from './outbox.js';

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
}
