import { SpillwayError } from '../../protocols/errors.js';
import { FREE_LOGIN_FAILURES, MAX_LOGIN_DELAY_MS } from '../../protocols/limits.js';
import type { Clock } from '../../protocols/ports.js';

const FIRST_DELAY_MS = 100;
/** Failures are forgotten after this long without one. */
const MEMORY_MS = 60_000;
const MAX_RECORDS = 10_000;

type Verdict = 'right' | 'wrong' | 'wrongAgain';

interface Failures {
  readonly count: number;
  /** No attempt is judged before this time. */
  readonly nextMs: number;
  /** The latest wrong guesses. */
  readonly guesses: readonly Buffer[];
}

/**
 * Spaces out the attempts that follow repeated failures. A right password waits too, since a quick
 * answer would give it away, and attempts that come together gain nothing. To repeat a wrong guess
 * tells nothing new, so it does not count: a client with an old password holds up no other.
 */
export class Throttle {
  /** The latest failure comes last. */
  readonly #failures = new Map<string, Failures>();

  constructor(private readonly clock: Clock) {}

  async attempt(key: string, guess: Buffer, isRight: () => boolean): Promise<Verdict> {
    const { clock } = this;
    const deadlineMs = clock.elapsedMs() + MAX_LOGIN_DELAY_MS;
    for (let failures; (failures = this.#recent(key));) {
      const { nextMs, guesses } = failures;
      if (guesses.some((one) => one.equals(guess))) return isRight() ? 'right' : 'wrongAgain';
      if (nextMs <= clock.elapsedMs()) break;
      if (nextMs > deadlineMs) {
        const problem = 'There have been too many wrong passwords for this user from this address.';
        throw new SpillwayError('OVERLOADED', `${problem} Wait, and try again.`);
      }
      const delayMs = nextMs - clock.elapsedMs();
      await new Promise<void>((resolve) => clock.after(delayMs, resolve));
    }
    if (isRight()) return 'right';
    this.#fail(key, guess);
    return 'wrong';
  }

  #recent(key: string): Failures | undefined {
    const failures = this.#failures.get(key);
    return failures && this.clock.elapsedMs() - failures.nextMs < MEMORY_MS ? failures : undefined;
  }

  #fail(key: string, guess: Buffer): void {
    const failures = this.#failures;
    const nowMs = this.clock.elapsedMs();
    const before = this.#recent(key);
    const count = (before?.count ?? 0) + 1;
    const guesses = [...(before?.guesses ?? []), guess].slice(-FREE_LOGIN_FAILURES);
    const delayMs =
      count < FREE_LOGIN_FAILURES
        ? 0
        : Math.min(MAX_LOGIN_DELAY_MS, FIRST_DELAY_MS * 2 ** (count - FREE_LOGIN_FAILURES));
    failures.delete(key);
    failures.set(key, { count, nextMs: nowMs + delayMs, guesses });
    if (failures.size > MAX_RECORDS) failures.delete(failures.keys().next().value!);
  }
}
