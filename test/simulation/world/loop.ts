import { createRequire } from 'node:module';
import type { Cancel, Clock } from '../../../protocols/ports.js';
import type { Random } from '../../support/random.js';

interface Pending {
  readonly dueMs: number;
  fire: (() => void) | undefined;
}

interface NactSystems {
  add(system: { readonly name: string }): void;
  remove(name: string): void;
}

const nactSystems = createRequire(import.meta.url)('nact/lib/system-map.js') as NactSystems;
const real = { setImmediate, clearImmediate };
const realAdd = nactSystems.add;
const MAX_TURN_MS = 0.05;

/** The event loop and the clock of a simulated process. nact's turns are events of it too. */
export class Loop implements Clock, Disposable {
  /** Whether the system is keeping the process alive. */
  keptAlive = false;
  events = 0;
  /** The next one is last. */
  #pending: Pending[] = [];
  #nowMs = 0;
  #wallOffsetMs = Date.UTC(2030, 0, 1);
  #lastTurnMs = 0;
  readonly #systems: string[] = [];

  constructor(private readonly random: Random) {
    Object.assign(globalThis, {
      setImmediate: (fire: () => void) => this.#nextTurn(fire),
      clearImmediate: (cancel: Cancel | undefined) => cancel?.(),
    });
    nactSystems.add = (system) => {
      this.#systems.push(system.name);
      realAdd(system);
    };
  }

  now(): number {
    return Math.floor(this.#nowMs) + this.#wallOffsetMs;
  }

  elapsedMs(): number {
    return this.#nowMs;
  }

  after(delayMs: number, fire: () => void): Cancel {
    return this.#at(this.#nowMs + Math.max(0, delayMs), fire);
  }

  keepAlive(wanted: boolean): void {
    this.keptAlive = wanted;
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.after(delayMs, resolve));
  }

  stepWallClock(byMs: number): void {
    this.#wallOffsetMs += byMs;
  }

  /** Runs events, and the promises that each settles, until `finished`. False if time runs out first. */
  async run(finished: () => boolean, maxMs: number): Promise<boolean> {
    const endMs = this.#nowMs + maxMs;
    for (;;) {
      await new Promise((resolve) => real.setImmediate(resolve));
      if (finished()) return true;
      let next = this.#pending.pop();
      while (next && !next.fire) next = this.#pending.pop();
      if (!next || next.dueMs > endMs) return false;
      this.#nowMs = next.dueMs;
      this.events += 1;
      next.fire!();
    }
  }

  /** The process dies: nothing that it was waiting for ever happens. */
  kill(): void {
    this.#pending = [];
    this.keptAlive = false;
    for (const name of this.#systems.splice(0)) nactSystems.remove(name);
  }

  [Symbol.dispose](): void {
    this.kill();
    Object.assign(globalThis, real);
    nactSystems.add = realAdd;
  }

  #nextTurn(fire: () => void): Cancel {
    const dueMs = this.#nowMs + this.random.fraction() * MAX_TURN_MS;
    return this.#at((this.#lastTurnMs = Math.max(this.#lastTurnMs, dueMs)), fire);
  }

  #at(dueMs: number, fire: () => void): Cancel {
    const event: Pending = { dueMs, fire };
    this.#pending.splice(this.#pending.findLastIndex((one) => one.dueMs > dueMs) + 1, 0, event);
    return () => void (event.fire = undefined);
  }
}
