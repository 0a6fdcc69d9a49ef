import Denque from 'denque';
import { MAX_TICKS_MS, MAX_TURN_EVENTS, MAX_TURN_MS } from '../../protocols/limits.js';
import type { Clock } from '../../protocols/ports.js';

/** Events that one actor handles before the next has its go, and the clock is read. */
const SLICE_EVENTS = 8;

/** Longer than it takes to read the next socket that is ready, and shorter than a round trip. */
const QUIET_MS = 0.025;

/** The message that asks nact for a turn. */
export class WakeUp {}

/** An actor as the scheduler sees it. */
export interface Runnable {
  readonly path: string;
  /** Whether it is in line or running. Only the scheduler sets it. */
  scheduled: boolean;
  /** Handles the first event of its mailbox. False if that left it empty. */
  step(): boolean;
  /** Has nact give it a turn. */
  wakeUp(call: WakeUp): void;
}

/**
 * Runs the actors that have mail, one handler at a time and in turn. nact's own mailboxes are
 * hidden, and cost a turn of the event loop for each message. So events wait in ours, nact carries
 * one wake-up, and that turn serves every actor with mail until its time is up.
 *
 * Mail from outside does not wait for that wake-up: it is served at the end of its own tick. Ticks
 * do not let the event loop turn, so they share one short allowance until the wake-up has come.
 */
export class Scheduler {
  /** The actor whose event is being handled. */
  current: Runnable | undefined = undefined;
  readonly #line = new Denque<Runnable>();
  /** Work that has given way, and goes on once the event loop has turned. */
  readonly #parked: { readonly actor: Runnable; readonly resume: () => void }[] = [];
  #running = false;
  /** The one that nact is carrying. More would pile up in front of the host's raw events. */
  #wakeUp: WakeUp | undefined;
  #tickPlanned = false;
  #turnOver = false;
  #turnAtMs = -Infinity;
  #deadlineMs = 0;
  #eventsLeft = 0;
  #nowMs = 0;

  constructor(private readonly clock: Clock) {}

  /** Monotonic time. Within a turn it is as of the last slice: the clock costs as much as an event. */
  get nowMs(): number {
    return this.#running ? this.#nowMs : this.clock.elapsedMs();
  }

  /** The actor has mail. */
  schedule(actor: Runnable): void {
    if (actor.scheduled) return;
    actor.scheduled = true;
    this.#line.push(actor);
    if (this.#running || this.#tickPlanned) return;
    this.#beginTicks();
    if (this.#turnOver) return;
    this.#tickPlanned = true;
    // Unlike a microtask, this runs after all callers that one turn has resumed.
    process.nextTick(this.#tick);
  }

  /** Calls `resume` in the next turn. This one serves the mail that it has, and takes no more. */
  park(actor: Runnable, resume: () => void): void {
    this.#parked.push({ actor, resume });
  }

  /** Reads the clock. Once the turn's time is up, no further event is handled in it. */
  isSpent(): boolean {
    this.#nowMs = this.clock.elapsedMs();
    return this.#over();
  }

  /** A nact actor has stopped or moved, and the wake-up may have gone with it. */
  rewake(): void {
    this.#wakeUp = undefined;
    this.#wake();
  }

  woken(call: WakeUp): void {
    if (call === this.#wakeUp) this.#wakeUp = undefined;
    this.#takeTurn();
  }

  /**
   * Takes in an event that nact has delivered. nact delivers one in each turn of the event loop, so
   * those of a burst are left to a wake-up behind them, and are served together. Must not throw.
   */
  takeIn(receive: () => void): void {
    this.#nowMs = this.clock.elapsedMs();
    this.#collect(receive);
    if (this.#nowMs - this.#turnAtMs > MAX_TICKS_MS) this.#takeTurn();
    else this.#wake();
  }

  /**
   * Takes in what a socket has brought. After a quiet spell the event loop has just turned, so it is
   * served at once, with no wake-up. Otherwise it is part of a burst, and is mail like any other.
   */
  takeInFromSocket(receive: () => void): void {
    if (this.#running || this.#wakeUp) return receive();
    this.#nowMs = this.clock.elapsedMs();
    if (this.#nowMs - this.#turnAtMs < QUIET_MS) return receive();
    this.#collect(receive);
    if (this.#line.length > 0) this.#takeTurn();
  }

  /** Takes in what has gathered, at the end of its tick. Serving it takes no further one. */
  takeInAtTick(send: () => void): void {
    this.#nowMs = this.clock.elapsedMs();
    this.#collect(send);
    if (this.#line.length === 0) return;
    this.#beginTicks();
    if (!this.#over()) this.#run();
  }

  /** Leaves the mail that `receive` sends for the caller to have served. */
  #collect(receive: () => void): void {
    this.#running = true;
    try {
      receive();
    } finally {
      this.#running = false;
    }
  }

  /** The wake-up marks where the event loop has turned, and so ends the ticks' allowance. */
  #beginTicks(): void {
    if (this.#wakeUp) return;
    this.#allow(MAX_TICKS_MS);
    this.#wake();
  }

  #takeTurn(): void {
    this.#allow(MAX_TURN_MS);
    if (this.#parked.length > 0) this.#collect(this.#unpark);
    this.#run();
    this.#turnAtMs = this.clock.elapsedMs();
  }

  readonly #unpark = (): void => {
    for (const { resume } of this.#parked.splice(0)) resume();
  };

  readonly #tick = (): void => {
    this.#tickPlanned = false;
    if (!this.isSpent()) this.#run();
  };

  #allow(durationMs: number): void {
    this.#nowMs = this.clock.elapsedMs();
    this.#deadlineMs = this.#nowMs + durationMs;
    this.#eventsLeft = MAX_TURN_EVENTS;
    this.#turnOver = false;
  }

  #over(): boolean {
    return (this.#turnOver ||= this.#nowMs > this.#deadlineMs || this.#eventsLeft <= 0);
  }

  #run(): void {
    this.#running = true;
    for (let actor; (actor = this.#line.shift());) {
      let more = true;
      this.current = actor;
      for (let slice = 0; more && slice < SLICE_EVENTS && !this.#turnOver; slice++) {
        more = actor.step();
        this.#eventsLeft -= 1;
      }
      if (more) this.#line.push(actor);
      else actor.scheduled = false;
      if (this.#line.length === 0 || this.isSpent()) break;
    }
    this.#running = false;
    this.current = undefined;
    this.#turnOver ||= this.#parked.length > 0;
    this.#wake();
  }

  #wake(): void {
    if (this.#running || this.#wakeUp) return;
    const next = this.#line.peekFront() ?? this.#parked[0]?.actor;
    next?.wakeUp((this.#wakeUp = new WakeUp()));
  }
}
