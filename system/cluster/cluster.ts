/**
 * This process as one node. Its Router and its handles reach every shard and the Orchestrator
 * through couriers, whether those run here or elsewhere. etcd says which roles to take and to drop.
 */
import { timingSafeEqual } from 'node:crypto';
import { hostname } from 'node:os';
import { digestOf } from '../../config/credentials.js';
import type { ClusterSettings } from '../../config/settings.js';
import type { ClusterNodeDetails, Details } from '../../protocols/dump.js';
import { closedError, expected } from '../../protocols/errors.js';
import type { Ref } from '../../protocols/exchange.js';
import type { OrchestratorProtocol } from '../../protocols/groups.js';
import { HAND_OVER_MS, RETRY_TIMEOUT_MS } from '../../protocols/limits.js';
import type { Outlet } from '../../protocols/outlet.js';
import { formatDuration, printable, quote } from '../../protocols/text.js';
import type { ActorSystem } from '../actor-system.js';
import { readCertificate } from '../net/server/certificate.js';
import { listen } from '../net/server/listener.js';
import type { News } from '../net/wire/events.js';
import type { ClusterStorage } from '../storage.js';
import { clusterActor } from './cluster-actor.js';
import { Ownership } from './etcd/ownership.js';
import { NodeShards } from './node-shards.js';
import { NodeVisit } from './node-visit.js';
import { Peers } from './peers.js';
import { queuesMarkOf } from './queues-mark.js';
import { ORCHESTRATOR_ROLE, Role, shardRole } from './role.js';

export class Cluster {
  /** What this node's handles and raw events take for the Orchestrator. */
  readonly front: Ref<OrchestratorProtocol>;
  readonly #peers: Peers;
  readonly #orchestrator = new Role<Ref<OrchestratorProtocol>>();
  /** Those of the shards, by their index. */
  readonly #shardRoles: readonly string[];
  #storage: ClusterStorage | undefined;
  #shards: NodeShards | undefined;
  /** The Orchestrator from its spawning to its stop, also while it takes no requests. */
  #spawned: Ref<OrchestratorProtocol> | undefined;
  #name = '';

  constructor(
    private readonly system: ActorSystem,
    private readonly settings: ClusterSettings,
  ) {
    const { runtime, clock, logger, topology } = system;
    this.#shardRoles = topology.settings.layout.shards.map(({ name }) => shardRole(name));
    this.#peers = new Peers({ clock, logger, visit: (tell) => this.visit(tell) });
    const spec = clusterActor({
      courier: this.#peers.courierTo(ORCHESTRATOR_ROLE, { retryTimeoutMs: RETRY_TIMEOUT_MS }),
      local: () => this.#spawned,
      ownerName: () => this.#peers.ownerName(ORCHESTRATOR_ROLE),
      hasQueue: (name) => system.topology.queues.has(name),
      describe: () => this.#describe(),
    });
    this.front = runtime.spawn(runtime.root, spec);
    system.remarks.add(() => this.#remarks());
    system.beforeClose.add(() => {
      // A supervisor would kill the process long before every request had run out of time.
      system.afterClose.add(clock.after(HAND_OVER_MS, () => this.#giveUp()));
    });
  }

  shardsOn(storage: ClusterStorage): NodeShards {
    const peers = this.#peers;
    this.#storage = storage;
    return (this.#shards = new NodeShards(this.system, {
      ...{ storage, peers },
      onFenced: (shard) => this.#lose(shardRole(shard)),
      onDeposed: (term) => term === peers.ownTerm && this.#lose(ORCHESTRATOR_ROLE),
      leave: async () => {
        await peers.ownership?.leave();
        await peers.close();
      },
    }));
  }

  /** Without `listen`, it listens on loopback, for other nodes alone. */
  async join(name: string | undefined, listening: string | undefined): Promise<void> {
    const { system, settings } = this;
    const { tls } = system.topology.settings;
    const peers = this.#peers;
    const own = listening ?? (await listen(system, { host: '127.0.0.1', port: 0 }));
    this.#name = name ?? `${hostname()}-${new URL(own).port}`;
    peers.ca = tls && (await readCertificate(tls)).ca;
    system.beforeChange.add(async (next) => {
      const ca = next.tls && (await readCertificate(next.tls)).ca;
      return () => void (peers.ca = ca);
    });
    peers.ownership = await Ownership.join({
      ...{ etcd: settings.etcd, leaseTtlMs: settings.leaseTtlMs, logger: system.logger },
      node: { name: this.#name, url: settings.advertise ?? own, token: peers.token },
      roles: this.#roles(),
      storageMark: this.#storage!.mark,
      witnesses: this.#storage!.witnesses,
      queuesMark: () => queuesMarkOf(system.topology.settings),
      listener: {
        take: (role) => this.#take(role),
        drop: (role, how) => this.#drop(role, how === 'lost'),
        changed: () => {
          peers.follow();
          system.runtime.tell(this.front, { type: 'ownersChanged' });
        },
      },
    });
    system.beforeChange.add(({ cluster }) => peers.ownership!.prepareCredentials(cluster!.etcd));
    system.afterChange.add(() => peers.ownership!.announce());
  }

  /** Whoever shows this node's token has read it in etcd. */
  recognises(token: string): boolean {
    return timingSafeEqual(digestOf(token), digestOf(this.#peers.token));
  }

  visit(tell: (news: News) => void, outlet?: Outlet): NodeVisit {
    const roles = { system: this.system, shards: this.#shards!, orchestrator: this.#orchestrator };
    return new NodeVisit(roles, tell, outlet);
  }

  /** It goes before the Router, which it needs. Its role is handed over with the others. */
  async stopOrchestrator(): Promise<void> {
    const orchestrator = this.#spawned;
    this.#orchestrator.release();
    this.#spawned = undefined;
    if (orchestrator) await this.system.runtime.stop(orchestrator);
  }

  #giveUp(): void {
    for (const hook of this.system.beforeGivingUp) hook();
    this.#peers.abandon();
  }

  #roles(): string[] {
    return [ORCHESTRATOR_ROLE, ...this.#shardRoles];
  }

  /** Another node has taken a role. Where etcd could not say so, the lease is gone with all of them. */
  #lose(role: string): void {
    const { ownership } = this.#peers;
    for (const lost of ownership?.describe().reachable ? [role] : this.#roles())
      ownership?.fenced(lost);
  }

  async #take(role: string): Promise<void> {
    const { logger } = this.system;
    if (role === ORCHESTRATOR_ROLE) await this.#orchestrator.take(() => this.#startOrchestrator());
    else await this.#shards!.take(this.#shardRoles.indexOf(role));
    logger.info({ role }, 'This node has taken a role.');
  }

  async #drop(role: string, lost: boolean): Promise<void> {
    if (role === ORCHESTRATOR_ROLE) await this.stopOrchestrator().catch(expected);
    else await this.#shards!.drop(this.#shardRoles.indexOf(role), lost);
    this.system.logger.info({ role }, `This node has ${lost ? 'lost' : 'handed over'} a role.`);
  }

  /** It takes requests once it knows the stored groups, or it would deny that they exist. */
  async #startOrchestrator(): Promise<Ref<OrchestratorProtocol>> {
    const { system } = this;
    if (system.stopping) throw closedError();
    this.#peers.ownTerm = this.#peers.termOf(ORCHESTRATOR_ROLE);
    const orchestrator = (this.#spawned = system.spawnOrchestrator());
    await system.runtime.request(orchestrator, { type: 'followTopology' }).catch(expected);
    return orchestrator;
  }

  #describe(): Details {
    const { ownership } = this.#peers;
    const rolesOf = (name: string | undefined): string[] =>
      this.#roles().filter((role) => ownership?.ownerOf(role)?.name === name);
    const nodes = (ownership?.nodes ?? []).map(({ name, url, leaving }): ClusterNodeDetails => ({
      name,
      url,
      leaving,
      roles: rolesOf(name),
    }));
    const unowned = rolesOf(undefined).map((role) => ({ role }));
    const etcd = ownership?.describe().reachable ?? false;
    return { node: this.#name, nodes, unowned, etcd, postgres: !this.#storage?.outages().length };
  }

  #remarks(): string[] {
    const { ownership, troubles } = this.#peers;
    if (!ownership || this.system.closing) return [];
    const { unreachableSince, problem, refusal, registered } = ownership.describe();
    const { dissenters } = ownership;
    const unowned = this.#roles().filter((role) => !ownership.ownerOf(role));
    const remarks = [...new Set(troubles.values())].map(
      (trouble) => `${trouble} Requests for its roles wait.`,
    );
    const storage = this.#storage!;
    remarks.push(...storage.outages(), ...[storage.clockTrouble() ?? []].flat());
    if (refusal) remarks.push(printable(refusal));
    if (unreachableSince !== undefined) {
      const duration = formatDuration(Date.now() - unreachableSince);
      remarks.push(
        printable(`${problem} That began ${duration} ago, and this node hears of no move.`),
      );
    } else if (!registered) remarks.push('This node has lost its lease in etcd, and joins again.');
    if (dissenters.length > 0)
      remarks.push(
        `The queues are configured otherwise on ${dissenters.slice(0, 5).map(quote).join(', ')}. Each shard follows ` +
          "its owner's settings, retention too. Give every node the same, and reload.",
      );
    if (unowned.length > 0)
      remarks.push(
        `No node has ${unowned.slice(0, 5).map(quote).join(', ')}. Requests for them wait.`,
      );
    return remarks;
  }
}
