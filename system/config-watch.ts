import { EtcdClient, pause } from '../config/etcd/client.js';
import { directoryOf, versionOf } from '../config/etcd/documents.js';
import { Mirror, type Outage } from '../config/etcd/mirror.js';
import type { EtcdSettings, Settings } from '../config/settings.js';
import { messageOf, SpillwayError } from '../protocols/errors.js';
import { ETCD_PROBE_MS } from '../protocols/limits.js';
import { formatDuration, oneLine } from '../protocols/text.js';
import type { ActorSystem } from './actor-system.js';
import type { Spillway } from './api/spillway.js';

const REFUSED = 'The configuration in etcd was refused, and the last good one stays.';

/** Reloads a system whenever its configuration in etcd changes, until it closes. */
export async function watchConfig(spillway: Spillway, etcd: EtcdSettings): Promise<void> {
  const client = await EtcdClient.create(etcd);
  if (!spillway.system.closing) new ConfigWatch(spillway, client, etcd).begin();
}

class ConfigWatch {
  readonly #system: ActorSystem;
  readonly #mirror: Mirror;
  readonly #closing = new AbortController();
  /** The version that was last put in force or refused. */
  #judged: string | undefined;
  /** It stands until another reload succeeds, which replaces `inForce`. */
  #refusal: { readonly problem: string; readonly inForce: Settings['inEtcd'] } | undefined;
  #reloading = false;

  constructor(
    private readonly spillway: Spillway,
    private readonly client: EtcdClient,
    etcd: EtcdSettings,
  ) {
    this.#system = spillway.system;
    this.#mirror = new Mirror(client, directoryOf(etcd), {
      changed: () => void this.#catchUp(),
      reached: (outage) => this.#logOutage(outage),
    });
  }

  begin(): void {
    this.#system.remarks.add(() => this.#remarks());
    this.#system.beforeChange.add(({ inEtcd }) =>
      this.client.prepareCredentials(inEtcd!.etcd, directoryOf(inEtcd!.etcd)),
    );
    this.#system.beforeClose.add(() => {
      this.#closing.abort();
      this.#mirror.close();
      this.client.close();
    });
    this.#mirror.follow();
  }

  #inForce(): Settings['inEtcd'] {
    return this.#system.topology.settings.inEtcd;
  }

  /** Revisions that come during a reload are taken together by the next. */
  async #catchUp(): Promise<void> {
    if (this.#reloading) return;
    this.#reloading = true;
    while (!this.#system.closing) {
      const version = versionOf(this.#mirror.entries.values());
      if (version === this.#judged) break;
      if (version === this.#inForce()?.version) this.#refusal = undefined;
      else if (!(await this.#reload())) continue;
      this.#judged = version;
    }
    this.#reloading = false;
  }

  /** Resolves to false if it is worth trying again. */
  async #reload(): Promise<boolean> {
    const { logger } = this.#system;
    try {
      await this.spillway.reload();
      logger.info({}, 'Reloaded the configuration from etcd.');
      return true;
    } catch (error) {
      if (this.#system.closing) return true;
      const problem = messageOf(error);
      const passing = error instanceof SpillwayError && error.retryable;
      if (!passing || problem !== this.#refusal?.problem) logger.error({ err: error }, REFUSED);
      this.#refusal = { problem, inForce: this.#inForce() };
      if (passing) await pause(ETCD_PROBE_MS, this.#closing.signal);
      return !passing;
    }
  }

  #logOutage(outage: Outage | undefined): void {
    const { logger } = this.#system;
    if (outage) logger.warn({}, `The configuration stays as it is for now. ${outage.problem}`);
    else logger.info({}, 'The configuration follows etcd again.');
  }

  #remarks(): string[] {
    const remarks: string[] = [];
    if (this.#refusal && this.#refusal.inForce === this.#inForce()) {
      remarks.push(`${REFUSED} ${oneLine(this.#refusal.problem)}`);
    }
    const { outage } = this.#mirror;
    if (outage) {
      const lasted = formatDuration(Date.now() - outage.since);
      remarks.push(`The configuration has not followed etcd for ${lasted}. ${outage.problem}`);
    }
    return remarks;
  }
}
