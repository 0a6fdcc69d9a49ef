import type { Ratio, Row, Trial } from '../harness/row.js';

export const BESIDE_BARE: Ratio = { subject: 'spillway', peers: ['bare'] };

/**
 * Spillway against the fastest of its peers. `counts` has the size of each contender's trial: where
 * the rate does not depend on it, a slower contender gets less to do. `bare` is no peer, but a floor.
 */
export function versus<Engine extends string>(
  counts: Readonly<Partial<Record<Engine, number>>>,
  trialOf: (engine: Engine, count: number) => Trial,
  atLeast?: number,
): Pick<Row, 'trials' | 'targets'> {
  const entries = Object.entries(counts) as [Engine, number][];
  const peers = Object.keys(counts).filter((engine) => engine !== 'spillway' && engine !== 'bare');
  return {
    trials: Object.fromEntries(entries.map(([engine, count]) => [engine, trialOf(engine, count)])),
    targets: [{ subject: 'spillway', peers, atLeast }, ...('bare' in counts ? [BESIDE_BARE] : [])],
  };
}

/** Adds trials that do only what no implementation could leave out. */
export function withFloors({ trials, targets, ...rest }: Row, floors: Row['trials']): Row {
  return {
    ...rest,
    trials: { ...trials, ...floors },
    targets: [...targets, { subject: 'spillway', peers: Object.keys(floors) }],
  };
}
