import { expected, type SpillwayError } from '../../protocols/errors.js';
import { DONE, type Done } from '../../protocols/exchange.js';

/**
 * A task is a handler's work that takes several steps. It never awaits: at each `yield*` it notes
 * what it waits for and the actor goes on with its mailbox. The answer arrives there as an event,
 * and resumes the task in the actor's own turn. A crash drops all of an actor's tasks.
 */

/** Arranges for `wake` to be called once, from anywhere. With `ahead`, the task passes the mailbox. */
export type Wait = (wake: (value?: unknown, ahead?: boolean) => void) => void;

export type Task<Result = void> = Generator<Wait, Result, unknown>;

/** Lets tasks of one actor wait for something that another will do. */
export class Signal {
  #sleepers: (() => void)[] = [];

  *wait(): Task {
    yield (wake) => this.#sleepers.push(wake);
  }

  fire(): void {
    if (this.#sleepers.length === 0) return;
    const sleepers = this.#sleepers;
    this.#sleepers = [];
    for (const wake of sleepers) wake();
  }
}

/** Makes a task's end the reply to a request that has nothing to report. */
export function* done(task: Task<unknown>): Task<Done> {
  yield* task;
  return DONE;
}

/** Resumes after the events that are in the actor's mailbox now. */
export function* afterOthers(): Task {
  yield (wake) => wake();
}

/** A task for work that never waits, so that `serve` answers with its result or its failure. */
// eslint-disable-next-line require-yield
export function* atOnce<Result>(work: () => Result): Task<Result> {
  return work();
}

/** For a handler that needs no task: an expected failure that it throws is the letter's answer. */
export function refusing(letter: { fail(error: SpillwayError): void }, handle: () => void): void {
  try {
    handle();
  } catch (error) {
    letter.fail(expected(error));
  }
}
