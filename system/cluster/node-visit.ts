import { NODE } from '../../actors/gateway/access.js';
import type { Event, Ref } from '../../protocols/exchange.js';
import type { Addressed } from '../../protocols/gateway.js';
import type { OrchestratorProtocol } from '../../protocols/groups.js';
import type { Outlet } from '../../protocols/outlet.js';
import type { ActorSystem } from '../actor-system.js';
import type { News } from '../net/wire/events.js';
import { Visit } from '../visit.js';
import type { Gauge, ShardRequest } from './node-events.js';
import type { NodeShards } from './node-shards.js';
import { NOT_HERE, type Role } from './role.js';

export type NodeAddressed =
  Addressed | { readonly to: 'shard'; readonly request: ShardRequest | Gauge };

export interface NodeRoles {
  readonly system: ActorSystem;
  readonly shards: NodeShards;
  readonly orchestrator: Role<Ref<OrchestratorProtocol>>;
}

/** One line from a node, this one too, to a role that this one is thought to have. */
export class NodeVisit {
  /** By queue. A shard keeps each watcher once, however many scans leave it. */
  readonly #watchers = new Map<string, () => void>();
  /** For the groups: its members end with it. */
  #visit: Visit | undefined;
  /** Once a request has been sent away, so are all that follow: none may overtake it. */
  #astray = false;
  #ended = false;

  constructor(
    private readonly roles: NodeRoles,
    private readonly tell: (news: News) => void,
    private readonly outlet?: Outlet,
  ) {}

  send(addressed: NodeAddressed, onReply: (reply: Event) => void): void {
    if (this.#astray || this.#ended) return onReply(NOT_HERE);
    const answer = (reply: Event): void => {
      this.#astray ||= reply === NOT_HERE;
      onReply(reply);
    };
    if (addressed.to === 'shard')
      return this.roles.shards.serve(this.#watched(addressed.request), answer, () => !this.#ended);
    this.roles.orchestrator.use((orchestrator) => {
      if (!orchestrator || this.#ended) return answer(NOT_HERE);
      this.#visit ??= new Visit(this.roles.system, NODE, { outlet: this.outlet, orchestrator });
      this.#visit.send(addressed, answer);
    });
  }

  /** It does not wait for the shards: their sender asks again if it must. */
  async end(): Promise<void> {
    this.#ended = true;
    await this.#visit?.end();
  }

  #watched(request: ShardRequest | Gauge): ShardRequest | Gauge {
    if (request.type !== 'scan' && request.type !== 'survey') return request;
    const { queue } = request;
    let watcher = this.#watchers.get(queue);
    if (!watcher)
      this.#watchers.set(queue, (watcher = () => this.tell({ type: 'advanced', queue })));
    if (request.type === 'survey') return { ...request, watcher };
    return { ...request, watcher, encoded: request.encoded || this.outlet !== undefined };
  }
}
