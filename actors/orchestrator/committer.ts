import { SpillwayError } from '../../protocols/errors.js';
import type { Offset } from '../../protocols/groups.js';
import { Chore } from '../runtime/chore.js';
import { Signal, type Task } from '../runtime/task.js';
import type { GroupTools } from './group-tools.js';
import type { Holding } from './holding.js';
import { LagGauge } from './lag-gauge.js';
import type { Roster } from './roster.js';
import type { StoredGroup } from './stored-group.js';

/** How long the cursor of a partition with nothing to commit may lag. A restart rereads that much. */
const IDLE_CURSOR_MS = 5000;

/** Keeps the cursors of a group's partitions in step with those that the shards have. */
export class Committer {
  readonly gauge: LagGauge;
  readonly #idleCursors: Chore;
  readonly #commitEnded = new Signal();

  constructor(
    private readonly tools: GroupTools,
    private readonly roster: Roster,
    private readonly stored: StoredGroup,
  ) {
    this.gauge = new LagGauge(tools);
    this.#idleCursors = new Chore(tools.scope, () => this.#commitIdle());
  }

  /** Takes the cursors from the shards. There are no members, and no commit is under way. */
  *reload(): Task {
    const { roster, stored } = this;
    yield* stored.load();
    roster.holdings = stored.holdings();
    roster.epoch = Math.max(roster.epoch, stored.epoch);
    this.gauge.countNow();
  }

  /** Whether or not a change reaches every shard, the group goes on from what they have. */
  *rewrite(change: () => Task): Task {
    const underWay = ({ commitsUnderWay }: Holding): boolean => commitsUnderWay > 0;
    const { holdings } = this.roster;
    this.roster.holdings = [];
    while (holdings.some(underWay)) yield* this.#commitEnded.wait();
    try {
      yield* change();
    } finally {
      yield* this.reload();
    }
  }

  /** No partition is granted anew while a commit of it is under way. */
  *commit(holdings: readonly Holding[], offsets: readonly Offset[]): Task {
    const all = this.roster.holdings;
    for (const holding of holdings) holding.commitsUnderWay += 1;
    try {
      if (!(yield* this.stored.commit(offsets))) yield* this.#storeAgain(offsets, all);
      holdings.forEach((holding, index) => this.gauge.committed(holding.commit(offsets[index]!)));
    } finally {
      for (const holding of holdings) holding.commitsUnderWay -= 1;
      this.#commitEnded.fire();
      if (holdings.some(({ state }) => state !== 'held')) this.roster.reconcile();
    }
  }

  /** Puts the group back on the shards of a queue with no journal, so that it holds back retention there. */
  *keepVolatile(): Task {
    const { topology, queue } = this.tools;
    if (topology().queues.get(queue)?.settings.walMode === 'none')
      yield* this.stored.reinstate(this.roster.holdings);
  }

  /** A poll may have moved cursors over messages that the group skips. */
  polled(): void {
    this.#idleCursors.requestAfter(IDLE_CURSOR_MS);
  }

  *finish(): Task {
    const { scope, topology, queue } = this.tools;
    yield* this.gauge.finish();
    yield* this.#idleCursors.finish();
    if (topology().queues.has(queue)) yield* scope.tolerate(this.#commitIdle());
  }

  *#storeAgain(offsets: readonly Offset[], all: readonly Holding[]): Task {
    yield* this.stored.reinstate(all);
    if (yield* this.stored.commit(offsets)) return;
    throw new SpillwayError('UNAVAILABLE', 'A shard has moved during the commit. Try again.');
  }

  *#commitIdle(): Task {
    const behind = this.roster.holdings.filter(({ committed, stored }) => committed > stored);
    const offsets = behind.map(({ partition, epoch, committed }) => ({
      partition: partition.id,
      epoch,
      position: committed,
    }));
    if (behind.length > 0) yield* this.commit(behind, offsets);
  }
}
