/**
 * A copy of a database has all that its original has, and nodes on both would each acknowledge what
 * the other never sees. So a node that joins shows a sign in its databases, names it in its key, and
 * takes no role until a member has said whether its own databases show it too.
 */
import { randomInt } from 'node:crypto';
import { SpillwayError } from '../../../protocols/errors.js';
import { ETCD_CALL_MS } from '../../../protocols/limits.js';
import { quote } from '../../../protocols/text.js';
import type { Board } from './board.js';
import type { Member, NodeRecord } from './roster.js';

/** One node's databases. */
export interface Witness {
  /** Runs `work` while each of them shows the sign. */
  showing<Result>(sign: number, work: () => Promise<Result>): Promise<Result>;
  /** Whether each of them shows it. */
  sees(sign: number): Promise<boolean>;
}

export class Vetting {
  #sign: number | undefined;
  /** By the sign of each node that is joining. Unset while the databases are being asked. */
  readonly #verdicts = new Map<number, boolean | undefined>();

  constructor(
    private readonly board: Board,
    private readonly witness: Witness,
    private readonly onJudged: () => void,
  ) {}

  get record(): Pick<NodeRecord, 'sign' | 'seen' | 'unseen'> {
    const signs = (seen: boolean): number[] =>
      [...this.#verdicts].filter(([, verdict]) => verdict === seen).map(([sign]) => sign);
    return { sign: this.#sign, seen: signs(true), unseen: signs(false) };
  }

  /** Members that give no verdict in time are dead, or have no database, and so store nothing. */
  async pass(register: () => Promise<void>): Promise<void> {
    const sign = (this.#sign = randomInt(2 ** 31));
    const members = (): readonly Member[] => this.board.roster.members;
    const decided = (): boolean =>
      members()[0]?.sign === sign ||
      members().some(({ seen, unseen }) => [...seen, ...unseen].includes(sign));
    const doubter = await this.witness.showing(sign, async () => {
      await register();
      await this.board.conditions.until(decided, ETCD_CALL_MS, { keepAlive: true });
      return members().find(({ unseen }) => unseen.includes(sign));
    });
    if (doubter) throw otherDatabase(doubter);
    this.#sign = undefined;
  }

  /** Looks for the signs that are new, and forgets those that are gone. */
  judge(self: Member | undefined): void {
    const others = this.board.roster.members.filter((member) => member !== self);
    const signs = others.flatMap(({ sign }) => sign ?? []);
    for (const sign of this.#verdicts.keys())
      if (!signs.includes(sign)) this.#verdicts.delete(sign);
    for (const sign of signs.filter((one) => !this.#verdicts.has(one))) {
      this.#verdicts.set(sign, undefined);
      const note = (seen: boolean): void => {
        this.#verdicts.set(sign, seen);
        this.onJudged();
      };
      this.witness.sees(sign).then(note, () => undefined);
    }
  }
}

function otherDatabase({ name }: Member): SpillwayError {
  return new SpillwayError(
    'LAYOUT_CHANGED',
    `cluster.journal names another database than the node ${quote(name)} uses, such as a copy of it. ` +
      'Give every node the same. To change to a copy, stop all nodes first.',
  );
}
