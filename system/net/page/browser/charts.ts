/** The four charts. Their history lives in the browser, so an unwatched system keeps none. */
import { formatBytes } from '../../../../protocols/text.js';
import type { Reading, View } from '../view.js';
import { Chart, type Point, type Scale } from './chart.js';

const HISTORY_MS = 180_000;

const compact = new Intl.NumberFormat('en-US', {
  notation: 'compact',
  maximumSignificantDigits: 3,
});

const COUNTS: Scale = {
  format: (value) => compact.format(Math.round(value * 10) / 10),
  ceiling(peak) {
    const power = 10 ** Math.floor(Math.log10(Math.max(10, peak)));
    return power * [1, 1.5, 2, 3, 4, 6, 8, 10].find((step) => step * power >= peak)!;
  },
};

const BYTES: Scale = {
  format: formatBytes,
  ceiling: (peak) => 2 ** Math.ceil(Math.log2(Math.max(1024, peak))),
};

const throughput = new Chart('Throughput', ['published/s', 'delivered/s'], COUNTS);
const lag = new Chart('Lag', ['not committed'], COUNTS);
const memory = new Chart('Memory', ['in use'], { ...BYTES, ceiling: (peak) => peak });
const spilling = new Chart('Spilling', ['on disk'], BYTES);
let history: Reading[] = [];

function levels(name: keyof Reading): Point[] {
  return history.map((reading) => ({ atMs: reading.atMs, values: [reading[name]] }));
}

function rates(...names: (keyof Reading)[]): Point[] {
  return history.slice(1).map((reading, index) => {
    const before = history[index]!;
    const seconds = (reading.atMs - before.atMs) / 1000;
    const values = names.map((name) => Math.max(0, reading[name] - before[name]) / seconds);
    return { atMs: reading.atMs, values };
  });
}

export function drawCharts({ reading, notes, memoryLimitBytes }: View): void {
  // A process that has restarted has a new clock, on which the old readings lie ahead.
  history = history.filter(({ atMs }) => atMs < reading.atMs && atMs >= reading.atMs - HISTORY_MS);
  history.push(reading);
  throughput.draw(rates('published', 'delivered'), notes.throughput);
  lag.draw(levels('lag'), notes.lag);
  memory.draw(levels('memoryBytes'), notes.memory, memoryLimitBytes);
  spilling.draw(levels('spilledBytes'), notes.spilling);
}
