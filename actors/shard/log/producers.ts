import type { Publication } from '../../../protocols/drafts.js';
import { SpillwayError } from '../../../protocols/errors.js';
import { MAX_PRODUCERS, MIN_PRODUCERS } from '../../../protocols/limits.js';
import { PRODUCER_MEMORY_MS, PRODUCER_WINDOW } from '../../../protocols/limits.js';
import { Outcomes } from '../../../protocols/outcomes.js';
import type { Clock } from '../../../protocols/ports.js';
import type { Origin } from '../../../protocols/shard.js';
import type { OpeningNote, ProducerNote, ProducerState, Receipt } from '../format/frame.js';

/** A repeat may spend this long on its way, which makes it look younger than it is. */
const TRANSIT_MS = 1000;

type Summary = Pick<OpeningNote, 'producers' | 'forgottenMs'>;

interface Producer extends ProducerState {
  timestamp: number;
  readonly receipts: Receipt[];
}

/** What the shard has told other processes of their publishes, so that it can tell them again. */
export class Producers {
  /** The one that published last comes last. */
  readonly #producers = new Map<string, Producer>();
  #latest: Producer | undefined;
  #forgottenMs = 0;

  summary(): Summary {
    if (this.#producers.size === 0) return {};
    return { producers: [...this.#producers.values()], forgottenMs: this.#forgottenMs };
  }

  restore({ producers = [], forgottenMs = 0 }: Summary): void {
    this.#producers.clear();
    this.#latest = undefined;
    this.#forgottenMs = forgottenMs;
    for (const one of producers) {
      this.#producers.set(one.producer, { ...one, receipts: [...one.receipts] });
    }
  }

  apply({ producer: name, settled, receipt }: ProducerNote, timestamp: number): void {
    const producer = this.#producers.get(name) ?? { producer: name, timestamp, receipts: [] };
    const { receipts } = producer;
    producer.timestamp = timestamp;
    receipts.push(receipt);
    const oldestKept = Math.min(receipt[0], Math.max(settled, receipt[0] - PRODUCER_WINDOW) + 1);
    while (receipts[0]![0] < oldestKept) receipts.shift();
    if (producer === this.#latest) return;
    this.#producers.delete(name);
    this.#producers.set(name, (this.#latest = producer));
    this.#forget(timestamp);
  }

  /** What became of publications that have been here before. Throws if that cannot be known. */
  recall(
    { producer, sequence, ageMs }: Origin,
    publications: readonly Publication[],
    clock: Clock,
  ): Outcomes | undefined {
    const receipts = this.#producers.get(producer)?.receipts;
    if (receipts && receipts.at(-1)![0] >= sequence) {
      const receipt = receipts.find(([one]) => one === sequence);
      if (receipt) return Outcomes.unpack(receipt[1], publications);
      const problem = 'An earlier attempt of this publish was refused, and later ones are stored.';
      const refusal = new SpillwayError('UNAVAILABLE', `${problem} Publish it again.`);
      return Outcomes.refusing(publications, refusal);
    }
    if (!receipts && ageMs !== undefined && clock.now() - ageMs - TRANSIT_MS <= this.#forgottenMs) {
      const problem = 'The shard has had too many publishers to remember this one.';
      throw new SpillwayError('OUTCOME_UNKNOWN', `${problem} The publish may have been stored.`);
    }
    return undefined;
  }

  #forget(nowMs: number): void {
    const producers = this.#producers;
    for (const { producer, timestamp } of producers.values()) {
      const kept = nowMs - timestamp < PRODUCER_MEMORY_MS ? MAX_PRODUCERS : MIN_PRODUCERS;
      if (producers.size <= kept) return;
      producers.delete(producer);
      this.#forgottenMs = timestamp;
    }
  }
}
