import { randomUUID } from 'node:crypto';
import { SpillwayError } from '../../../protocols/errors.js';
import { quote } from '../../../protocols/text.js';
import type { Timeline } from './connection.js';
import type { Database } from './database.js';

/** A repeat finds its own work, and one that lands late finds the epoch gone. */
const RAISE_EPOCH = `
  update spillway.shards set epoch = $2, owner = $3
  where id = $1 and (epoch = $2::bigint - 1 or epoch = $2 and owner = $3) returning 1`;

/** One node's time as the owner of a shard. */
export class Tenure {
  /** What cuts short each request that is under way. */
  readonly #pending = new Set<(error: SpillwayError) => void>();
  #ended: SpillwayError | undefined;

  private constructor(
    readonly shard: string,
    readonly epoch: number,
    /** Tells apart two owners who got the same epoch from a database that was set back. */
    readonly owner: string,
    /** The database's. Another may lack what the owner remembers to have written. */
    readonly timeline: Timeline,
    private readonly onFenced: (reason: string) => void,
  ) {}

  /** Once this resolves, no write of an earlier owner can land, and the standby has all that did. */
  static async begin(
    database: Database,
    { name, id }: { readonly name: string; readonly id: string },
    onFenced: (reason: string) => void,
  ): Promise<Tenure> {
    const owner = randomUUID();
    for (;;) {
      const select = 'select epoch from spillway.shards where id = $1';
      const [row] = await database.query<{ epoch: string }>(select, [id]);
      if (!row) {
        const problem = `${database.title} no longer has the shard ${quote(name)}.`;
        throw new SpillwayError('CORRUPT', `${problem} Restore it from a backup.`);
      }
      const epoch = Number(row.epoch) + 1;
      const tenure = await database.run(async (connection) => {
        const [raised] = await database.insistOn(connection, RAISE_EPOCH, [id, epoch, owner]);
        return raised && new Tenure(name, epoch, owner, connection.timeline, onFenced);
      });
      if (tenure) return tenure;
    }
  }

  get ended(): boolean {
    return this.#ended !== undefined;
  }

  check(): void {
    if (this.#ended) throw this.#ended;
  }

  /** Settles as `work` does, or at once when the shard is abandoned. */
  during<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#pending.add(reject);
      void work.then(resolve, reject).finally(() => this.#pending.delete(reject));
    });
  }

  /** The requests that are under way go on to their answers, which say that nothing was stored. */
  fence(problem = 'has another owner now'): SpillwayError {
    if (this.#ended) return this.#ended;
    const error = this.#end(problem);
    this.onFenced(this.#describe(problem));
    return error;
  }

  abandon(): void {
    const reason = this.#end('is no longer on this node');
    for (const reject of this.#pending) reject(reason);
  }

  #end(problem: string): SpillwayError {
    const message = `${this.#describe(problem)} Try again.`;
    return (this.#ended ??= new SpillwayError('UNAVAILABLE', message));
  }

  #describe(problem: string): string {
    return `The shard ${quote(this.shard)} ${problem}.`;
  }
}
