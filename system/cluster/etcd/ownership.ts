/**
 * Decides, through etcd, which node owns which role. A node acts on its copy of the keys alone:
 * after every change it compares them with what it holds, and takes one step for each role. So a
 * write whose outcome is unknown needs no care of its own: the keys show how it ended.
 */
import { EtcdClient, patiently } from '../../../config/etcd/client.js';
import type { EtcdSettings } from '../../../config/settings.js';
import { hasCode, messageOf } from '../../../protocols/errors.js';
import type { Logger } from '../../../protocols/ports.js';
import { quote } from '../../../protocols/text.js';
import type { Witnesses } from '../../storage.js';
import { Board } from './board.js';
import { Registration } from './registration.js';
import { type Claim, type Member, type NodeRecord, ROLES, rosterOf } from './roster.js';
import { Setbacks } from './setbacks.js';
import { targetsOf } from './targets.js';
import { Vetting } from './vetting.js';

export interface ClusterNode {
  readonly name: string;
  readonly url: string;
  readonly token: string;
  readonly leaving: boolean;
}

/**
 * No method is called before `join` has resolved, or after `leave` has. For one role, calls never
 * overlap, and each `take` that resolves is followed by one `drop`. Both must settle in bounded time.
 */
export interface OwnershipListener {
  /** The role's key is won. A rejection gives it back, and no `drop` follows. */
  take(role: string): Promise<void>;
  /** With `handOver` the key is kept until this settles. With `lost` another node may have it. */
  drop(role: string, how: 'handOver' | 'lost'): Promise<void>;
  /** `nodes` or `ownerOf` has changed. */
  changed(): void;
}

export interface OwnershipOptions {
  readonly etcd: EtcdSettings;
  readonly leaseTtlMs: number;
  readonly node: Omit<ClusterNode, 'leaving'>;
  readonly roles: readonly string[];
  /** Tells the cluster's databases from all others. Every node has to come with the same. */
  readonly storageMark: string;
  /** Tells them from their copies. */
  readonly witnesses: Witnesses;
  /** Nodes that differ in this are `dissenters`. */
  readonly queuesMark?: () => string;
  readonly logger: Logger;
  readonly listener: OwnershipListener;
}

export interface OwnershipState {
  readonly reachable: boolean;
  /** In ms since the epoch. */
  readonly unreachableSince: number | undefined;
  readonly problem: string | undefined;
  /** Why its writes to an etcd that can be read, or its joining again, fail. */
  readonly refusal: string | undefined;
  /** False from the loss of a lease until the node has a new one. */
  readonly registered: boolean;
}

interface Role {
  readonly name: string;
  /** The revision of the key under which the listener has it. */
  held?: string | undefined;
  /** The revision of a key that must not be used any more, and is to be deleted. */
  spent?: string | undefined;
  /** The listener is at work on it. */
  calling?: boolean;
  /** Its key is being created or deleted. */
  writing?: boolean;
}

export class Ownership {
  readonly #board: Board;
  readonly #registration: Registration;
  readonly #vetting: Vetting;
  readonly #roles: readonly Role[];
  readonly #setbacks = new Setbacks(() => this.#reconcile());
  #targets = targetsOf(rosterOf(new Map()));
  #phase: 'joining' | 'serving' | 'leaving' | 'left' = 'joining';
  #left: Promise<void> | undefined;
  /** What the listener last heard of. */
  #told = '';

  private constructor(
    client: EtcdClient,
    private readonly options: OwnershipOptions,
  ) {
    this.#roles = [...new Set(options.roles)].map((name) => ({ name }));
    const log: Board['log'] = (level, message) => this.#log(level, message);
    this.#board = new Board(client, options.etcd.prefix, options.storageMark, log, () => {
      this.#targets = targetsOf(this.#board.roster);
      this.#reconcile();
    });
    this.#vetting = new Vetting(this.#board, options.witnesses, () => this.#reconcile());
    this.#registration = new Registration(this.#board, this.#vetting, options.node.name, () =>
      this.#record(),
    );
  }

  /** Resolves once the node is registered. After a kill, that waits out the old lease. */
  static async join(options: OwnershipOptions): Promise<Ownership> {
    const ownership = new Ownership(await EtcdClient.create(options.etcd), options);
    try {
      await ownership.#join();
    } catch (error) {
      await ownership.#close();
      throw error;
    }
    return ownership;
  }

  /** The live nodes, in the order in which they joined. */
  get nodes(): ClusterNode[] {
    return this.#board.roster.members.map(nodeOf);
  }

  /** The names of the other nodes whose `queuesMark` is not this one's. */
  get dissenters(): string[] {
    const { node, queuesMark } = this.options;
    const own = queuesMark?.();
    return this.#board.roster.members
      .filter((member) => member.name !== node.name && member.queuesMark !== own)
      .map(({ name }) => name);
  }

  /** The node that has the role's key. It may still be taking the role, or be dropping it. */
  ownerOf(role: string): ClusterNode | undefined {
    const owner = this.#board.roster.claims.get(role)?.owner;
    return owner && nodeOf(owner);
  }

  /** Rises whenever the role gets an owner. 0 while it has none. */
  termOf(role: string): number {
    return Number(this.#board.roster.claims.get(role)?.revision ?? 0);
  }

  /** Whether etcd has lost the history in which this term was given. */
  async hasForgotten(term: number): Promise<boolean> {
    const key = Buffer.from(this.#board.key(''));
    const { header } = await this.#board.client.range({ key, count_only: true });
    return Number(header.revision) < term;
  }

  /** As `EtcdClient`'s. */
  prepareCredentials(etcd: EtcdSettings): Promise<() => void> {
    return this.#board.client.prepareCredentials(etcd, this.#board.key(''));
  }

  /** `queuesMark` may have changed. */
  announce(): void {
    this.#reconcile();
  }

  /** Storage says that another node has taken the role: it is dropped as lost, and competed for. */
  fenced(name: string): void {
    const role = this.#roles.find((one) => one.name === name);
    if (role?.held === undefined) return;
    role.spent = role.held;
    queueMicrotask(() => this.#reconcile());
  }

  /** Hands every role over and gives up the lease. It never rejects, also without etcd. */
  leave(): Promise<void> {
    return (this.#left ??= this.#leave());
  }

  describe(): OwnershipState {
    const { outage } = this.#board.mirror;
    return {
      reachable: !outage,
      unreachableSince: outage?.since,
      problem: outage?.problem,
      refusal: this.#board.refusal,
      registered: this.#registration.self !== undefined,
    };
  }

  async #join(): Promise<void> {
    const board = this.#board;
    await patiently(() => board.pair());
    await patiently(() => board.mirror.read());
    board.mirror.follow();
    board.refresh();
    await this.#registration.begin();
    setImmediate(() => {
      if (this.#phase === 'joining') this.#phase = 'serving';
      board.refresh();
    });
  }

  async #leave(): Promise<void> {
    this.#phase = 'leaving';
    this.#reconcile();
    await this.#board.conditions.until(() =>
      this.#roles.every((role) => !role.held && !role.calling),
    );
    await this.#close();
  }

  async #close(): Promise<void> {
    this.#phase = 'left';
    this.#board.close();
    await this.#registration.lease?.end();
    this.#board.client.close();
  }

  #reconcile(): void {
    if (this.#phase === 'serving' || this.#phase === 'leaving') {
      this.#tell();
      this.#vetting.judge(this.#registration.self);
      this.#registration.announce(() => this.#reconcile());
      for (const role of this.#roles) if (!role.calling) this.#advance(role);
    }
    this.#board.conditions.check();
  }

  #tell(): void {
    const owners = [...this.#board.roster.claims].map(([role, { revision }]) => [role, revision]);
    const news = JSON.stringify([this.nodes, owners.sort()]);
    if (news === this.#told) return;
    this.#told = news;
    try {
      this.options.listener.changed();
    } catch (error) {
      this.#log('error', `Could not follow a change of owners: ${messageOf(error)}`);
    }
  }

  #advance(role: Role): void {
    const { self, lease } = this.#registration;
    const claim = this.#board.roster.claims.get(role.name);
    const own = self && claim?.owner === self ? claim : undefined;
    const usable = own && own.revision !== role.spent;
    const target = this.#targets.get(role.name) ?? self;
    const wanted = this.#phase === 'serving' && this.#vetting.passed && target === self;
    if (role.held) {
      if (!usable || own.revision !== role.held) this.#call(role, () => this.#drop(role, 'lost'));
      else if (!wanted) this.#call(role, () => this.#drop(role, 'handOver'));
    } else if (usable && wanted) {
      this.#call(role, () => this.#take(role, own));
    } else if (self && lease && !role.writing) {
      const key = this.#board.key(ROLES + role.name);
      if (own) {
        role.spent = own.revision;
        this.#write(role, claim, lease.delete(key, own.revision));
      } else if (!claim && wanted && !this.#setbacks.pauses(role.name)) {
        this.#write(role, claim, lease.create(key, self.name));
      }
    }
  }

  async #take(role: Role, { revision }: Claim): Promise<void> {
    role.held = revision;
    try {
      await this.options.listener.take(role.name);
      this.#setbacks.succeeded(role.name);
    } catch (error) {
      [role.held, role.spent] = [undefined, revision];
      const failures = this.#setbacks.failed(role.name);
      // The first, second, fourth, eighth and so on.
      if (Number.isInteger(Math.log2(failures)) && !hasCode(error, 'CLOSED')) {
        this.#log('warn', `Could not take ${quote(role.name)}: ${messageOf(error)}`);
      }
    }
  }

  async #drop(role: Role, how: 'handOver' | 'lost'): Promise<void> {
    try {
      await this.options.listener.drop(role.name, how);
    } catch (error) {
      this.#log('error', `Could not drop ${quote(role.name)} in order: ${messageOf(error)}`);
    }
    [role.held, role.spent] = [undefined, role.held];
  }

  #call(role: Role, step: () => Promise<void>): void {
    role.calling = true;
    void step().then(() => {
      role.calling = false;
      this.#reconcile();
    });
  }

  #write(role: Role, before: Claim | undefined, write: Promise<void>): void {
    const changed = (): boolean =>
      this.#board.roster.claims.get(role.name)?.revision !== before?.revision;
    role.writing = true;
    void this.#board.written(this.#board.shown(write, changed)).then(() => {
      role.writing = false;
      this.#reconcile();
    });
  }

  #record(): NodeRecord {
    const { node, roles, leaseTtlMs, queuesMark } = this.options;
    return {
      url: node.url,
      token: node.token,
      leaving: this.#phase === 'leaving',
      ailing: this.#setbacks.ailing,
      roles: [...roles],
      leaseTtlMs,
      queuesMark: queuesMark?.(),
      ...this.#vetting.record,
    };
  }

  #log(level: keyof Logger, message: string): void {
    this.options.logger[level]({ node: this.options.node.name }, message);
  }
}

function nodeOf({ name, url, token, leaving }: Member): ClusterNode {
  return { name, url, token, leaving };
}
