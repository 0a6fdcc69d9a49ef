import { randomBytes } from 'node:crypto';
import Denque from 'denque';
import { extend } from '../../protocols/exchange.js';
import { PRODUCER_WINDOW } from '../../protocols/limits.js';
import type { Errand, ErrandRequest } from './errand.js';

/** Numbers a courier's publishes, so that a shard stores each once however often it is sent. */
export class Producer {
  readonly name = randomBytes(12).toString('base64url');
  /** From the oldest that has no reply. */
  readonly #numbered = new Denque<Errand>();
  /** How many publications each queue has been sent. */
  readonly #turns = new Map<string | undefined, number>();
  #lastSequence = 0;

  /** Publications that another process has numbered keep that origin. */
  number(errand: Errand): void {
    const { queue, publications, origin } = errand.request;
    if (!publications || origin) return;
    const turn = this.#turns.get(queue) ?? 0;
    this.#turns.set(queue, turn + publications.length);
    errand.numbering = { sequence: ++this.#lastSequence, turn };
    this.#numbered.push(errand);
  }

  /** False while a shard would have to keep more receipts than it does. */
  admits({ numbering }: Errand): boolean {
    return !numbering || numbering.sequence <= this.#settled() + PRODUCER_WINDOW;
  }

  /** The request as it is to travel now. */
  stamp({ request, numbering, sentAtMs, lostAtMs }: Errand): ErrandRequest {
    if (!request.publications) return request;
    const origin = request.origin ?? {
      producer: this.name,
      settled: this.#settled(),
      sequence: numbering!.sequence,
      turn: numbering!.turn,
    };
    if (lostAtMs === undefined) return extend(request, { origin });
    const ageMs = (origin.ageMs ?? 0) + Math.max(0, Math.ceil(sentAtMs - lostAtMs));
    return { ...request, origin: { ...origin, ageMs } };
  }

  /** An errand has its reply. */
  trim(): void {
    while (this.#numbered.peekFront()?.settled) this.#numbered.shift();
  }

  #settled(): number {
    return this.#numbered.peekFront()!.numbering!.sequence - 1;
  }
}
