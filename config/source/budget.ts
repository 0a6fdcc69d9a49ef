import { MAX_CHARACTERS, MAX_DEPTH, MAX_VALUES } from '../limits.js';
import type { Report } from '../report.js';
import type { Place } from '../tree.js';

export const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep, or contains itself. Flatten it.`;

/** Stops a small source from growing without bound through aliases, cycles, scopes or variables. */
export class Budget {
  readonly #report: Report;
  #values = 0;
  #characters = 0;

  constructor(report: Report) {
    this.#report = report;
  }

  /** Counts one value at `place`, with its key. */
  spend(place: Place, value?: unknown): void {
    const section = { ...place, path: place.path.slice(0, 1) };
    if (place.path.length > MAX_DEPTH) this.#report.fail(section, TOO_DEEP);
    this.#values += 1;
    this.#characters += lengthOf(value) + lengthOf(place.path.at(-1));
    if (this.#values > MAX_VALUES || this.#characters > MAX_CHARACTERS) {
      this.#report.fail(
        section,
        `is too large: with aliases, scopes and variables written out, a configuration may hold ` +
          `${MAX_VALUES} values and ${MAX_CHARACTERS} characters. Remove what repeats.`,
      );
    }
  }
}

function lengthOf(value: unknown): number {
  return typeof value === 'string' ? value.length : 0;
}
