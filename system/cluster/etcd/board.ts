import type { EtcdClient } from '../../../config/etcd/client.js';
import { Mirror, type Outage } from '../../../config/etcd/mirror.js';
import { hasCode, messageOf } from '../../../protocols/errors.js';
import { ETCD_CALL_MS, ETCD_PATIENCE_MS, ETCD_RETRY_MS } from '../../../protocols/limits.js';
import type { Logger } from '../../../protocols/ports.js';
import { Conditions } from './conditions.js';
import { checkPairing, PAIRING } from './pairing.js';
import { rosterOf } from './roster.js';

/** One node's copy of the cluster's keys in etcd, and the writes that it waits to see there. */
export class Board {
  readonly mirror: Mirror;
  readonly conditions = new Conditions();
  roster = rosterOf(new Map());
  closed = false;
  #refusal = '';
  #refusalEndsAtMs = -Infinity;

  constructor(
    readonly client: EtcdClient,
    private readonly prefix: string,
    private readonly storageMark: string,
    readonly log: (level: keyof Logger, message: string) => void,
    private readonly onChanged: () => void,
  ) {
    this.mirror = new Mirror(client, this.key(''), {
      changed: () => this.refresh(),
      reached: (outage) => this.#logOutage(outage),
    });
  }

  /** Why writes fail, while they are tried and etcd can be read. */
  get refusal(): string | undefined {
    return performance.now() < this.#refusalEndsAtMs ? this.#refusal : undefined;
  }

  key(name: string): string {
    return `${this.prefix}/${name}`;
  }

  pair(): Promise<void> {
    return checkPairing(this.client, this.key(PAIRING), this.storageMark);
  }

  /** Nodes on other databases, which may have come first to an etcd that was emptied, get no requests. */
  refresh(): void {
    const { entries } = this.mirror;
    const mark = entries.get(PAIRING)?.value.toString() ?? this.storageMark;
    this.roster = rosterOf(mark === this.storageMark ? entries : new Map());
    this.onChanged();
  }

  /** Waits until the copy shows a write, so that it is not made twice. */
  async shown(write: Promise<void>, shows: () => boolean): Promise<void> {
    const shown = this.conditions.until(shows, ETCD_CALL_MS);
    await write;
    await shown;
  }

  /** A write that fails is made again after a pause, if it is still called for. */
  async written(write: Promise<unknown>, deed = 'write to etcd'): Promise<void> {
    try {
      await write;
      this.#refusalEndsAtMs = -Infinity;
    } catch (error) {
      // Only an operator can end that, and each try adds revisions to etcd.
      const pauseMs = hasCode(error, 'LAYOUT_CHANGED') ? ETCD_PATIENCE_MS : ETCD_RETRY_MS;
      this.#noteRefusal(`Could not ${deed}: ${messageOf(error)}`, pauseMs);
      await this.conditions.until(() => false, pauseMs);
    }
  }

  close(): void {
    this.closed = true;
    this.mirror.close();
  }

  /** An etcd that can be read may still refuse writes: it is full, or the user has lost a right. */
  #noteRefusal(refusal: string, pauseMs: number): void {
    if (this.mirror.outage || this.closed) return;
    if (refusal !== this.refusal) this.log('warn', refusal);
    this.#refusal = refusal;
    this.#refusalEndsAtMs = performance.now() + pauseMs + ETCD_CALL_MS;
  }

  #logOutage(outage: Outage | undefined): void {
    if (outage) this.log('warn', `${outage.problem} Until then this node keeps what it owns.`);
    else this.log('info', 'etcd answers again.');
  }
}
