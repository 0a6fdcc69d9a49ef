/**
 * Every statement on a journal checks, and holds until its commit, two rows: the shard's, whose
 * epoch a new owner raises, and the journal's, whose turn the owner itself raises when an answer is
 * lost. That waits for the lost statement if it is running, refuses it if it comes later, and is a
 * commit behind it, so the standby has whatever is found afterwards.
 */
import { SpillwayError } from '../../../protocols/errors.js';
import { quote } from '../../../protocols/text.js';
import type { Connection, Statement } from './connection.js';
import type { Database } from './database.js';
import { halfMigrated } from './registry.js';
import type { Tenure } from './tenure.js';

/** A migration fills journals that no owner may open, and so has no epoch. */
function ownedBy(epoch: string, owner: string): string {
  return `(${epoch}::bigint is null or s.epoch = ${epoch} and s.owner = ${owner})`;
}

function fenceOf(journal: string, turn: string, epoch: string, owner: string): string {
  return `
    select j.id from spillway.shards s join spillway.journals j on j.shard = s.id
    where j.id = ${journal} and j.turn = ${turn} and j.state = 'open' and ${ownedBy(epoch, owner)}`;
}

const NEXT_TURN = `
  with shard as (
    select from spillway.shards s where s.id = $2 and ${ownedBy('$4', '$5')} for share),
  journal as (
    update spillway.journals set turn = greatest(turn, $3) + 1
    where queue = $1 and shard = $2 and exists (select from shard) returning id, turn, state)
  select journal.* from shard left join journal on true`;

/** `body` follows the query `fence`, returns a row only if that has one, and has its values from $5 on. */
export function fenced(name: string, body: string): Statement {
  return { name, text: `with fence as (${fenceOf('$1', '$2', '$3', '$4')} for share) ${body}` };
}

export interface JournalAddress {
  readonly database: Database;
  readonly queue: { readonly name: string; readonly id: string };
  readonly shardId: string;
}

/** The way to one queue's journal on one shard. */
export class Fence {
  #journal = 0;
  #turn = 0;
  /** The last turn in which a statement was lost or refused. */
  #spoiledTurn = 0;
  #turning: Promise<void> | undefined;
  #closed: SpillwayError | undefined;

  constructor(
    private readonly address: JournalAddress,
    private readonly tenure: Tenure | undefined,
  ) {}

  /** Throws if the shard or the queue is known to be gone. */
  readonly check = (): void => {
    this.tenure?.check();
    if (this.#closed) throw this.#closed;
  };

  open(): Promise<unknown> {
    return this.#run(() => Promise.resolve(true));
  }

  /**
   * Runs a statement that is safe to repeat, and resolves to its first row. `onDoubt` learns whether
   * it may have been committed, for the case that this rejects.
   */
  change<Row extends object>(
    statement: Statement,
    values: readonly unknown[],
    onDoubt?: (doubtful: boolean) => void,
  ): Promise<Row> {
    let lost = 0;
    return this.#run(async (connection, turn) => {
      onDoubt?.(++lost > 0);
      const { epoch, owner } = this.tenure ?? {};
      const all = [this.#journal, turn, epoch, owner, ...values];
      const [row] = await connection.query<Row>(statement, all);
      if (!row) onDoubt?.(--lost > 0);
      return row;
    });
  }

  /**
   * Reads rows of a text and bytes. `select` is given the journal's id. A former owner must not
   * read either: what it takes for damage would be the work of the next.
   */
  async read(
    select: (journal: number) => string,
    sizeBytes: number,
    onRow: (label: string, bytes: Buffer) => void,
  ): Promise<void> {
    const { tenure } = this;
    await this.#run(async (connection, turn) => {
      const [epoch, owner] = tenure ? [`${tenure.epoch}`, `'${tenure.owner}'`] : ['null', 'null'];
      const fence = fenceOf(`${this.#journal}`, `${turn}`, epoch, owner);
      const rows = `
        with fence as (${fence})
        select ''::text, ''::bytea from fence union all
        select * from (${select(this.#journal)}) wanted where exists (select from fence)`;
      let passed: true | undefined;
      await connection.copy(rows, sizeBytes, ([label, bytes]) => {
        if (label!.length === 0) passed = true;
        else if (!tenure?.ended) onRow(label!.toString('latin1'), bytes!);
      });
      this.check();
      return passed;
    });
  }

  /** The journal is not as this node left it, so only a new start from the database is safe. */
  mismatch(): SpillwayError {
    const { database, queue } = this.address;
    const problem = `has lost writes to ${quote(queue.name)} that ${database.title} had confirmed`;
    return this.tenure?.fence(problem) ?? new SpillwayError('UNAVAILABLE', `A shard ${problem}.`);
  }

  /** `attempt` resolves to nothing if the fence refused it. */
  #run<Result>(
    attempt: (connection: Connection, turn: number) => Promise<Result | undefined>,
  ): Promise<Result> {
    const work = async (connection: Connection): Promise<Result> => {
      const { tenure } = this;
      if (tenure && connection.timeline.number !== tenure.timeline.number)
        throw tenure.fence('is taken anew, since PostgreSQL has another primary');
      for (;;) {
        while (this.#turn <= this.#spoiledTurn) {
          this.#turning ??= this.#nextTurn(connection).finally(() => (this.#turning = undefined));
          await this.#turning;
        }
        this.check();
        const turn = this.#turn;
        let result: Result | undefined;
        try {
          result = await attempt(connection, turn);
          if (result !== undefined) return result;
        } finally {
          if (result === undefined) this.#spoiledTurn = Math.max(this.#spoiledTurn, turn);
        }
      }
    };
    const running = this.address.database.run(work, this.check);
    return this.tenure?.during(running) ?? running;
  }

  async #nextTurn(connection: Connection): Promise<void> {
    const { tenure } = this;
    const { database, queue, shardId } = this.address;
    this.check();
    const [row] = await database.insistOn<{ id: string; turn: string; state: string | null }>(
      connection,
      NEXT_TURN,
      [queue.id, shardId, this.#turn, tenure?.epoch, tenure?.owner],
    );
    if (!row && tenure) throw tenure.fence();
    if (row?.state === 'held') throw halfMigrated(queue.name);
    if (row?.state !== 'open') throw (this.#closed = deletedQueue(queue.name));
    this.#journal = Number(row.id);
    this.#turn = Number(row.turn);
  }
}

export function deletedQueue(name: string): SpillwayError {
  const problem = `The queue ${quote(name)} was deleted, or replaced by a migration.`;
  return new SpillwayError('UNKNOWN_QUEUE', `${problem} A reload opens it anew.`);
}
