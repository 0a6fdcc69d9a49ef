import { MAX_ACCUMULATOR_VALUES } from '../../../protocols/limits.js';
import type { HeapMeter } from '../encoding/heap-meter.js';

/** An accumulator of up to this many values is measured after every change. */
const SMALL_VALUES = 16;
/** A larger one is measured so seldom that this many values are walked for each change. */
const VALUES_PER_CHANGE = 4;

/** What is known of a large accumulator since it was last measured. */
interface Trend {
  readonly measuredBytes: number;
  readonly bytesPerChange: number;
  readonly changesAllowed: number;
  changes: number;
}

/**
 * Follows the heap that a table's accumulators take. Between two measurements, a large one is taken
 * to keep all that it is given, or to grow as it did before, whichever is more.
 */
export class AccumulatorSizes {
  /** Whether one has grown so large that encoding it would soon take too long. */
  hasBulky = false;
  readonly #sizesBytes: number[] = [];
  readonly #trends = new Map<number, Trend>();

  constructor(
    private readonly meter: HeapMeter,
    private readonly inputMeter: HeapMeter,
  ) {}

  bytesOf(group: number): number {
    return this.#sizesBytes[group]!;
  }

  /** `input` has gone into a new or an old accumulator. Returns by how much that has grown. */
  update(group: number, accumulator: unknown, input: unknown): number {
    const sizes = this.#sizesBytes;
    const beforeBytes = group < sizes.length ? sizes[group]! : 0;
    const trend = this.#trends.size > 0 ? this.#trends.get(group) : undefined;
    const afterBytes = trend
      ? this.#extrapolate(group, accumulator, input, trend)
      : this.#measure(group, accumulator, undefined);
    sizes[group] = afterBytes;
    return afterBytes - beforeBytes + this.meter.takePinnedBytes();
  }

  #extrapolate(group: number, accumulator: unknown, input: unknown, trend: Trend): number {
    const growthBytes = Math.max(trend.bytesPerChange, this.inputMeter.measure(input));
    const guessBytes = this.bytesOf(group) + growthBytes;
    if (++trend.changes < trend.changesAllowed && guessBytes < 2 * trend.measuredBytes) {
      return guessBytes;
    }
    const measuredBytes = this.#measure(group, accumulator, trend);
    this.hasBulky ||= this.meter.values > MAX_ACCUMULATOR_VALUES;
    return this.meter.gaveUp ? Math.max(measuredBytes, guessBytes) : measuredBytes;
  }

  #measure(group: number, accumulator: unknown, last: Trend | undefined): number {
    const measuredBytes = this.meter.measure(accumulator);
    const { work } = this.meter;
    if (work > SMALL_VALUES) {
      const grownBytes = measuredBytes - (last?.measuredBytes ?? this.#sizesBytes[group] ?? 0);
      this.#trends.set(group, {
        measuredBytes,
        bytesPerChange: Math.ceil(grownBytes / (last?.changes ?? 1)),
        changesAllowed: work / VALUES_PER_CHANGE,
        changes: 0,
      });
    } else if (last) this.#trends.delete(group);
    return measuredBytes;
  }
}
