import { setImmediate as endOfTurn } from 'node:timers/promises';
import type { PublishGate } from '../../../actors/router/publish-gate.js';
import type { Publication } from '../../../protocols/drafts.js';
import type { Event } from '../../../protocols/exchange.js';
import type { Addressed, Listing, Principal, QueueFacts } from '../../../protocols/gateway.js';
import type { PublishResult } from '../../../protocols/messages.js';
import { Outlet, type OutletTotal } from '../../../protocols/outlet.js';
import type { ActorSystem } from '../../actor-system.js';
import { SystemLink } from '../../api/system-link.js';
import { Visit } from '../../visit.js';
import { Members } from './members.js';

/** One user's link to the Gateway, for all of that user's requests on whichever connection. */
export class Desk extends SystemLink {
  readonly outlet: Outlet;
  readonly members: Members = new Members(this);
  readonly #reading: Visit;
  /** It has no outlet, so the Gateway does not decode again what was encoded in this process. */
  readonly #publishing: Visit;
  /** The queues that the Gateway has let it publish to, under the settings in force. */
  #tried = new Set<string>();
  #turn: Promise<void> | undefined;

  constructor(
    system: ActorSystem,
    readonly principal: Principal,
    gate: PublishGate,
    outlets: OutletTotal,
  ) {
    super(system, gate);
    this.outlet = new Outlet(outlets);
    this.#reading = new Visit(system, principal, { outlet: this.outlet });
    this.#publishing = new Visit(system, principal);
  }

  get listing(): Listing {
    return this.system.access.listing(this.principal);
  }

  /** Only after `tryPublishing`, since the answer tells of the queue. */
  queue(name: string): QueueFacts {
    return this.system.access.findQueue(this.principal, name);
  }

  /** Publishes nothing, so that the Gateway can refuse before a body is read or a limit is named. */
  tryPublishing(queue: string): Promise<unknown> | undefined {
    const tried = this.#tried;
    if (tried.has(queue)) return undefined;
    return this.ask('router', { type: 'store', queue, publications: [] }).then(() =>
      tried.add(queue),
    );
  }

  /** Each socket is read in a tick of its own. Those of one turn of the event loop share an append. */
  async store(queue: string, publication: Publication): Promise<PublishResult[]> {
    await (this.#turn ??= endOfTurn().then(() => (this.#turn = undefined)));
    return this.outbox.addBatch(queue, publication);
  }

  send(addressed: Addressed, onReply: (reply: Event) => void): void {
    (addressed.request.type === 'store' ? this.#publishing : this.#reading).send(
      addressed,
      onReply,
    );
  }

  /** For a request whose outcome changes nothing for its sender. */
  tell(addressed: Addressed): void {
    this.send(addressed, () => undefined);
  }

  settingsChanged(): void {
    this.#tried = new Set();
  }

  /** Ends its polls and memberships, and resolves once every request has its reply. */
  async end(): Promise<void> {
    this.outbox.flush();
    await Promise.all([this.#reading.end(), this.#publishing.end()]);
  }
}
