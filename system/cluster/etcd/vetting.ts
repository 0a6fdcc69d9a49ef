/**
 * A copy of a database has all that its original has, and nodes on both would each acknowledge what
 * the other never sees. So a node that joins shows a sign in its databases, names it in its key, and
 * takes no role until a member has said whether its own databases show it too.
 */
import { randomInt } from 'node:crypto';
import { SpillwayError } from '../../../protocols/errors.js';
import { ETCD_RETRY_MS, OUTAGE_MS } from '../../../protocols/limits.js';
import { quote } from '../../../protocols/text.js';
import type { Witness, Witnesses } from '../../storage.js';
import type { Board } from './board.js';
import type { Member, NodeRecord } from './roster.js';

export class Vetting {
  #sign: number | undefined;
  #returning = false;
  /** By the sign of each node that is joining. Unset while the databases are being asked. */
  readonly #verdicts = new Map<number, boolean | undefined>();

  constructor(
    private readonly board: Board,
    private readonly witnesses: Witnesses,
    private readonly onJudged: () => void,
  ) {}

  get record(): Pick<NodeRecord, 'sign' | 'returning' | 'seen' | 'unseen'> {
    const signs = (seen: boolean): number[] =>
      [...this.#verdicts].filter(([, verdict]) => verdict === seen).map(([sign]) => sign);
    return {
      sign: this.#sign,
      returning: this.#returning,
      seen: signs(true),
      unseen: signs(false),
    };
  }

  /** Until it has passed, a node takes no role and judges no other. */
  get passed(): boolean {
    return this.#sign === undefined;
  }

  /** Where nobody has passed, the eldest needs no verdict. So a member that is dead is waited out. */
  async pass(register: () => Promise<void>, returning: boolean): Promise<void> {
    this.#returning = returning;
    const sign = (this.#sign = randomInt(2 ** 31));
    const members = (): readonly Member[] => this.board.roster.members;
    let judge: Member | undefined;
    const judged = (): boolean => {
      const [eldest] = members();
      const founding = members().every((member) => member.sign !== undefined);
      if (founding && eldest?.sign === sign) judge = eldest;
      else judge = members().find(({ seen, unseen }) => [...seen, ...unseen].includes(sign));
      return judge !== undefined;
    };
    const shown = await this.#witness(returning).showing(sign, async () => {
      await register();
      const waitMs = Math.max(...members().map(({ leaseTtlMs }) => leaseTtlMs)) + OUTAGE_MS;
      const over = (): boolean => judged() || !members().some((member) => member.sign === sign);
      await this.board.conditions.until(over, waitMs, { keepAlive: !returning });
    });
    const doubted = judge?.unseen.includes(sign);
    if (!judge || (doubted && !shown)) throw unchecked(members());
    if (doubted) throw otherDatabase(judge);
    this.#sign = undefined;
  }

  /** Looks for the signs that are new, and forgets those that are gone. */
  judge(self: Member | undefined): void {
    if (!this.passed) return;
    const others = this.board.roster.members.filter((member) => member !== self);
    for (const sign of this.#verdicts.keys())
      if (!others.some((member) => member.sign === sign)) this.#verdicts.delete(sign);
    for (const { sign, returning } of others)
      if (sign !== undefined && !this.#verdicts.has(sign)) void this.#look(sign, returning);
  }

  async #look(sign: number, returning: boolean): Promise<void> {
    this.#verdicts.set(sign, undefined);
    try {
      this.#verdicts.set(sign, await this.#witness(returning).sees(sign));
    } catch {
      await this.board.conditions.until(() => false, ETCD_RETRY_MS);
      this.#verdicts.delete(sign);
    }
    this.onJudged();
  }

  #witness(returning: boolean): Witness {
    return returning ? this.witnesses.catalog : this.witnesses.all;
  }
}

function otherDatabase({ name }: Member): SpillwayError {
  return new SpillwayError(
    'LAYOUT_CHANGED',
    `cluster.journal names another database than the node ${quote(name)} uses, such as a copy of it, ` +
      'or a standby that was promoted beside its primary. ' +
      'Give every node the same. To change to a copy, stop all nodes first.',
  );
}

function unchecked(members: readonly Member[]): SpillwayError {
  const silent = members.filter(({ sign }) => sign === undefined).map(({ name }) => quote(name));
  return new SpillwayError(
    'UNAVAILABLE',
    `No running node (${silent.slice(0, 5).join(', ') || 'none'}) has confirmed that this one has the same database. ` +
      'Check that they reach PostgreSQL, and stop one that cannot.',
  );
}
