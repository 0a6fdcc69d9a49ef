import { NOT_FOUND } from '../hashing/key-index.js';
import { Batch, type Batches } from '../job/batch.js';
import type { Job } from '../job/job.js';
import { RunReader } from '../runs/run-reader.js';
import type { RecordView } from '../runs/record.js';
import { Run } from '../runs/run.js';
import type { JoinTable } from './join-table.js';
import { opposite, type Pair, type Pairing, type Side, type Task, taskOf } from './sides.js';

/** Looks the records of one side up in a table of the other. What it cannot finish, it postpones. */
export class Probe {
  /** The table's next match for the current record. One key's matches can fill many batches. */
  #match = NOT_FOUND;

  constructor(
    private readonly job: Job,
    private readonly pairing: Pairing,
    private readonly pending: Task[],
    private readonly table: JoinTable,
    private readonly side: Side,
  ) {}

  /** Consumes a run, and returns true. If the budget gets crowded, it leaves the rest in the run. */
  async *matches(run: Run): Batches<Pair, boolean> {
    const reader = new RunReader(this.job, run);
    while (this.#match !== NOT_FOUND || (await reader.ready())) {
      yield this.#takeMatches(reader);
      if (this.job.budget.crowded) {
        if (this.#match !== NOT_FOUND) await this.#postponeMatches(reader.record);
        reader.release();
        return false;
      }
    }
    return true;
  }

  /** Once all of this side has been looked up: the table's records that found no match. Frees it. */
  async *leftovers(): Batches<Pair> {
    const { job, pairing, table } = this;
    const tableSide = opposite(this.side);
    let number = 0;
    while (number < table.count && pairing.keepsUnmatched(tableSide)) {
      const batch = new Batch<Pair>(job);
      while (number < table.count && !batch.full) {
        pairing.addIfUnmatched(batch, tableSide, table.read(number++));
      }
      yield batch.items;
      if (job.budget.crowded) {
        const rest = new Run(job);
        await table.moveTo(rest, number);
        this.pending.push(taskOf(tableSide, rest.seal(), new Run(job)));
        return yield [];
      }
    }
    table.free();
  }

  #takeMatches(reader: RunReader): Pair[] {
    const { pairing, table, side } = this;
    const { record } = reader;
    const batch = new Batch<Pair>(this.job);
    while (!batch.full) {
      if (this.#match !== NOT_FOUND) pairing.addMatch(batch, side, record, this.#nextMatch());
      else if (!reader.next()) break;
      else {
        this.#match = table.first(record.key);
        if (this.#match === NOT_FOUND) pairing.addIfUnmatched(batch, side, record);
      }
    }
    return batch.items;
  }

  #nextMatch(): RecordView {
    const match = this.table.read(this.#match);
    match.markMatched();
    this.#match = this.table.after(this.#match);
    return match;
  }

  /** The current record and the matches that it has yet to meet become a small join of their own. */
  async #postponeMatches({ key, value }: RecordView): Promise<void> {
    const { job } = this;
    const [single, matches] = [new Run(job), new Run(job)];
    single.append(key, value, true);
    while (this.#match !== NOT_FOUND) {
      matches.append(key, this.#nextMatch().value, true);
      if (job.isDue()) await job.pause();
    }
    this.pending.push(taskOf(this.side, single.seal(), matches.seal()));
  }
}
