import { crc32 } from 'node:zlib';
import type { Clock } from '../../protocols/ports.js';

/** What happened in one run: a hash of all of it, counts, and the first broken promise. */
export class History {
  readonly counts = new Map<string, number>();
  hash = 0;
  violation: string | undefined;
  #moments = 0;

  constructor(
    private readonly clock: Clock,
    private readonly print: ((line: string) => void) | undefined,
  ) {}

  /** A number above all earlier ones, to tell what came before what. */
  moment(): number {
    return ++this.#moments;
  }

  note(text: string): void {
    const elapsedMs = this.clock.elapsedMs();
    this.hash = crc32(`${Math.round(elapsedMs * 1000)} ${text}`, this.hash);
    this.print?.(`${elapsedMs.toFixed(3).padStart(12)} ${text}`);
  }

  count(event: string): void {
    this.counts.set(event, (this.counts.get(event) ?? 0) + 1);
    this.note(event);
  }

  /** It does not throw, since the system under test might catch that. */
  check(holds: boolean, problem: string): void {
    if (!holds) this.violate(problem);
  }

  violate(problem: string): void {
    this.violation ??= problem;
    this.note(`VIOLATION: ${problem}`);
  }
}
