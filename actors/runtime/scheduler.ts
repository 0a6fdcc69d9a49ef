import Denque from 'denque';
import { MAX_TURN_EVENTS, MAX_TURN_MS } from '../../protocols/limits.js';
import type { Clock } from '../../protocols/ports.js';

/** Events that one actor handles before the next has its go, and the clock is read. */
const SLICE_EVENTS = 8;

/** An actor as the scheduler sees it. */
export interface Runnable {
  /** Whether it is in line or running. Only the scheduler sets it. */
  scheduled: boolean;
  /** Handles the first event of its mailbox. False if that left it empty. */
  step(): boolean;
  /** Has nact give it a turn. */
  wakeUp(): void;
}

/**
 * Runs the actors that have mail, one handler at a time and in turn. nact's own mailboxes are
 * hidden, and cost a turn of the event loop for each message. So events wait in ours, nact carries
 * one wake-up, and that turn serves every actor with mail until its time is up.
 */
export class Scheduler {
  readonly #line = new Denque<Runnable>();
  #state: 'idle' | 'woken' | 'running' = 'idle';
  #turnOver = false;
  #nowMs = 0;

  constructor(private readonly clock: Clock) {}

  /** Monotonic time. Within a turn it is as of the last slice: the clock costs as much as an event. */
  get nowMs(): number {
    return this.#state === 'running' ? this.#nowMs : this.clock.elapsedMs();
  }

  /** The actor has mail. */
  schedule(actor: Runnable): void {
    if (actor.scheduled) return;
    actor.scheduled = true;
    this.#line.push(actor);
    if (this.#state === 'idle') this.#wake();
  }

  /** Gives the event loop back after the current event. */
  endTurn(): void {
    this.#turnOver = true;
  }

  /** A nact actor has stopped or moved, and the wake-up may have gone with it. */
  rewake(): void {
    if (this.#state === 'woken') this.#wake();
  }

  /** Takes an event in, without a wake-up of its own, and runs a turn. Neither may throw. */
  takeTurn(receive?: () => void): void {
    this.#state = 'running';
    this.#turnOver = false;
    this.#nowMs = this.clock.elapsedMs();
    const deadlineMs = this.#nowMs + MAX_TURN_MS;
    receive?.();
    for (let events = 0, actor; (actor = this.#line.shift());) {
      let more = true;
      for (let slice = 0; more && slice < SLICE_EVENTS && !this.#turnOver; slice++, events++) {
        more = actor.step();
      }
      if (more) this.#line.push(actor);
      else actor.scheduled = false;
      if (this.#line.length === 0) break;
      this.#nowMs = this.clock.elapsedMs();
      if (this.#turnOver || this.#nowMs > deadlineMs || events >= MAX_TURN_EVENTS) break;
    }
    this.#wake();
  }

  #wake(): void {
    const next = this.#line.peekFront();
    this.#state = next ? 'woken' : 'idle';
    next?.wakeUp();
  }
}
