/** The one place that decides who a caller is and what it may do, whichever way it comes in. */
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { DIGEST_BYTES, digestOf } from '../../config/credentials.js';
import type { User } from '../../config/settings.js';
import { findQueue, type Topology } from '../../config/topology.js';
import { SpillwayError } from '../../protocols/errors.js';
import type { Event } from '../../protocols/exchange.js';
import type { Listing, Login, Principal, QueueFacts } from '../../protocols/gateway.js';
import { MAX_NAME_LENGTH } from '../../protocols/limits.js';
import type { Clock, Logger } from '../../protocols/ports.js';
import { quote } from '../../protocols/text.js';
import { Rights, spaceOf } from './rights.js';
import { Throttle } from './throttle.js';

export const ANONYMOUS: Principal = { kind: 'anonymous' };
export const OWNER: Principal = { kind: 'owner' };
export const NODE: Principal = { kind: 'node' };

export type Action = keyof typeof RULES;

interface Rule {
  readonly allows: (rights: Rights, queue: string) => boolean;
  /** Completes "may not …". */
  readonly refusal: (queue: string) => string;
}

const mayPublish: Rule['allows'] = ({ roles, write }, queue) =>
  roles.has('tqe_producer') && write.has(queue);
const mayConsume: Rule['allows'] = ({ roles, read }, queue) =>
  roles.has('tqe_consumer') && read.has(queue);

/** What users other than `super` may do. */
const RULES = {
  publish: {
    allows: mayPublish,
    refusal: (queue) =>
      `publish to ${quote(queue)}. That needs the role tqe_producer, and write on ${quote(spaceOf(queue))}`,
  },
  consume: {
    allows: mayConsume,
    refusal: (queue) =>
      `read ${quote(queue)}. That needs the role tqe_consumer, and read on ${quote(spaceOf(queue))}`,
  },
  measure: {
    allows: (rights, queue) => mayPublish(rights, queue) || mayConsume(rights, queue),
    refusal: (queue) =>
      `see the statistics of ${quote(queue)}. That needs the right to publish to it or to read it`,
  },
  administer: {
    allows: () => false,
    refusal: () => 'purge a queue, or seek, redrive or delete a group. That needs the role super',
  },
  monitor: {
    allows: ({ read }) => read.all,
    refusal: () => 'see the metrics. That needs the role super, or read on the universe',
  },
  inspect: {
    allows: () => false,
    refusal: () => 'see the dump, the trace or the page. That needs the role super',
  },
} satisfies Record<string, Rule>;

/** Compared against where a user has no password, so that the time taken does not tell. */
const NO_DIGEST = randomBytes(DIGEST_BYTES);

export class Access {
  readonly #throttle: Throttle;
  readonly #rights = new WeakMap<User, Rights>();

  constructor(
    private readonly topology: () => Topology,
    clock: Clock,
    private readonly logger: Logger,
  ) {
    this.#throttle = new Throttle(clock);
  }

  /** For a caller from the network. Without `credentials` there is nothing to check a login against. */
  async admit(login: Login | undefined, address: string): Promise<Principal> {
    if (!this.topology().settings.credentials) return ANONYMOUS;
    if (!login) throw unauthenticated('A user and a password are needed.');
    return this.logIn(login, address);
  }

  async logIn({ user: name, password }: Login, address: string): Promise<Principal> {
    const passwordDigest = digestOf(password);
    const principal = { kind: 'user', name, passwordDigest } as const;
    const key = `${address} ${name.slice(0, MAX_NAME_LENGTH)}`;
    const isRight = (): boolean => this.#userOf(principal) !== undefined;
    const verdict = await this.#throttle.attempt(key, passwordDigest, isRight);
    if (verdict === 'right') return principal;
    // A name that is nobody's may be a password, typed in the wrong place.
    const known = this.topology().settings.credentials?.users.has(name);
    if (verdict === 'wrong')
      this.logger.warn({ address, ...(known && { user: name }) }, 'A login was refused.');
    throw unauthenticated('The user or the password is wrong.');
  }

  /** False once a reload has removed the user, changed its password or ended anonymous use. */
  recognises(principal: Principal): boolean {
    if (principal.kind === 'user') return this.#userOf(principal) !== undefined;
    return principal.kind !== 'anonymous' || !this.topology().settings.credentials;
  }

  /** Unset if the principal may do it. */
  refusal(principal: Principal, action: Action, queue = ''): SpillwayError | undefined {
    const user = principal.kind === 'user' && this.#userOf(principal);
    if (!user) {
      if (this.recognises(principal)) return undefined;
      return unauthenticated('The credentials have changed since this login.');
    }
    const rights = this.#rightsOf(user);
    const rule: Rule = RULES[action];
    if (rights.isSuper || rule.allows(rights, queue)) return undefined;
    const problem = `The user ${quote(principal.name)} may not ${rule.refusal(queue)}.`;
    return new SpillwayError('FORBIDDEN', problem);
  }

  check(principal: Principal, action: Action, queue?: string): void {
    const refusal = this.refusal(principal, action, queue);
    if (refusal) throw refusal;
  }

  /** For what acts on the files themselves: a backup writes wherever it is told to. */
  checkOwner({ kind }: Principal, refusal: string): void {
    if (kind === 'owner') return;
    const fix = 'Run the command on that machine, with the data directory in place of the URL.';
    throw new SpillwayError('FORBIDDEN', `${refusal} over the network. ${fix}`);
  }

  /** Leaves a trace of what cannot be undone. A node only passes on what another has noted. */
  noteChange(principal: Principal, request: Event & { queue: string; group?: string }): void {
    if (principal.kind === 'node') return;
    const { type: change, queue, group } = request;
    const user = principal.kind === 'user' ? principal.name : undefined;
    this.logger.info({ change, queue, group, user }, 'A caller has changed a queue or a group.');
  }

  listing(principal: Principal): Listing {
    const { settings, queues } = this.topology();
    const user = principal.kind === 'user' && this.#userOf(principal);
    const permitted = user
      ? this.#rightsOf(user).queues
      : this.recognises(principal)
        ? undefined
        : [];
    const names = permitted?.filter((name) => queues.has(name)) ?? [...queues.keys()];
    return {
      type: 'listing',
      queues: names.map((name) => factsOf(queues.get(name)!.settings)),
      permitted,
      shardCount: settings.layout.shards.length,
      clustered: settings.cluster !== undefined,
      validation: settings.features.validation,
      limitBytes: settings.memory.limitBytes,
    };
  }

  /** The error for a missing queue names only queues that the caller may know of. */
  findQueue(principal: Principal, name: string): QueueFacts {
    const queue = this.topology().queues.get(name);
    if (queue) return queue.settings;
    const listed = this.listing(principal).queues.map((one) => [one.name, one] as const);
    return findQueue({ queues: new Map(listed) }, name);
  }

  #userOf({ name, passwordDigest }: Principal & { kind: 'user' }): User | undefined {
    const user = this.topology().settings.credentials?.users.get(name);
    return timingSafeEqual(passwordDigest, user?.passwordDigest ?? NO_DIGEST) ? user : undefined;
  }

  #rightsOf(user: User): Rights {
    let rights = this.#rights.get(user);
    if (!rights) {
      rights = new Rights(user, this.topology().settings.credentials!);
      this.#rights.set(user, rights);
    }
    return rights;
  }
}

function factsOf(queue: QueueFacts): QueueFacts {
  const { name, maxMessageBytes, disabledFilters, walMode, deduplicationMode } = queue;
  const retention = { maxBytes: queue.retention.maxBytes };
  return { name, maxMessageBytes, disabledFilters, walMode, deduplicationMode, retention };
}

function unauthenticated(problem: string): SpillwayError {
  return new SpillwayError('UNAUTHENTICATED', `${problem} Check the credentials.`);
}
