import { MAX_TICK_MS, TICKS_PER_TIMEOUT } from '../../protocols/limits.js';
import type { Cancel } from '../../protocols/ports.js';
import { Chore } from '../runtime/chore.js';
import type { Task } from '../runtime/task.js';
import type { GroupTools } from './group-tools.js';
import type { Member } from './member.js';
import type { Roster } from './roster.js';

/**
 * Finds silent and slow members. It counts ticks and never reads the clock: however long the event
 * loop is blocked, only one tick passes, so that time is not held against anybody.
 */
export class Watchdog {
  readonly #judge: Chore;
  #next: { readonly tickMs: number; readonly cancel: Cancel } | undefined;

  constructor(
    private readonly tools: GroupTools,
    private readonly roster: Roster,
    private readonly evict: (member: Member, reason: 'silent' | 'slow') => void,
  ) {
    this.#judge = new Chore(tools.scope, () => this.#evictOverdue());
  }

  /** A member has joined, and may need a finer tick than the one that runs. */
  watch(member: Member): void {
    const tickMs = this.#tickFor(member);
    if (tickMs < (this.#next?.tickMs ?? Infinity)) this.#plan(tickMs);
  }

  #tickFor({ syncTimeoutMs, maxProcessingMs, options }: Member): number {
    const timeoutMs = Math.min(syncTimeoutMs, options.pipelined ? Infinity : maxProcessingMs);
    return Math.max(1, Math.min(MAX_TICK_MS, timeoutMs / TICKS_PER_TIMEOUT));
  }

  #plan(tickMs: number): void {
    this.#next?.cancel();
    this.#next = { tickMs, cancel: this.tools.scope.after(tickMs, () => this.#tick(tickMs)) };
  }

  #tick(tickMs: number): void {
    this.#next = undefined;
    for (const member of this.roster.members.values()) {
      member.age(tickMs);
      this.watch(member);
      if (member.overdue) this.#judge.request();
    }
  }

  /** A sync that was sent in time may still wait in nact's mailbox, behind another sender's burst. */
  *#evictOverdue(): Task {
    const suspects = [...this.roster.members.values()].filter((member) => member.overdue);
    yield* this.tools.scope.afterRawEvents();
    for (const member of suspects)
      if (member.overdue && !member.gone) this.evict(member, member.overdue);
  }
}
