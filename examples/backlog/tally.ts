import { createHash } from 'node:crypto';
import { messages, size } from './report.js';

/** Sums up a sequence of payloads, so that two can be compared without keeping either. */
export class Tally {
  readonly #hash = createHash('sha256');
  count = 0;
  sizeBytes = 0;

  add(payloads: readonly Buffer[]): void {
    for (const payload of payloads) {
      this.#hash.update(payload).update('\n');
      this.sizeBytes += payload.length;
    }
    this.count += payloads.length;
  }

  get digest(): string {
    return this.#hash.copy().digest('hex');
  }

  toString(): string {
    return `${messages(this.count)}, ${size(this.sizeBytes)}, SHA-256 ${this.digest.slice(0, 16)}`;
  }
}
