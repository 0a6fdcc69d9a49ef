/** prom-client metrics that hold no state: each reads its samples when it is scraped. */
import { Counter, Gauge, Histogram, type Metric } from 'prom-client';
import { printable } from '../../protocols/text.js';
import { DURATION_BOUNDS_MS, type MethodMeter } from './meters.js';

export type Sample = readonly [labels: Record<string, string>, value: number];
type HistogramData = Awaited<ReturnType<Histogram['get']>>;

/** A counter if its name ends in `_total`, and otherwise a gauge. Equal labels are added up. */
export function collected(
  name: string,
  help: string,
  labelNames: readonly string[],
  samples: () => readonly Sample[],
): Metric {
  function collect(this: Counter | Gauge): void {
    this.reset();
    for (const [labels, value] of samples()) {
      // The text format escapes no control characters, and people read it in terminals.
      for (const name in labels) labels[name] = printable(labels[name]!);
      this.inc(labels, value);
    }
  }
  const configuration = { name: `spillway_${name}`, help, labelNames, registers: [], collect };
  return name.endsWith('_total') ? new Counter(configuration) : new Gauge(configuration);
}

/** prom-client's own `observe` costs a tenth of a publish, so the buckets are counted in meters.ts. */
export class DurationHistogram extends Histogram {
  constructor(private readonly used: () => readonly MethodMeter[]) {
    const help = 'Time from a request to its reply.';
    super({ name: 'spillway_request_duration_seconds', help, registers: [] });
  }

  /** What the registry calls for the text format. `get` is built on it. */
  getForPromString(): Promise<HistogramData> {
    const { name, help, type, aggregator } = this as unknown as HistogramData;
    const values = this.used().flatMap((meter) => {
      const labels = { role: meter.role, method: meter.method };
      let within = 0;
      const buckets = meter.calls.map((calls, index) => {
        const boundMs = DURATION_BOUNDS_MS[index];
        const le = boundMs === undefined ? '+Inf' : boundMs / 1000;
        return {
          metricName: `${name}_bucket`,
          labels: { ...labels, le },
          value: (within += calls),
        };
      });
      const sum = { metricName: `${name}_sum`, labels, value: meter.totalMs / 1000 };
      return [...buckets, sum, { metricName: `${name}_count`, labels, value: within }];
    });
    // `get` reads `sharedLabels` from every value.
    for (const value of values) Object.assign(value, { sharedLabels: {} });
    return Promise.resolve({ name, help, type, aggregator, values, collect: () => undefined });
  }
}
