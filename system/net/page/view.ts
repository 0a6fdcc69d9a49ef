/** What the server sends the page for each refresh. It is internal: other programs read `/dump`. */

/** A line of the tree, with what hangs under it. */
export interface Twig {
  readonly name: string;
  /** Unset for what is no actor, such as a group's member. */
  readonly kind?: string;
  readonly facts: readonly string[];
  /** Something is wrong here or below. */
  readonly troubled: boolean;
  /** It is more than a group without members. */
  readonly failing: boolean;
  readonly twigs: readonly Twig[];
}

export interface Holder {
  readonly name: string;
  readonly facts: readonly string[];
  readonly troubled: boolean;
}

/** Neighbouring partitions with the same holder, which is an index into `holders`. */
export interface Stretch {
  readonly first: number;
  count: number;
  readonly holder?: number;
}

export interface GroupView {
  readonly name: string;
  readonly lag: number;
  readonly holders: readonly Holder[];
  readonly stretches: readonly Stretch[];
}

/** One point of each chart. The counts of messages are totals since the start. */
export interface Reading {
  /** On a clock that only moves forward. */
  readonly atMs: number;
  readonly published: number;
  readonly delivered: number;
  readonly lag: number;
  readonly memoryBytes: number;
  readonly spilledBytes: number;
}

export interface View {
  readonly diagnosis: readonly string[];
  readonly reading: Reading;
  /** A line under each chart. */
  readonly notes: Readonly<Record<'throughput' | 'lag' | 'memory' | 'spilling', string>>;
  readonly memoryLimitBytes: number;
  /** Those furthest behind. */
  readonly groups: readonly GroupView[];
  readonly moreGroups: number;
  readonly actors: number;
  readonly tree: Twig;
}
