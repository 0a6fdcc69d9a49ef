/** The actor tree as plain JSON. It never holds a payload or a password. */

export type ActorStatus = 'starting' | 'running' | 'restarting' | 'failed' | 'stopping' | 'stopped';

/** What one kind of actor adds to its node. Units end the names: `ramBytes`, `ageMs`. */
export type Details = Readonly<Record<string, string | number | boolean | readonly object[]>>;

export interface DumpWait {
  readonly what: string;
  readonly forMs: number;
}

export interface DumpNode {
  readonly path: string;
  readonly name: string;
  readonly kind: string;
  readonly status: ActorStatus;
  /** Events that the actor has not looked at yet. */
  readonly mailbox: number;
  /** Requests that it has taken and not yet answered. */
  readonly open: number;
  readonly handled: number;
  readonly restarts: number;
  readonly lastError?: string;
  /** The oldest answer that it waits for. */
  readonly waiting?: DumpWait;
  readonly details: Details;
  readonly children: readonly DumpNode[];
}

export interface Dump {
  /** What is wrong, in plain sentences. Empty when all is well. */
  readonly diagnosis: string[];
  readonly root: DumpNode;
}
