import type { IRequestOp } from 'etcd3';
import { type EtcdClient, pause } from '../../../config/etcd/client.js';

/** A lease in etcd, renewed until it is ended, and the keys that live as long as it does. */
export class Lease {
  readonly #ending = new AbortController();

  private constructor(
    private readonly client: EtcdClient,
    readonly id: string,
  ) {}

  /** etcd counts whole seconds, so `ttlMs` is rounded up. */
  static async grant(client: EtcdClient, ttlMs: number): Promise<Lease> {
    const request = { TTL: Math.ceil(ttlMs / 1000) };
    const { ID } = await client.onAnyMember((member) => member.call('Lease.leaseGrant', request));
    const lease = new Lease(client, ID);
    void lease.#keepAlive(ttlMs);
    return lease;
  }

  /** Does nothing if the key exists. */
  async create(name: string, value: string): Promise<void> {
    const key = Buffer.from(name);
    await this.#ifCreatedAt(key, '0', this.#put(key, value));
  }

  /** Does nothing unless the key is under this lease. */
  async update(name: string, value: string): Promise<void> {
    const key = Buffer.from(name);
    await this.client.transact({
      compare: [{ key, target: 'Lease', result: 'Equal', lease: this.id }],
      success: [this.#put(key, value)],
    });
  }

  /** Does nothing unless the key is the one that was created at `revision`. */
  async delete(name: string, revision: string): Promise<void> {
    const key = Buffer.from(name);
    await this.#ifCreatedAt(key, revision, { request_delete_range: { key } });
  }

  /** Deletes its keys. If etcd does not answer, they go when the lease runs out. */
  async end(): Promise<void> {
    this.#ending.abort();
    await this.client
      .onAnyMember((member) => member.call('Lease.leaseRevoke', { ID: this.id }))
      .catch(() => undefined);
  }

  #put(key: Buffer, value: string): IRequestOp {
    return { request_put: { key, value: Buffer.from(value), lease: this.id } };
  }

  #ifCreatedAt(key: Buffer, create_revision: string, operation: IRequestOp): Promise<unknown> {
    return this.client.transact({
      compare: [{ key, target: 'Create', result: 'Equal', create_revision }],
      success: [operation],
    });
  }

  /** The pause and one member's silence fit into the lease, with time left for the next member. */
  async #keepAlive(ttlMs: number): Promise<void> {
    const { signal } = this.#ending;
    for (;;) {
      await pause(ttlMs / 5, signal);
      if (signal.aborted) return;
      // Whether the lease is lost is learnt from its keys, which only a quorum can delete.
      await this.client
        .onAnyMember((member) => member.renew(this.id, ttlMs / 4))
        .catch(() => undefined);
    }
  }
}
