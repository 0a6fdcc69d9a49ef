import type { DumpNode } from '../../protocols/dump.js';
import { crashActor } from '../support/crash.js';
import type { Books } from './checker/books.js';
import type { Backups } from './clients/backups.js';
import type { Session } from './clients/session.js';

/** Fewer than would spend an actor's budget of restarts. */
const MAX_STRIKES = 6;

export function allNodes(node: DumpNode): DumpNode[] {
  return [node, ...node.children.flatMap(allNodes)];
}

/** Does to a running system what no single disk operation can. */
export class Nemesis {
  spillingCrashes = 0;

  constructor(
    private readonly session: Session,
    private readonly books: readonly Books[],
    private readonly backups: Backups,
  ) {}

  async run(spanMs: number): Promise<void> {
    const { session } = this;
    const { random, loop } = session.world;
    const strikes = random.int(0, MAX_STRIKES);
    for (let left = strikes; left > 0; left--) {
      await loop.sleep((random.fraction() * 1.5 * spanMs) / strikes);
      if (!session.busy) return;
      const kind = random.pick(['crash', 'crash', 'crash', 'crash', 'disk', 'clock', 'backup']);
      if (kind === 'crash') this.#crashActor();
      else if (kind === 'disk') this.#fillOrFreeDisk();
      else if (kind === 'clock') this.#stepClock();
      else session.launch('writers', this.backups.take(session));
    }
  }

  #crashActor(): void {
    const { world, system } = this.session;
    // Under `wal.mode: none` the SpillingService has the only copy, and reports its loss as CORRUPT.
    const spared = this.books.some(({ plan }) => plan.wal === 'none') ? 'SpillingService' : '';
    const nodes = allNodes(system.dump().root).filter(({ kind }) => kind !== spared);
    const shards = nodes.filter(({ kind }) => kind === 'QueueShard');
    const { kind, path } = world.random.pick([...nodes, ...shards, ...shards]);
    if (kind === 'SpillingService') this.spillingCrashes += 1;
    world.faults.note(`crash of ${kind}`);
    crashActor(system, path);
  }

  #fillOrFreeDisk(): void {
    const { faults, disk, random } = this.session.world;
    const full = faults.capacityBytes < Infinity;
    faults.capacityBytes = full ? Infinity : disk.root.sizeBytes + random.int(-4000, 4000);
  }

  #stepClock(): void {
    const { loop, history, random } = this.session.world;
    const byMs = random.pick([-1, 1]) * random.pick([50, 1000, 3_600_000]);
    history.count(`fault: clock steps ${byMs < 0 ? 'back' : 'forward'}`);
    loop.stepWallClock(byMs);
    for (const { queue } of this.books) queue.skewMs += Math.abs(byMs);
  }
}
