import { Cell } from '../../actors/runtime/cell.js';
import type { Spillway } from '../../system/index.js';

/** Makes an actor's next event break an invariant. No public call can, short of a bug. */
export function crashActor(system: Spillway, path: string): void {
  const { describe } = Cell.prototype;
  const cells = new Map<string, Cell>();
  Cell.prototype.describe = function () {
    cells.set(this.path, this);
    return describe.call(this);
  };
  try {
    system.dump();
  } finally {
    Cell.prototype.describe = describe;
  }
  const target = cells.get(path);
  if (!target) throw new Error(`There is no actor at ${path}.`);
  target.enqueue(() => {
    throw new Error('crashed by a test');
  });
}
