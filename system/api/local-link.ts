import { findQueue } from '../../config/topology.js';
import { closedError } from '../../protocols/errors.js';
import type { Event, Exchange, Ref, ReplyTo } from '../../protocols/exchange.js';
import type { Addressed, QueueFacts } from '../../protocols/gateway.js';
import type { ActorSystem } from '../actor-system.js';
import { SystemLink } from './system-link.js';

/** The embedding program's link: straight to the actors, with every right. */
export class LocalLink extends SystemLink {
  constructor(system: ActorSystem) {
    super(system);
    system.beforeClose.add(this.outbox.flush);
    system.afterClose.add(() => this.endWatches());
  }

  queue(name: string): QueueFacts {
    return findQueue(this.system.topology, name).settings;
  }

  send(addressed: Addressed, onReply: (reply: Event) => void): void {
    const { runtime, router, orchestrator } = this.system;
    if (addressed.to === 'router') runtime.send(router, addressed.request, onReply);
    else if (addressed.to === 'orchestrator')
      runtime.send(orchestrator, addressed.request, onReply);
    else throw new Error('The embedding program calls its system directly.');
  }

  protected override endTick(): void {
    this.system.runtime.takeInAtTick(this.outbox.flush);
  }

  /** For the actors that only this process can reach. */
  request<Protocol extends Exchange, const Request extends Protocol['event']>(
    to: Ref<Protocol>,
    request: Request,
  ): Promise<ReplyTo<Protocol, Request>> {
    if (this.closed) return Promise.reject(closedError());
    this.outbox.flush();
    return this.system.runtime.request(to, request);
  }
}
