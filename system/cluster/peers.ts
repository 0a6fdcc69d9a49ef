import { randomBytes } from 'node:crypto';
import { messageOf, SpillwayError } from '../../protocols/errors.js';
import type { Event } from '../../protocols/exchange.js';
import type { Clock, Logger } from '../../protocols/ports.js';
import { quote } from '../../protocols/text.js';
import { Courier, type CourierOptions } from '../client/courier.js';
import type { Line, LineListener } from '../client/line.js';
import { SocketLine } from '../client/socket-line.js';
import { CLIENT_HEADER } from '../net/wire/frame.js';
import type { ClusterNode, Ownership } from './etcd/ownership.js';
import type { NodeVisit } from './node-visit.js';

export interface PeersOptions {
  readonly clock: Clock;
  readonly logger: Logger;
  /** Serves a line from this node to itself. */
  readonly visit: (hear: LineListener['hearNews']) => NodeVisit;
}

/** The couriers that lead to the owner of each role, and follow it when it moves. */
export class Peers {
  /** What other nodes show to this one. They read it in etcd. */
  readonly token = randomBytes(32).toString('base64url');
  /** These two are set as the node joins. */
  ownership: Ownership | undefined;
  ca: Buffer | undefined;
  /** Under which this node last took the Orchestrator's role. */
  ownTerm = 0;
  /** Why each role's owner could not be reached, until it has been. */
  readonly troubles = new Map<string, string>();
  /** With the term of the owner that each last dialled. */
  readonly #couriers = new Map<Courier, { readonly role: string; term: number }>();

  constructor(private readonly options: PeersOptions) {}

  /** Rises whenever the role gets an owner. 0 while it has none. */
  termOf(role: string): number {
    return this.ownership?.termOf(role) ?? 0;
  }

  ownerName(role: string): string | undefined {
    return this.ownership?.ownerOf(role)?.name;
  }

  courierTo(role: string, options: Omit<CourierOptions, 'dial' | 'clock'>): Courier {
    const aim = { role, term: 0 };
    let guesses = 0;
    const courier: Courier = new Courier({
      ...options,
      clock: this.options.clock,
      astray: () => moving(role),
      dial: (listener, signal) => {
        aim.term = this.termOf(role);
        if (this.ownership?.describe().reachable !== false) guesses = 0;
        return this.#dial(role, this.#guess(role, guesses++), courier.name, listener, signal);
      },
    });
    this.#couriers.set(courier, aim);
    return courier;
  }

  /** The owners have changed. A frozen one would never say so itself. */
  follow(): void {
    for (const [courier, { role, term }] of this.#couriers) {
      if (term === this.termOf(role)) continue;
      this.troubles.delete(role);
      courier.redial(moving(role));
    }
  }

  /** Ends every wait for an owner. */
  abandon(): void {
    for (const [courier, { role }] of this.#couriers) courier.abandon(noOwner(role));
  }

  async close(): Promise<void> {
    await Promise.all([...this.#couriers.keys()].map((courier) => courier.close()));
  }

  /** Without etcd, a role may have moved unheard of. The other nodes are then tried in turn. */
  #guess(role: string, guesses: number): ClusterNode | undefined {
    const owner = this.ownership?.ownerOf(role);
    if (guesses === 0) return owner;
    const { nodes } = this.ownership!;
    return nodes[(nodes.findIndex(({ name }) => name === owner?.name) + guesses) % nodes.length];
  }

  async #dial(
    role: string,
    owner: ClusterNode | undefined,
    client: string,
    listener: LineListener,
    signal: AbortSignal,
  ): Promise<Line> {
    if (!owner) throw noOwner(role);
    if (owner.token === this.token) return this.#lineToSelf(listener);
    const headers = { authorization: `Bearer ${owner.token}`, [CLIENT_HEADER]: client };
    const { url, name } = owner;
    const destination = {
      url,
      name: `the node ${quote(name)} at ${url}`,
      rootOption: 'file as tls.ca_file',
      clock: this.options.clock,
    };
    try {
      const line = await SocketLine.open(
        { ...destination, options: { headers, ca: this.ca } },
        listener,
        signal,
      );
      this.troubles.delete(role);
      return line;
    } catch (cause) {
      // A node that has restarted refuses its earlier token, and its new one is on the way.
      const message =
        this.ownership?.describe().reachable === false
          ? `This node is cut off from etcd, and so cannot follow ${quote(name)}, which has stopped or restarted, or is out of reach. Give this node its etcd back, or stop it.`
          : `${messageOf(cause)} If it runs, check that its cluster.advertise leads to it, and to no other node.`;
      if (!signal.aborted) this.#noteTrouble(role, message);
      throw new SpillwayError('UNAVAILABLE', message, { cause });
    }
  }

  #noteTrouble(role: string, message: string): void {
    if (![...this.troubles.values()].includes(message)) this.options.logger.warn({ role }, message);
    this.troubles.set(role, message);
  }

  #lineToSelf(listener: LineListener): Line {
    let open = true;
    const hear = (id: number) => (event: Event) => void (open && listener.hear(id, event));
    const visit = this.options.visit((news) => open && listener.hearNews(news));
    return {
      send: (id, to, request) => {
        const heard = request.notify ? { ...request, notify: hear(id) } : request;
        // A refusal must not come back within the courier's own call.
        let returned = false;
        visit.send({ to, request: heard } as never, (reply) =>
          returned ? hear(id)(reply) : queueMicrotask(() => hear(id)(reply)),
        );
        returned = true;
      },
      close: () => {
        open = false;
        return visit.end();
      },
    };
  }
}

function moving(role: string): SpillwayError {
  return new SpillwayError('UNAVAILABLE', `The role ${quote(role)} is changing its owner.`);
}

function noOwner(role: string): SpillwayError {
  const problem = `No node serves ${quote(role)} at the moment.`;
  return new SpillwayError('UNAVAILABLE', `${problem} Check the nodes, etcd and PostgreSQL.`);
}
