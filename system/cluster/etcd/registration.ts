import { isDeepStrictEqual } from 'node:util';
import { patiently } from '../../../config/etcd/client.js';
import { SpillwayError } from '../../../protocols/errors.js';
import { ETCD_CALL_MS, ETCD_PATIENCE_MS } from '../../../protocols/limits.js';
import { quote } from '../../../protocols/text.js';
import type { Board } from './board.js';
import { Lease } from './lease.js';
import { type Member, NODES, type NodeRecord } from './roster.js';
import type { Vetting } from './vetting.js';

/** Keeps a node's own key in etcd in place and up to date, under a lease. */
export class Registration {
  lease: Lease | undefined;
  /** The key is being written. */
  #announcing = false;

  constructor(
    private readonly board: Board,
    private readonly vetting: Vetting,
    private readonly name: string,
    /** What the key should say now. */
    private readonly record: () => NodeRecord,
  ) {}

  /** Unset from the loss of a lease until the node has a new one. */
  get self(): Member | undefined {
    return this.board.roster.members.find(({ lease }) => lease === this.lease?.id);
  }

  /** After a kill, this waits out the old lease. */
  async begin(): Promise<void> {
    const { board } = this;
    // A new leader of etcd gives every lease its full time again, hence the margin.
    const waitMs = (this.#namesake()?.leaseTtlMs ?? 0) + ETCD_PATIENCE_MS;
    if (this.#namesake())
      board.log('info', 'Waiting for the lease of an earlier node of this name.');
    await board.conditions.until(() => !this.#namesake(), waitMs, { keepAlive: true });
    await patiently(() => this.#register(true));
  }

  /** Starts the write that the key needs, if any, and calls back when that has ended. */
  announce(onEnded: () => void): void {
    if (this.#announcing) return;
    const deed = this.lease ? undefined : 'join the cluster again';
    const write = this.#nextAnnouncement();
    if (!write) return;
    this.#announcing = true;
    void this.board.written(write, deed).then(() => {
      this.#announcing = false;
      onEnded();
    });
  }

  /** Whoever has this node's name: itself, its earlier life, or a mistake. */
  #namesake(): Member | undefined {
    return this.board.roster.members.find(({ name }) => name === this.name);
  }

  #key(): string {
    return this.board.key(NODES + this.name);
  }

  async #register(keepAlive: boolean): Promise<void> {
    try {
      await this.vetting.pass(() => this.#createKey(keepAlive), !keepAlive);
    } catch (error) {
      await this.lease?.end();
      await this.board.conditions.until(() => !this.self, ETCD_CALL_MS, { keepAlive });
      this.lease = undefined;
      throw error;
    }
  }

  async #createKey(keepAlive: boolean): Promise<void> {
    const { client, conditions } = this.board;
    const lease = await Lease.grant(client, this.record().leaseTtlMs);
    try {
      await lease.create(this.#key(), JSON.stringify(this.record()));
      await conditions.until(() => Boolean(this.#namesake()), ETCD_CALL_MS, { keepAlive });
      const found = this.#namesake();
      if (found?.lease !== lease.id) throw found ? nameTaken(found) : notRegistered(this.#key());
      this.lease = lease;
    } catch (error) {
      await lease.end();
      throw error;
    }
  }

  #nextAnnouncement(): Promise<unknown> | undefined {
    const { board, self, lease } = this;
    const record = this.record();
    if (!lease) return record.leaving || this.#namesake() ? undefined : this.#registerAgain();
    if (!self) {
      board.log('warn', 'This node lost its lease in etcd. It drops its roles and joins again.');
      // An etcd that was restored has this node's key under an earlier lease, maybe of an earlier life.
      const other = this.#namesake();
      if (other && other.url !== record.url) board.log('error', nameTaken(other).message);
      this.lease = undefined;
      return lease.end();
    }
    if (saysTheSame(self, record)) return undefined;
    const update = lease.update(this.#key(), JSON.stringify(record));
    return board.shown(update, () => !this.self || !saysTheSame(this.self, self));
  }

  async #registerAgain(): Promise<void> {
    // An etcd that has come back empty has lost the pairing too.
    await this.board.pair();
    await this.#register(false);
    if (this.board.closed) await this.lease?.end();
  }
}

/** In what can change under one lease. */
function saysTheSame(left: NodeRecord, right: NodeRecord): boolean {
  const keys = ['leaving', 'ailing', 'queuesMark', 'sign', 'seen', 'unseen'] as const;
  return keys.every((key) => isDeepStrictEqual(left[key], right[key]));
}

function nameTaken({ name, url }: Member): SpillwayError {
  return new SpillwayError(
    'CONFIG_INVALID',
    `A node named ${quote(name)} is already running in this cluster, at ${quote(url)}. Give each node an instance name of its own.`,
  );
}

function notRegistered(key: string): SpillwayError {
  return new SpillwayError(
    'UNAVAILABLE',
    `This node could not register as ${quote(key)} in etcd. If something else wrote that key, delete it.`,
  );
}
