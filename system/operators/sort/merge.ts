import type { Job } from '../job/job.js';
import { RunReader } from '../runs/run-reader.js';
import type { Run } from '../runs/run.js';
import type { Head, Order } from './order.js';

/** The current block and one that is read ahead. */
export const BLOCKS_PER_RUN = 2;

interface Lane<Item> extends Head<Item> {
  readonly reader: RunReader;
  /** Among equal records, the earlier run's go first. */
  readonly number: number;
  /** `spent`: its record has been taken, and the next is not loaded yet. */
  state: 'ready' | 'spent' | 'ended';
}

/**
 * Merges sorted runs, consuming them, through a tree of losers: one comparison for each level.
 * `while (await merge.ready()) do use(merge.head); while (merge.next())`.
 */
export class Merge<Item> {
  readonly #lanes: Lane<Item>[];
  /** Node 0 holds the winner, and each other node the lane that lost there. */
  readonly #tree: Lane<Item>[] = [];

  constructor(
    job: Job,
    runs: readonly Run[],
    private readonly order: Order<Item>,
  ) {
    this.#lanes = runs.map((run, number) => {
      const reader = new RunReader(job, run, { aheadBlocks: BLOCKS_PER_RUN - 1 });
      return { reader, record: reader.record, item: undefined, number, state: 'spent' };
    });
  }

  /** The least record. */
  get head(): Head<Item> {
    return this.#tree[0]!;
  }

  /** Waits until there is a head. False at the end. */
  async ready(): Promise<boolean> {
    const winner = this.#tree[0];
    if (!winner) {
      for (const lane of this.#lanes) await this.#load(lane);
      this.#tree.push(...this.#lanes);
      this.#tree[0] = this.#play(1);
    } else if (winner.state === 'spent') {
      await this.#load(winner);
      this.#replay(winner);
    }
    return this.#tree[0]!.state === 'ready';
  }

  /** Moves past the head. False if `ready` has to be awaited first. */
  next(): boolean {
    const winner = this.#tree[0]!;
    if (!winner.reader.next()) {
      winner.state = 'spent';
      return false;
    }
    this.order.prepare(winner);
    this.#replay(winner);
    return true;
  }

  /** Stops early. What has not been passed stays in the runs. */
  release(): void {
    for (const { reader, state } of this.#lanes) {
      if (state === 'ready') reader.unread();
      reader.release();
    }
    this.#lanes.length = this.#tree.length = 0;
  }

  async #load(lane: Lane<Item>): Promise<void> {
    lane.state = (await lane.reader.ready()) && lane.reader.next() ? 'ready' : 'ended';
    if (lane.state === 'ready') this.order.prepare(lane);
  }

  /** Plays all matches below a node, and returns their winner. The leaves follow the nodes. */
  #play(node: number): Lane<Item> {
    const lanes = this.#lanes;
    if (node >= lanes.length) return lanes[node - lanes.length]!;
    const left = this.#play(2 * node);
    const right = this.#play(2 * node + 1);
    const leftWins = this.#beats(left, right);
    this.#tree[node] = leftWins ? right : left;
    return leftWins ? left : right;
  }

  #replay(lane: Lane<Item>): void {
    const tree = this.#tree;
    let winner = lane;
    for (let node = (lane.number + tree.length) >> 1; node > 0; node >>= 1) {
      const rival = tree[node]!;
      if (!this.#beats(rival, winner)) continue;
      tree[node] = winner;
      winner = rival;
    }
    tree[0] = winner;
  }

  #beats(lane: Lane<Item>, rival: Lane<Item>): boolean {
    if (lane.state === 'ended' || rival.state === 'ended') return rival.state === 'ended';
    return (this.order.compare(lane, rival) || lane.number - rival.number) < 0;
  }
}
