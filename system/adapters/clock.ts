// The global of this name is a getter, which costs as much as reading the clock.
import { performance } from 'node:perf_hooks';
import type { Cancel, Clock } from '../../protocols/ports.js';
import './ticks.js';

/** An anchor is renewed only while it is wanted, so a closed system leaves no timer for long. */
const ANCHOR_MS = 60_000;

export class SystemClock implements Clock {
  /** A timer that exists to be referenced, which is far cheaper than setting one. */
  #anchor: NodeJS.Timeout | undefined;
  #wanted = false;

  now(): number {
    return Date.now();
  }

  elapsedMs(): number {
    return performance.now();
  }

  after(delayMs: number, fire: () => void): Cancel {
    const timer = setTimeout(fire, Math.ceil(delayMs)).unref();
    return () => clearTimeout(timer);
  }

  keepAlive(wanted: boolean): void {
    this.#wanted = wanted;
    if (wanted) (this.#anchor ??= this.#cast()).ref();
    else this.#anchor?.unref();
  }

  #cast(): NodeJS.Timeout {
    return setTimeout(() => {
      this.#anchor = undefined;
      this.keepAlive(this.#wanted);
    }, ANCHOR_MS);
  }
}
